"""The Compare page's models, panes and table."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from prostate_demo.detection.lesions import Lesion
from prostate_demo.detection.result import Detection
from prostate_demo.evaluation.detector_agreement import Site, compute_score_difference
from prostate_demo.evaluation.experiments.detector_tables import list_table_detectors
from prostate_demo.evaluation.metrics.froc import find_hit_lesions
from prostate_demo.evaluation.metrics.overlap import compute_dice
from prostate_demo.evaluation.reporting import VARIANT_NAMES, format_table
from prostate_demo.imaging.case import Role
from prostate_demo.imaging.geometry import convert_lps_to_corner_mm
from prostate_demo.ui.colors import GLAND, PINK
from prostate_demo.ui.state.catalog import AnalyzedCase
from prostate_demo.ui.state.detections import get_detection
from prostate_demo.ui.state.predictions import UploadedPrediction
from prostate_demo.ui.viewer import slice_viewer
from prostate_demo.ui.viewer.state import Point

UPLOADED = "/uploaded"  # no network's name can contain a slash
MODEL_LETTERS = "XYZ"  # not A, which labels the anterior edge of each pane
MIN_DIFFERENCE_RANGE = 0.1  # so that two near-identical maps do not look different

type Pair = tuple[int, int]  # indices into the selected models


def list_models(case: AnalyzedCase, upload: UploadedPrediction | None) -> list[str]:
    """Return the bundled detectors, the baseline, and `UPLOADED` if it has a lesion map."""
    has_lesion_map = bool(upload and upload.detection)
    return [*list_table_detectors(case.models), *[UPLOADED] * has_lesion_map]


def get_display_name(name: str) -> str:
    return "Your prediction" if name == UPLOADED else VARIANT_NAMES.get(name, name)


def get_detections(
    case: AnalyzedCase, names: Sequence[str], upload: UploadedPrediction | None
) -> dict[str, Detection]:
    """Return the result of each of `names`, which come from `list_models`."""
    uploaded = upload and upload.detection
    return {
        name: uploaded if uploaded and name == UPLOADED else get_detection(case, name)
        for name in names
    }


def list_pairs(names: Sequence[str]) -> dict[str, Pair]:
    """Return each pair of `names`, by its label."""
    return {format_pair(pair): pair for pair in combinations(range(len(names)), 2)}


def format_pair(pair: Pair) -> str:
    return " minus ".join(MODEL_LETTERS[index] for index in pair)


def build_panes(
    case: AnalyzedCase,
    detections: Mapping[str, Detection],
    role: Role,
    pair: Pair | None,
    upload: UploadedPrediction | None,
) -> list[slice_viewer.Pane]:
    """Return one pane per model over the image `role`, then one of `pair`'s score difference."""
    outlines = slice_viewer.build_reference_outlines(case, ["lesions"])
    if upload and upload.gland:
        layer = case.layers.pack_outline(upload.gland)
        outlines.append(slice_viewer.Outline(layer, "Gland (yours)", PINK))
    panes = [
        slice_viewer.build_detection_pane(
            case, title, detection, role, outlines, thresholds=detection.thresholds
        )
        for title, detection in zip(_list_titles(detections), detections.values(), strict=True)
    ]
    if pair is None:
        return panes
    difference = compute_score_difference(*([*detections.values()][index] for index in pair))
    limit = max(float(np.abs(difference.data).max()), MIN_DIFFERENCE_RANGE)
    first, second = (MODEL_LETTERS[index] for index in pair)
    heatmap = slice_viewer.Heatmap(
        case.layers.pack_map(difference, -limit, limit),
        "Score difference",
        "diverging",
        f"({second} higher by {limit:.2f})",
        f"({first} higher by {limit:.2f})",
    )
    difference_pane = replace(
        slice_viewer.build_image_pane(case, role, format_pair(pair)),
        heatmap=heatmap,
        outlines=[slice_viewer.Outline(case.layers.gland, "Gland (model)", GLAND), *outlines],
    )
    return [*panes, difference_pane]


def format_site_table(
    case: AnalyzedCase, detections: Mapping[str, Detection], sites: Sequence[Site]
) -> str:
    """Return Markdown with one row per site, and one column per model."""
    heading = ["Site"]
    for title, detection in zip(_list_titles(detections), detections.values(), strict=True):
        heading.append(f"{title} (threshold {detection.thresholds.score:.2f})")
    rows = []
    for site in sites:
        row = [
            describe_site(case, site),
            *(_format_candidate(site.candidates.get(name)) for name in detections),
        ]
        if case.cancers is not None:
            points = [item.point_lps for item in site.candidates.values() if item.reported]
            is_cancer = any(find_hit_lesions(point, case.cancers) for point in points)
            row.append("**Cancer**" if is_cancer else "No cancer")
        rows.append(row)
    return format_table("", heading + ["Reference"] * (case.cancers is not None), rows)


def describe_site(case: AnalyzedCase, site: Site) -> str:
    """Return the site's side, zone and slice number."""
    lesion, scan = site.lesion, case.analysis.case
    number = scan.layout.slice_numbers[round(scan.t2.grid.to_index(lesion.point_lps)[0])]
    return f"{lesion.side.capitalize()} {lesion.zone} zone, slice {number}"


def locate_site(case: AnalyzedCase, site: Site) -> Point:
    """Return the site's position in millimeters from the T2's corner."""
    z, y, x = convert_lps_to_corner_mm(case.analysis.case.t2.grid, site.lesion.point_lps).tolist()
    return z, y, x


def describe_gland(case: AnalyzedCase, upload: UploadedPrediction) -> str:
    """Return a sentence on the uploaded gland mask's overlap, or "" if there is no mask."""
    if not (gland := upload.gland):
        return ""
    own = case.analysis.segmentation.gland
    dice = compute_dice(gland.resample(own.grid).mask, own.mask)
    return f"Its gland, in pink, has a Dice of {dice:.2f} with this app's."


def _list_titles(names: Iterable[str]) -> list[str]:
    return [f"{MODEL_LETTERS[index]}: {get_display_name(name)}" for index, name in enumerate(names)]


def _format_candidate(lesion: Lesion | None) -> str:
    if lesion is None:
        return "No peak"
    score = f"score {lesion.score:.2f}"
    return f"**Marker {lesion.rank}**, {score}" if lesion.reported else f"Not marked, {score}"
