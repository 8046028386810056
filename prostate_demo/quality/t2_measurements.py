"""Measurements of the T2 around the gland. All are invariant to gain."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from prostate_demo.imaging.geometry import Floats, Mask
from prostate_demo.imaging.volume import Image, LabelMap
from prostate_demo.quality.patches import (
    blur_masked,
    correlate_masked,
    create_patch_grid,
    estimate_relative_noise,
    resample_gland,
)

PATCH_MARGIN_MM = 12.0
PATCH_PIXEL_MM = 1.25  # the coarsest T2 in the public data sets, so that all are measured alike
COIL_SIGMA_MM = 10.0
REFERENCE_SLICE_MM = 3.0
MAX_NOISE_SLICES = 5


@dataclass(frozen=True, slots=True)
class T2Measurements:
    """What `measure_t2` returns.

    Attributes:
        noise: Standard deviation of white noise, relative to the gland's median signal.
        slice_correlation: Correlation of edges between adjacent slices, scaled to 3 mm slices.
        edge_coherence: 1 if every edge is locally straight. Ghosts overlay edges and lower it.
        sharpness: Amplitude of detail below 1 mm, relative to that between 2 and 4 mm.
        heterogeneity: Median absolute deviation of the smoothed gland, relative to its median.
        shading: Gain per 100 mm toward the back or toward either side, whichever is larger.
        truncation: Largest section of the gland on the boundary of the scanned volume, relative to
            the gland's largest parallel section.
    """

    noise: float
    slice_correlation: float
    edge_coherence: float
    sharpness: float
    heterogeneity: float
    shading: float
    truncation: float


def measure_t2(t2: Image, gland: LabelMap) -> T2Measurements:
    """Measure `t2` in and around `gland`, a non-empty mask on the T2's grid or a crop of it."""
    grid = create_patch_grid(gland, PATCH_MARGIN_MM, PATCH_PIXEL_MM)
    spacing_mm = grid.spacing_mm
    values = t2.resample(grid).data
    is_scanned = values > 0
    is_gland = resample_gland(gland, grid) & is_scanned
    interior = ndimage.minimum_filter(is_scanned, (1, 5, 5), mode="constant")
    gain = blur_masked(values, is_scanned, COIL_SIGMA_MM, spacing_mm) + 1e-30
    flattened = values / gain * is_scanned
    fine, medium, coarse = (
        blur_masked(flattened, is_scanned, sigma_mm, spacing_mm) for sigma_mm in (1, 2, 4)
    )
    gradients = np.gradient(fine, axis=(1, 2))
    has_neighbor = interior[1:] & interior[:-1]
    correlation = min(correlate_masked(edges[1:], edges[:-1], has_neighbor) for edges in gradients)
    if not has_neighbor.any():  # an outline on a single slice
        correlation = 1.0
    gland_values = (fine * gain)[is_gland]
    median = np.median(gland_values)
    return T2Measurements(
        noise=_measure_noise(t2, gland),
        slice_correlation=float(max(correlation, 0) ** (REFERENCE_SLICE_MM / spacing_mm[0])),
        edge_coherence=_measure_edge_coherence(*gradients, interior, spacing_mm),
        sharpness=float((flattened - fine)[interior].std() / (medium - coarse)[interior].std()),
        heterogeneity=float(np.median(np.abs(gland_values - median)) / median),
        shading=_measure_shading(gain, is_scanned, spacing_mm),
        truncation=_measure_truncation(t2, gland),
    )


def _measure_noise(t2: Image, gland: LabelMap) -> float:
    """Measure on the native voxels of a few slices, because resampling averages noise."""
    gland = gland.crop(gland.grid.get_region(gland.box))
    step = -(-gland.grid.shape[0] // MAX_NOISE_SLICES)
    start = np.rint(t2.grid.to_index(gland.grid.to_lps((0, 0, 0)))).astype(int)
    values = t2.data[tuple(map(slice, start, start + gland.grid.shape))][::step]
    return estimate_relative_noise(values, gland.mask[::step])


def _measure_edge_coherence(dy: Floats, dx: Floats, mask: Mask, spacing_mm: Floats) -> float:
    """Return the anisotropy of the structure tensor, weighted by its trace."""
    yy, xx, xy = (
        blur_masked(product, mask, 2, spacing_mm)[mask] for product in (dy * dy, dx * dx, dx * dy)
    )
    return float(np.hypot(yy - xx, 2 * xy).sum() / (yy + xx).sum())


def _measure_shading(gain: Floats, mask: Mask, spacing_mm: Floats) -> float:
    """Ignore a gain toward the front, which a full bladder causes."""
    positions_mm = np.argwhere(mask)[::16] * spacing_mm
    design = np.column_stack([positions_mm[:, 1:] / 100, np.ones(len(positions_mm))])
    posterior, lateral, _ = np.linalg.lstsq(design, np.log(gain[mask][::16]))[0]
    return float(np.exp(max(posterior, abs(lateral))))


def _measure_truncation(t2: Image, gland: LabelMap) -> float:
    start = np.rint(t2.grid.to_index(gland.grid.to_lps((0, 0, 0)))).astype(int)
    mask, fractions = gland.mask, [0.0]
    for axis in range(3):
        areas = mask.sum(axis=tuple({0, 1, 2} - {axis}))
        first, last = np.flatnonzero(areas)[[0, -1]]
        planes = np.moveaxis(t2.data, axis, 0)
        for end, step in ((first, -1), (last, 1)):
            outside = start[axis] + end + step
            if not (0 <= outside < len(planes) and planes[outside].any()):
                fractions.append(float(areas[end] / areas.max()))
    return max(fractions)
