"""Errors of export and selection: images that were acquired well, but are not valid input."""

from dataclasses import replace

import numpy as np

from prostate_demo.imaging.case import Case, Role
from prostate_demo.imaging.diffusion import HIGH_B, compute_attenuation
from prostate_demo.imaging.geometry import Floats, convert_corner_mm_to_lps
from prostate_demo.imaging.morphology import dilate_mask
from prostate_demo.imaging.orientation import FileLayout
from prostate_demo.imaging.volume import Image, LabelMap
from prostate_demo.simulation.artifacts import DIFFUSION_ROLES, transform_images, translate_image

URINE_ADC = 3200.0
URINE_NOISE_FRACTION = 0.06


def zero_fill_slices(case: Case, gland: LabelMap, strength: float) -> Case:
    """Set diffusion to 0 on the central `strength / 2` of the gland's length."""
    center_lps = _compute_center_lps(gland)

    def clear_slices(image: Image) -> Floats:
        slices = np.arange(image.grid.shape[0]) - image.grid.to_index(center_lps)[0]
        is_kept = np.abs(slices) * image.grid.spacing_mm[0] >= strength * gland.box.size_mm[0] / 4
        return np.asarray(image.data * is_kept[:, None, None])

    return transform_images(case, clear_slices, DIFFUSION_ROLES)


def substitute_diffusion(case: Case, gland: LabelMap, donor: Case, donor_gland: LabelMap) -> Case:
    """Replace ADC and high-b with those of `donor`, with the centers of both glands aligned."""
    shift_lps = _compute_center_lps(gland) - _compute_center_lps(donor_gland)
    adc, hbv = (image and translate_image(image, shift_lps) for image in (donor.adc, donor.hbv))
    return replace(case, adc=adc, hbv=hbv, synthetic=True)


def substitute_low_b(case: Case, b_value: float = 0.0) -> Case:
    """Replace high-b with its extrapolation to `b_value` s/mm². Requires ADC to have an effect."""

    def extrapolate_signal(hbv: Image) -> Floats:
        adc = case.adc.resample(hbv.grid).data.clip(0, URINE_ADC) if case.adc else 0.0
        return np.asarray(hbv.data * compute_attenuation(b_value - HIGH_B, adc))

    return transform_images(case, extrapolate_signal, ["hbv"])


def scale_adc(case: Case, factor: float) -> Case:
    """Multiply ADC by `factor`, as a lost rescale slope does."""
    return transform_images(case, lambda image: image.data * factor, ["adc"])


def add_intensity_offset(case: Case) -> Case:
    """Add each image's 99th percentile to T2 and high-b, as a lost rescale intercept does."""
    return transform_images(
        case, lambda image: image.data + np.percentile(image.data, 99), ["t2", "hbv"]
    )


def standardize_intensities(case: Case) -> Case:
    """Z-score T2 and high-b, as another model's preprocessing does."""
    return transform_images(
        case, lambda image: (image.data - image.data.mean()) / image.data.std(), ["t2", "hbv"]
    )


def flip_t2(case: Case, axis: int) -> Case:
    """Reverse the T2's voxels along `axis` (0 slices, 1 rows, 2 columns), but not its affine."""
    return transform_images(case, lambda image: np.flip(image.data, axis), ["t2"])


def substitute_t2(case: Case, role: Role) -> Case:
    """Return a case whose only image is that of `role`, given as the T2."""
    image = case.images[role]
    layout = FileLayout.from_grid(image.grid)
    return replace(case, t2=image, adc=None, hbv=None, layout=layout, synthetic=True)


def remove_gland(case: Case, gland: LabelMap) -> Case:
    """Return the T2 alone, with urine in the prostate bed, as after a prostatectomy."""
    grid = case.t2.grid
    bed = dilate_mask(gland.resample(grid).mask, 3, grid.spacing_mm)
    urine = np.random.default_rng(0).normal(1, URINE_NOISE_FRACTION, grid.shape)
    return transform_images(
        replace(case, adc=None, hbv=None),
        lambda t2: np.where(bed, urine * np.percentile(t2.data, 99), t2.data),
        ["t2"],
    )


def _compute_center_lps(gland: LabelMap) -> Floats:
    return convert_corner_mm_to_lps(gland.grid, gland.box.center_mm)
