"""What `Analysis` offers in a notebook: a figure, a table, nibabel images and an HTML summary."""

import nibabel
import numpy as np
import pandas
from matplotlib import pyplot
from matplotlib.figure import Figure

from prostate_demo.analysis import Analysis
from prostate_demo.export.html_report import render_html_summary
from prostate_demo.export.key_slices import render_key_slices
from prostate_demo.export.maps import build_nifti_image, collect_maps
from prostate_demo.export.report import NOTICE
from prostate_demo.export.tables import LESION_COLUMNS, build_lesion_rows
from prostate_demo.export.wording import describe_findings
from prostate_demo.imaging.volume import Volume

__all__ = ["build_figure", "build_lesion_frame", "build_nifti_images", "render_html_summary"]

_PANEL_INCHES = 2.4
_COLORBAR_INCHES = 0.6


def build_lesion_frame(analysis: Analysis) -> pandas.DataFrame:
    """Return the rows of lesions.csv, indexed by rank."""
    frame = pandas.DataFrame(build_lesion_rows(analysis), columns=LESION_COLUMNS)
    optional_columns = dict.fromkeys(("adc", "probability", "disagreement"), float)
    return frame.astype(optional_columns).set_index("rank")


def build_nifti_images(analysis: Analysis) -> dict[str, nibabel.Nifti1Image]:
    """Return every map of a result directory, and the registered scans, on the T2's grid."""
    grid = analysis.case.t2.grid
    volumes: dict[str, Volume] = {
        role: image if role == "t2" else image.resample(grid)
        for role, image in analysis.aligned_case.images.items()
    }
    volumes |= collect_maps(analysis)
    return {name: build_nifti_image(volume, analysis) for name, volume in volumes.items()}


def build_figure(analysis: Analysis) -> Figure:
    """Return one row for each key slice: the sequences, then a score or uncertainty map."""
    key_slices, detection = render_key_slices(analysis), analysis.detection
    heatmap_name = "Lesion score" if detection else "Gland uncertainty"
    heatmap = detection.score if detection else analysis.segmentation.uncertainty
    column_count = len(key_slices[0].images) + 1
    figure, axes = pyplot.subplots(
        len(key_slices),
        column_count,
        figsize=(
            _PANEL_INCHES * column_count + _COLORBAR_INCHES,
            _PANEL_INCHES * len(key_slices) + 0.9,
        ),
        squeeze=False,
        layout="constrained",
        subplot_kw={"xticks": [], "yticks": []},
    )
    pyplot.close(figure)  # or a notebook would show it twice, and a script would leak it
    for key_slice, (*image_axes, heatmap_axes) in zip(key_slices, axes, strict=True):
        for panel, image in zip(image_axes, key_slice.images.values(), strict=True):
            panel.imshow(np.asarray(image))
        image_axes[0].set_ylabel(key_slice.title)
        values = heatmap.resample(key_slice.grid).data[0]
        heatmap_axes.imshow(np.asarray(key_slice.images["T2"]))
        opacity = (2 * values - 0.3).clip(0, 0.85)
        overlay = heatmap_axes.imshow(values, cmap="inferno", vmin=0, vmax=1, alpha=opacity)
        figure.colorbar(overlay, cax=heatmap_axes.inset_axes((1.04, 0, 0.05, 1)))
    for panel, name in zip(axes[0], [*key_slices[0].images, heatmap_name], strict=True):
        panel.set_title(name, fontsize="medium")

    labels = ["synthetic"] * analysis.case.synthetic + ["outline edited"] * analysis.is_edited
    name = f"{analysis.case.name} ({', '.join(labels)})" if labels else analysis.case.name
    findings = describe_findings(
        len(analysis.reported_lesions) if detection else None, analysis.quality_flags
    )
    title = f"{name}: gland {analysis.gland_volume_ml:.0f} ml, {findings}"
    figure.suptitle(title, wrap=True, parse_math=False)
    figure.supxlabel(f"The patient's right is on the left. {NOTICE}", fontsize="small")
    return figure
