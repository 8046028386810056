"""Resampling and statistics that the measurements of T2 and diffusion share."""

import numpy as np

from prostate_demo.imaging.filters import blur
from prostate_demo.imaging.geometry import Floats, Grid, Mask
from prostate_demo.imaging.volume import LabelMap

MAD_TO_SIGMA = 1.4826  # for a normal distribution


def create_patch_grid(gland: LabelMap, margin_mm: float, pixel_mm: float) -> Grid:
    """Return a grid on the gland's slices that covers it and an in-plane margin."""
    box = gland.box.expand((0, margin_mm, margin_mm))
    shape = np.rint(box.size_mm / (gland.grid.spacing_mm[0], pixel_mm, pixel_mm)).astype(int)
    return gland.grid.cover_box(box, tuple(shape.tolist()))


def resample_gland(gland: LabelMap, grid: Grid) -> Mask:
    """Return `gland` on `grid`. It is not empty, even for an outline smaller than one pixel."""
    fraction = gland.to_indicator().resample(grid).data
    mask: Mask = fraction > fraction.max() / 2
    return mask


def blur_masked(values: Floats, mask: Mask, sigma_mm: float, spacing_mm: Floats) -> Floats:
    """Return the in-plane Gaussian mean of `values`, taken over the voxels of `mask` only."""
    sigmas_mm = (0, sigma_mm, sigma_mm)
    return blur(values * mask, sigmas_mm, spacing_mm) / (blur(mask, sigmas_mm, spacing_mm) + 1e-6)


def correlate_masked(first: Floats, second: Floats, mask: Mask) -> float:
    """Return Pearson's R over `mask`; 0 if either array is constant there, or `mask` is empty."""
    if not mask.any():
        return 0.0
    x, y = (
        values - values.mean() for values in (np.float64(first[mask]), np.float64(second[mask]))
    )
    return float(x @ y / max(np.sqrt((x @ x) * (y @ y)), 1e-30))


def estimate_relative_noise(values: Floats, mask: Mask) -> float:
    """Return the standard deviation of white noise in `mask`, relative to the median signal.

    The second difference along both in-plane axes cancels smooth anatomy and straight edges, and
    multiplies the standard deviation of white noise by 6.
    """
    mask = mask & (values > 0)
    interior = mask[:, 1:-1, 1:-1]
    if not interior.any():
        return 0.0
    residual = np.diff(np.diff(values, 2, axis=1), 2, axis=2)[interior] / 6
    return float(MAD_TO_SIGMA * np.median(np.abs(residual)) / np.median(values[mask]))
