"""What the Calibration page draws on the scan: the voxels of one bin of uncertainty."""

from dataclasses import dataclass, replace

import numpy as np

from prostate_demo.detection.result import Detection
from prostate_demo.evaluation.metrics.calibration import compute_bin_index
from prostate_demo.imaging.geometry import Floats, convert_lps_to_corner_mm
from prostate_demo.imaging.volume import LabelMap
from prostate_demo.ui.colors import GLAND
from prostate_demo.ui.state.catalog import AnalyzedCase
from prostate_demo.ui.viewer import slice_viewer

TINT_COLOR = "#f0e442"


@dataclass(frozen=True, slots=True)
class BinHighlight:
    """`peak_slice_mm` is on the slice with the most searched voxels of the bin, if it has any."""

    panes: list[slice_viewer.Pane]
    voxel_count: int
    peak_slice_mm: Floats | None


def highlight_bin(
    case: AnalyzedCase, detection: Detection, bin_index: int, *, whole_volume: bool
) -> BinHighlight:
    """Tint the voxels of `case` that the chart counts in bin `bin_index`.

    With `whole_volume`, every voxel outside the searched region has uncertainty 0, as in
    `calibration.add_unsearched_voxels`, and so belongs to the first bin.
    """
    grid, layers = detection.score.grid, case.layers
    in_bin = detection.searched & (compute_bin_index(detection.uncertainty.data) == bin_index)
    mask = LabelMap.from_array(in_bin, grid)
    if whole_volume and bin_index == 0:
        other_bins = LabelMap.from_array(detection.searched & ~in_bin, grid)
        other_bins = case.analysis.segmentation.pad_to_image_grid(other_bins)
        mask = LabelMap.from_array(~other_bins.mask, other_bins.grid)
    outlines = [
        slice_viewer.Outline(layers.gland, "Gland (model)", GLAND),
        *slice_viewer.build_reference_outlines(case, ["lesions"]),
    ]
    tint = slice_viewer.Tint(layers.pack_fractions(mask), "Voxels in this range", TINT_COLOR)
    panes = [
        replace(pane, tints=[tint], outlines=outlines)
        for pane in slice_viewer.build_blind_panes(case)
    ]
    peak_lps = grid.to_lps((in_bin.sum(axis=(1, 2)).argmax(), *np.divide(grid.shape[1:], 2)))
    peak_mm = convert_lps_to_corner_mm(case.analysis.case.t2.grid, peak_lps)
    return BinHighlight(panes, int(np.count_nonzero(mask.data)), peak_mm if in_bin.any() else None)
