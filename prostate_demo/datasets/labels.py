"""Puts reference labels on a scan's grid, and refuses those that miss the scan."""

from collections.abc import Iterable

import numpy as np

from prostate_demo.errors import CaseError
from prostate_demo.imaging.geometry import Grid
from prostate_demo.imaging.volume import LabelMap
from prostate_demo.io.validation import do_grids_overlap, is_inside_grid

MIN_INSIDE_FRACTION = 0.5  # a scan may cut off part of a gland or a lesion, but not most of it
_REMEDY = "check that the label belongs to this scan and has kept its origin and direction"


def resample_label(labels: LabelMap, grid: Grid, description: str) -> LabelMap:
    """Resample a reference label to a T2's `grid`.

    Raises:
        CaseError: Naming `description`, if the label misses `grid`. Resampling would otherwise
            turn a misplaced cancer into "no cancer".
    """
    if labels.grid.shape == grid.shape and np.allclose(labels.grid.affine, grid.affine, atol=1e-2):
        return LabelMap(labels.data, grid)
    source = f"The label {description}"
    if not do_grids_overlap(grid, labels.grid):
        raise CaseError(f"{source} does not overlap its T2: {_REMEDY}.")
    resampled = labels.resample(grid)
    if labels.data.any():
        fraction = is_inside_grid(grid, labels.grid.to_lps(np.argwhere(labels.data))).mean()
        if fraction < MIN_INSIDE_FRACTION:
            raise CaseError(
                f"{source} lies outside its T2: {fraction:.0%} of it is inside, and the minimum "
                f"is {MIN_INSIDE_FRACTION:.0%}. Please {_REMEDY}."
            )
        if not resampled.data.any():
            raise CaseError(f"{source} covers no voxel center of its T2: draw it on the T2's grid.")
    return resampled


def rasterize_spheres(spheres: Iterable[tuple[tuple[float, ...], float]], grid: Grid) -> LabelMap:
    """Return a mask of (center in LPS, radius in mm) spheres. A radius of 0 marks one voxel.

    Raises:
        CaseError: If a center is more than one voxel outside `grid`.
    """
    mask = np.zeros(grid.shape, dtype=bool)
    for center_lps, radius_mm in spheres:
        index = np.rint(grid.to_index(center_lps))
        center = np.clip(index, 0, np.array(grid.shape) - 1)
        if np.abs(index - center).max() > 1:
            position = ", ".join(f"{value:.1f}" for value in center_lps)
            raise CaseError(f"The finding at ({position}) mm lies outside its T2: {_REMEDY}.")
        axes = zip(grid.shape, center, grid.spacing_mm, strict=True)
        z, y, x = np.ix_(*((np.arange(size) - offset) * step for size, offset, step in axes))
        mask |= z**2 + y**2 + x**2 <= radius_mm**2
    return LabelMap.from_array(mask, grid)
