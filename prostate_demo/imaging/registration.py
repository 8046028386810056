"""Translation-only registration of the diffusion images to the T2."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from prostate_demo.imaging.case import Case
from prostate_demo.imaging.filters import blur
from prostate_demo.imaging.geometry import Box, Floats, Grid, Mask
from prostate_demo.imaging.volume import Image, LabelMap

PIXEL_MM = 2.0
HIGH_PASS_SIGMA_MM = (0.0, 6.0, 6.0)
SEARCH_RADIUS_VOXELS = (2, 7, 7)  # two slices, and 14 mm in plane
# Subtracted from the correlation per millimeter of shift, so that a near tie keeps the geometry
# that the scanner recorded. It is higher across slices, where an outline that is one slice off
# biases the correlation.
SHIFT_PENALTY_PER_MM = (0.02, 0.004, 0.004)
TRUSTED_SHIFT_MM = 4.0
MIN_CORRELATION = 0.3  # below this the best match is not distinguishable from chance


@dataclass(frozen=True, slots=True)
class Registration:
    """The translation that aligns ADC and high-b with the T2.

    Attributes:
        shift_lps: Millimeters to add to the positions of both diffusion images. Zero if the case
            has no ADC or if `correlation` is below `MIN_CORRELATION`.
        correlation: Best correlation of high-passed T2 and ADC inside the gland; None without ADC.
        at_search_limit: Whether the best match lies on the in-plane boundary of the search window.
    """

    shift_lps: tuple[float, float, float] = (0.0, 0.0, 0.0)
    correlation: float | None = None
    at_search_limit: bool = False

    def apply(self, case: Case) -> Case:
        """Return `case` with its diffusion grids translated. No voxel is interpolated."""
        if not any(self.shift_lps):
            return case
        translation = np.eye(4)
        translation[:3, 3] = self.shift_lps
        adc, hbv = (
            image and Image(image.data, Grid(image.grid.shape, translation @ image.grid.affine))
            for image in (case.adc, case.hbv)
        )
        return replace(case, adc=adc, hbv=hbv)


def register_diffusion(case: Case, gland: LabelMap) -> Registration:
    """Search translations for the best correlation of high-passed T2 and ADC inside the gland.

    Shifts along the slice axis put diffusion's slices onto the T2's where they can coincide,
    because interpolating between slices dims small lesions. In-plane shifts are refined below the
    search grid by parabolic interpolation.

    Args:
        case: The scan as acquired.
        gland: A non-empty mask on a grid that is parallel to the T2's.
    """
    if case.adc is None:
        return Registration()
    radius = np.array(SEARCH_RADIUS_VOXELS)
    spacing_mm = np.array([gland.grid.spacing_mm[0], PIXEL_MM, PIXEL_MM])
    shape = np.ceil(gland.box.size_mm / spacing_mm - 1e-3).astype(int) + 2 * radius
    box = Box.from_center(gland.box.center_mm, shape * spacing_mm)
    grid = gland.grid.cover_box(box, tuple(shape.tolist()))
    phase = np.array([_measure_slice_phase(grid, case.adc.grid), 0, 0])
    moving_grid = grid.cover_box(
        Box.from_center(grid.box.center_mm + phase * spacing_mm, box.size_mm), grid.shape
    )
    correlations = _correlate_over_offsets(
        _filter_high_pass(case.t2.resample(grid)),
        _filter_high_pass(case.adc.resample(moving_grid)),
        gland.to_indicator().resample(grid).data > 0.5,
    )
    offsets_mm = (np.moveaxis(np.indices(correlations.shape), 0, -1) - radius + phase) * spacing_mm
    objective = correlations - _compute_shift_penalty(offsets_mm)
    peak = np.array(np.unravel_index(objective.argmax(), objective.shape))
    correlation = float(correlations[tuple(peak)])
    if correlation < MIN_CORRELATION:
        return Registration(correlation=correlation)
    offset = peak - radius + phase
    at_search_limit = bool((np.abs(offset) == radius)[1:].any())
    if not at_search_limit:
        offset[1:] += [_locate_vertex(correlations, peak, axis) for axis in (1, 2)]
    x, y, z = (np.round(-grid.affine[:3, :3] @ offset, 2) + 0.0).tolist()
    return Registration((x, y, z), correlation, at_search_limit)


def _compute_shift_penalty(offsets_mm: Floats) -> Floats:
    """A large in-plane shift discredits the recorded geometry, so it lifts the slice penalty."""
    weighted = SHIFT_PENALTY_PER_MM * offsets_mm
    in_plane_mm = np.linalg.norm(offsets_mm[..., 1:], axis=-1)
    weighted[..., 0] *= np.clip(2 - in_plane_mm / TRUSTED_SHIFT_MM, 0, 1)
    penalty: Floats = np.linalg.norm(weighted, axis=-1)
    return penalty


def _measure_slice_phase(grid: Grid, diffusion: Grid) -> float:
    """Return the offset, in slices, from a slice of `grid` to the nearest slice of `diffusion`.

    It is 0 unless the two have parallel slices of the same spacing.
    """
    *steps, origin = np.linalg.solve(diffusion.affine, grid.affine)[0]
    is_congruent = np.abs(np.subtract(steps, (1, 0, 0))) @ grid.shape < 0.1
    return float(round(origin) - origin) if is_congruent else 0.0


def _filter_high_pass(image: Image) -> Floats:
    """Subtract the local mean. Voxels without signal are excluded from it, and stay 0."""
    has_signal = image.data > 0
    total, weight = (
        blur(values, HIGH_PASS_SIGMA_MM, image.grid.spacing_mm)
        for values in (image.data * has_signal, has_signal)
    )
    detail: Floats = (image.data - total / np.maximum(weight, 1e-6)) * has_signal
    return detail.astype(np.float64) / max(float(np.abs(detail).max()), 1e-30)


def _correlate_over_offsets(fixed: Floats, moving: Floats, mask: Mask) -> Floats:
    """Return Pearson's R of `fixed[mask]` with `moving` at every offset of the search window.

    The arrays are padded around the mask by the search radius, so the circular correlation never
    wraps.
    """
    voxel_count = max(int(mask.sum()), 1)
    template = (fixed - fixed[mask].sum() / voxel_count) * mask
    window = np.ix_(*(np.arange(-radius, radius + 1) for radius in SEARCH_RADIUS_VOXELS))
    products, sums, squares = (
        fft.irfftn(fft.rfftn(kernel).conj() * fft.rfftn(values), mask.shape)[window]
        for kernel, values in ((template, moving), (mask, moving), (mask, moving**2))
    )
    variance_product = (squares - sums**2 / voxel_count) * (template**2).sum()
    correlations: Floats = products / np.sqrt(np.maximum(variance_product, 1e-6))
    return correlations


def _locate_vertex(values: Floats, peak: NDArray[np.intp], axis: int) -> float:
    """Return the vertex of the parabola through `peak` and its two neighbors, in voxels."""
    step = np.eye(values.ndim, dtype=int)[axis]
    before, center, after = (values[tuple(peak + sign * step)] for sign in (-1, 0, 1))
    curvature = min(before - 2 * center + after, -1e-9)
    return float(np.clip((before - after) / (2 * curvature), -0.5, 0.5))
