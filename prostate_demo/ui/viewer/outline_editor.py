"""The server side of the brush: the mask to edit, the review order, and the edited gland."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from prostate_demo.errors import CaseError
from prostate_demo.imaging.geometry import Floats
from prostate_demo.imaging.volume import LabelMap
from prostate_demo.segmentation.result import Segmentation, SliceQuality
from prostate_demo.ui.colors import GLAND, ORANGE
from prostate_demo.ui.state.catalog import AnalyzedCase
from prostate_demo.ui.viewer.panes import Heatmap, Outline, Pane
from prostate_demo.ui.viewer.state import SliceEdit


def rank_slices(segmentation: Segmentation) -> list[SliceQuality]:
    """Return the outlined slices, in descending order of predicted error area.

    The lowest predicted Dice would select the small end slices, where a correction gains little.
    """
    return sorted(segmentation.slices, key=lambda quality: -quality.predicted_error_mm2)


def find_worst_slice_center(case: AnalyzedCase) -> Floats:
    """Return the gland's center, moved to the first slice of `rank_slices`."""
    index = rank_slices(case.analysis.segmentation)[0].measures.index
    point = case.layers.gland_box.center_mm
    point[0] = (index + 0.5) * case.analysis.case.t2.grid.spacing_mm[0]
    return point


def build_editor(case: AnalyzedCase) -> dict[str, Any]:
    """Return the `editor` argument of `show_viewer`."""
    gland = case.analysis.gland.crop(case.layers.region)
    slices = []
    for quality in rank_slices(case.analysis.segmentation):
        index = quality.measures.index
        label = f"slice {case.analysis.case.layout.slice_numbers[index]}"
        if quality.predicted_dice is not None:
            label += f", predicted Dice {quality.predicted_dice:.2f}"
        slices.append({"index": index, "label": label})
    return {
        "mask": case.layers.pack_mask(gland.mask, gland.grid),
        "style": {"label": "Your outline", "color": ORANGE, "width": 2},
        "slices": slices,
    }


def build_editor_panes(case: AnalyzedCase, outlines: Sequence[Outline] = ()) -> list[Pane]:
    """Return each sequence under the model's outline, its uncertainty, and further `outlines`."""
    analysis, layers = case.analysis, case.layers
    uncertainty = layers.pack_map(analysis.segmentation.uncertainty, 0, 1)
    return [
        Pane(
            image.description["name"],
            image,
            analysis.case.synthetic,
            [Outline(layers.gland, "Gland (model)", GLAND, 1), *outlines],
            heatmap=Heatmap(uncertainty, "Outline uncertainty", "uncertainty"),
            flags=[flag.message for flag in analysis.quality.flags],
        )
        for image in layers.images.values()
    ]


def apply_edits(case: AnalyzedCase, edits: Sequence[SliceEdit]) -> LabelMap:
    """Return the gland on the T2's grid, with each edited slice replaced by its latest edit.

    Raises:
        CaseError: An edit does not fit the editor's mask.
    """
    gland = case.analysis.gland
    mask = gland.mask
    editable = mask[case.layers.region]
    for edit in {edit.index: edit for edit in edits}.values():
        if edit.index >= len(editable) or sum(edit.runs) != editable[0].size:
            raise CaseError(
                f"An edit of {sum(edit.runs)} pixels on slice index {edit.index} does not fit the "
                f"mask of shape {editable.shape}. Reload the page and draw it again."
            )
        pixels = np.repeat(np.arange(len(edit.runs)) % 2, edit.runs)
        editable[edit.index] = pixels.reshape(editable.shape[1:])
    return LabelMap.from_array(mask, gland.grid)


def is_same_outline(first: LabelMap, second: LabelMap) -> bool:
    """Return whether two label maps on one grid have the same foreground."""
    return bool(np.array_equal(first.mask, second.mask))
