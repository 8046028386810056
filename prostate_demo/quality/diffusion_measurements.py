"""Measurements of the registered diffusion images inside the gland."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from prostate_demo.imaging.case import Case, Role
from prostate_demo.imaging.diffusion import HIGH_B, compute_attenuation
from prostate_demo.imaging.filters import blur
from prostate_demo.imaging.geometry import Floats, Grid, Mask, compute_bounding_region
from prostate_demo.imaging.volume import Image, LabelMap
from prostate_demo.quality.patches import (
    blur_masked,
    correlate_masked,
    create_patch_grid,
    estimate_relative_noise,
    resample_gland,
)

PATCH_MARGIN_MM = 6.0
PATCH_PIXEL_MM = 2.0
HIGH_PASS_SIGMA_MM = 6.0
MIN_SIGNAL_FRACTION = 0.22  # of the gland's upper quartile; a cancer's ADC is above 0.3
TISSUE_ADC = 1300.0
VOID_SIGMA_MM = (0.0, 2.0, 2.0)


@dataclass(frozen=True, slots=True, eq=False)
class DiffusionMeasurements:
    """What `measure_diffusion` returns.

    Attributes:
        has_signal: Above 0.5 where every diffusion image has signal.
        coverage: For each image, the fraction of the gland inside its field of view.
        void_fraction: Fraction of the covered gland, less its outer 2 mm, that has no signal.
        posterior_void_fraction: The same for the posterior 6 mm of the gland.
        noise: For each image, the noise relative to the gland's median signal.
        t2_correlation: For each image, its correlation with the T2, after a high-pass filter.
        agreement: Correlation of T2 and ADC in the detail that is particular to this patient.
        adc_hbv_correlation: Correlation of ADC with the logarithm of high-b.
        median: For each image, the gland's median; empty if no voxel of the gland has signal.
        adc_range: The 5th and 99th percentiles of the whole ADC map.
    """

    has_signal: Image
    coverage: dict[Role, float]
    void_fraction: float
    posterior_void_fraction: float
    noise: dict[Role, float]
    t2_correlation: dict[Role, float]
    agreement: float | None
    adc_hbv_correlation: float | None
    median: dict[Role, float]
    adc_range: tuple[float, float] | None


def measure_diffusion(case: Case, gland: LabelMap) -> DiffusionMeasurements:
    """Measure the diffusion of `case`, which has at least one such image, inside `gland`."""
    grid = create_patch_grid(gland, PATCH_MARGIN_MM, PATCH_PIXEL_MM)
    spacing_mm = grid.spacing_mm
    is_gland = resample_gland(gland, grid)
    patches = {role: image.resample(grid).data for role, image in case.images.items()}
    t2 = np.sqrt(np.maximum(patches.pop("t2"), 0))
    fields_of_view = {role: _find_field_of_view(patch) for role, patch in patches.items()}
    is_covered = np.all(list(fields_of_view.values()), axis=0)
    is_void = _find_void(patches, is_gland, spacing_mm)
    is_measured = is_gland & is_covered & ~is_void
    is_measured &= np.all([patch > 0 for patch in patches.values()], axis=0)

    def filter_high_pass(values: Floats) -> Floats:
        return values - blur_masked(values, is_measured, HIGH_PASS_SIGMA_MM, spacing_mm)

    t2_detail = filter_high_pass(t2)
    details = {role: filter_high_pass(patch) for role, patch in patches.items()}
    agreement = adc_hbv_correlation = adc_range = None
    if case.adc and is_measured.any():
        agreement = _measure_agreement(t2_detail, details["adc"], is_measured)
        low, high = np.percentile(case.adc.data[::2, ::2, ::2], (5, 99)).tolist()
        adc_range = (low, high)
        if case.hbv:
            log_hbv = filter_high_pass(np.log(np.where(is_measured, patches["hbv"], 1)))
            adc_hbv_correlation = correlate_masked(details["adc"], log_hbv, is_measured)
    core = ndimage.minimum_filter(is_gland, (1, 3, 3)) & is_covered
    posterior = is_gland & ~np.roll(is_gland, -3, axis=1) & is_covered
    return DiffusionMeasurements(
        has_signal=Image((is_covered & ~is_void).astype(np.float32), grid),
        coverage={role: float(mask[is_gland].mean()) for role, mask in fields_of_view.items()},
        void_fraction=float(is_void[core].sum() / max(core.sum(), 1)),
        posterior_void_fraction=float(is_void[posterior].sum() / max(posterior.sum(), 1)),
        noise={
            role: estimate_relative_noise(_sample_nearest(case.images[role], grid), is_measured)
            for role in patches
        },
        t2_correlation={
            role: correlate_masked(t2_detail, detail, is_measured)
            for role, detail in details.items()
        },
        agreement=agreement,
        adc_hbv_correlation=adc_hbv_correlation,
        median={
            role: float(np.median(patch[is_measured]))
            for role, patch in patches.items()
            if is_measured.any()
        },
        adc_range=adc_range,
    )


def _sample_nearest(image: Image, grid: Grid) -> Floats:
    """Sample without interpolation, which would reduce noise by a factor that depends on phase."""
    indices = image.grid.to_index(grid.to_lps(np.moveaxis(np.indices(grid.shape), 0, -1)))
    indices = np.clip(np.rint(indices), 0, np.subtract(image.grid.shape, 1))
    values: Floats = image.data[*np.moveaxis(indices.astype(np.intp), -1, 0)]
    return values


def _find_field_of_view(patch: Floats) -> Mask:
    """Return the bounding box of the non-zero voxels, which also excludes zero padding."""
    mask = np.zeros(patch.shape, dtype=bool)
    if patch.any():
        mask[compute_bounding_region(patch != 0)] = True
    return mask


def _find_void(patches: dict[Role, Floats], is_gland: Mask, spacing_mm: Floats) -> Mask:
    """Return where most neighboring voxels are far darker than any prostate tissue."""
    limits = {
        role: MIN_SIGNAL_FRACTION * max(float(np.percentile(patch[is_gland], 75)), 0)
        for role, patch in patches.items()
    }
    is_dark = {role: patch <= limits[role] for role, patch in patches.items()}
    if len(patches) == 2:  # fluid is dark on high-b because of its ADC, which is not a void
        excess_adc = np.clip(patches["adc"] - TISSUE_ADC, 0, TISSUE_ADC)
        is_dark["hbv"] = patches["hbv"] <= limits["hbv"] * compute_attenuation(HIGH_B, excess_adc)
    return blur(np.any(list(is_dark.values()), axis=0), VOID_SIGMA_MM, spacing_mm) > 0.5


def _measure_agreement(t2: Floats, adc: Floats, mask: Mask) -> float:
    """Average three correlations: of the detail, of its asymmetry, and of its change by slice.

    Any two glands have similar zones, which are symmetric and continuous between slices. The two
    differences cancel these, so that another patient's ADC scores near 0.
    """
    correlations = (
        correlate_masked(t2, adc, mask),
        correlate_masked(t2 - t2[..., ::-1], adc - adc[..., ::-1], mask & mask[..., ::-1]),
        correlate_masked(np.diff(t2, axis=0), np.diff(adc, axis=0), mask[1:] & mask[:-1]),
    )
    return float(np.mean(correlations))
