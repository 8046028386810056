"""Acquisition artifacts that need no gland. Strength 0 changes nothing, and 1 is severe."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np
from scipy import fft

from prostate_demo.imaging.case import Case, Role
from prostate_demo.imaging.geometry import Floats, Grid
from prostate_demo.imaging.volume import Image
from prostate_demo.simulation.fields import sample_rician

DIFFUSION_ROLES: tuple[Role, ...] = ("adc", "hbv")
NOISE_FRACTION = 0.6  # standard deviation, relative to the mean of the image's central third
MOTION_MM = 8.0
SHADING_GAIN = 8.0  # per 100 mm in the posterior direction
MISALIGNMENT_MM = 10.0


def add_noise(case: Case, strength: float) -> Case:
    """Add Rician noise of `strength * NOISE_FRACTION` to every image."""
    rng = np.random.default_rng(0)

    def add_rician_noise(image: Image) -> Floats:
        center = image.data[tuple(slice(size // 3, size - size // 3) for size in image.grid.shape)]
        return sample_rician(rng, image.data, strength * NOISE_FRACTION * float(center.mean()))

    return transform_images(case, add_rician_noise, case.images)


def add_motion(case: Case, strength: float, seed: int = 0) -> Case:
    """Translate the T2 at random between lines of k-space, which ghosts it from left to right."""
    rng = np.random.default_rng(seed)

    def apply_phase_shift(image: Image) -> Floats:
        slice_count, row_count, column_count = image.grid.shape
        spectrum = fft.rfft2(image.data)
        shifts_mm = rng.standard_normal((2, slice_count, 1, spectrum.shape[2]))
        shifts_mm *= strength * MOTION_MM / 2
        shifts_mm[..., :3] = 0  # the center of k-space determines the position of the anatomy
        _, row_mm, column_mm = image.grid.spacing_mm
        cycles = shifts_mm[0] * np.fft.fftfreq(row_count, row_mm)[:, None]
        cycles += shifts_mm[1] * np.fft.rfftfreq(column_count, column_mm)
        phase = (-2 * np.pi * cycles).astype(np.float32)
        spectrum *= np.cos(phase) + 1j * np.sin(phase)
        magnitude: Floats = np.abs(fft.irfft2(spectrum, (row_count, column_count)))
        return magnitude

    return transform_images(case, apply_phase_shift, ["t2"])


def add_shading(case: Case, strength: float) -> Case:
    """Apply the gain of a posterior coil. ADC is a ratio of signals, so it is not affected."""
    center_lps = case.t2.grid.to_lps((np.array(case.t2.grid.shape) - 1) / 2)

    def apply_gain(image: Image) -> Floats:
        rows = np.arange(image.grid.shape[1]) - image.grid.to_index(center_lps)[1]
        gain: Floats = SHADING_GAIN ** (strength * rows * image.grid.spacing_mm[1] / 100)
        return np.asarray(image.data * gain[:, None])

    return transform_images(case, apply_gain, ["t2", "hbv"])


def shift_diffusion(case: Case, strength: float) -> Case:
    """Translate ADC and high-b posteriorly by `strength * MISALIGNMENT_MM`."""
    adc, hbv = (
        image and translate_image(image, np.array([0, strength * MISALIGNMENT_MM, 0]))
        for image in (case.adc, case.hbv)
    )
    return replace(case, adc=adc, hbv=hbv, synthetic=True)


def translate_image(image: Image, shift_lps: Floats) -> Image:
    """Return the same voxels on a grid that is translated by `shift_lps` millimeters."""
    affine = image.grid.affine.copy()
    affine[:3, 3] += shift_lps
    return Image(image.data, Grid(image.grid.shape, affine))


def transform_images(
    case: Case, transform: Callable[[Image], Floats], roles: Iterable[Role]
) -> Case:
    """Return `case`, marked as synthetic, with `transform` applied to the `roles` that it has."""
    images = case.images
    for role in filter(images.__contains__, roles):
        images[role] = Image(transform(images[role]).astype(np.float32), images[role].grid)
    return replace(
        case, t2=images["t2"], adc=images.get("adc"), hbv=images.get("hbv"), synthetic=True
    )
