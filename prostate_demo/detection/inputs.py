"""The detector's input, a fixed stack centered on the gland. Training and inference share it."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from prostate_demo.detection.baseline import SMOOTHING_MM
from prostate_demo.detection.settings import DetectorSettings
from prostate_demo.imaging.case import Case
from prostate_demo.imaging.diffusion import ECHO_TIME_RATIO, HIGH_B
from prostate_demo.imaging.geometry import Box, Floats, Grid
from prostate_demo.imaging.tensors import blur_batch, compute_masked_median, to_tensor
from prostate_demo.imaging.volume import LabelMap, Zone

STACK_MARGIN_MM = (3.0, 5.0, 5.0)  # around the gland, because lesions cross the capsule
TYPICAL_ADC = 1350.0  # the training glands' median, in 1e-6 mm²/s


@dataclass(frozen=True, slots=True, eq=False)
class StackImages:
    """Tensors of shape (batch, 1, slices, rows, columns). A missing image is all 0."""

    t2: Tensor
    adc: Tensor  # divided by TYPICAL_ADC
    high_b: Tensor
    gland: Tensor  # the fraction of each voxel
    peripheral: Tensor
    spacing_mm: Floats  # broadcasts to (batch, 3)

    @classmethod
    def from_case(
        cls, case: Case, zones: LabelMap, grid: Grid, device: torch.device
    ) -> "StackImages":
        """Resample a case to `grid`, as a batch of one."""
        labels = (zones.to_indicator(), zones.to_indicator(Zone.PERIPHERAL))
        t2, adc, high_b, gland, peripheral = (
            to_tensor(image.resample(grid).data if image else np.zeros(grid.shape), device)[
                None, None
            ]
            for image in (case.t2, case.adc, case.hbv, *labels)
        )
        return cls(t2, adc / TYPICAL_ADC, high_b, gland, peripheral, grid.spacing_mm)


def compute_stack_spacing(gland_size_mm: Floats, settings: DetectorSettings) -> Floats:
    """Return the nominal spacing, enlarged along each axis on which the gland would not fit."""
    required_mm = (gland_size_mm + 2 * np.array(STACK_MARGIN_MM)) / settings.size
    spacing_mm: Floats = np.maximum(settings.spacing_mm, required_mm)
    return spacing_mm


def compute_stack_grid(scan: Grid, gland_box: Box, settings: DetectorSettings) -> Grid:
    """Place the stack on the scan's own slices where possible: blending slices dims lesions."""
    spacing_mm = compute_stack_spacing(gland_box.size_mm, settings)
    center_mm, slice_mm = gland_box.center_mm, scan.spacing_mm[0]
    gland_fits = gland_box.size_mm[0] + 2 * STACK_MARGIN_MM[0] <= slice_mm * settings.size[0]
    if gland_fits and 0.8 <= slice_mm / settings.spacing_mm[0] <= 1.55:
        spacing_mm[0] = slice_mm
        first_slice = np.floor(center_mm[0] / slice_mm - settings.size[0] / 2 + 0.25)
        center_mm[0] = (first_slice + settings.size[0] / 2) * slice_mm
    return scan.cover_box(Box.from_center(center_mm, spacing_mm * settings.size), settings.size)


def compute_high_b(t2: Tensor, adc: Tensor, gland: Tensor, spacing_mm: ArrayLike) -> Tensor:
    """Estimate the b = 1400 image from T2 and ADC, relative to its median inside the gland.

    Args:
        t2: In any unit.
        adc: Divided by `TYPICAL_ADC`.
        gland: A boolean mask.
        spacing_mm: Broadcasts to (batch, 3).
    """
    unweighted = blur_batch(t2.clamp(min=0), (0, 1.3, 1.3), spacing_mm) ** ECHO_TIME_RATIO
    # Fat is suppressed in diffusion images and has an ADC near 0, which must not read as bright.
    is_tissue = blur_batch((adc > 0.3).float(), (0, 2, 2), spacing_mm).square() * (adc > 0.15)
    signal = unweighted * (-HIGH_B * 1e-6 * TYPICAL_ADC * adc).exp() * is_tissue
    return signal / compute_masked_median(signal, gland)


def compute_input_channels(images: StackImages, settings: DetectorSettings) -> Tensor:
    """Return (batch, `settings.channel_count`, slices, rows, columns).

    Each image channel is 0 at the gland's typical value, and 0 throughout if its image is missing.
    """
    gland = images.gland > 0.5
    has_adc, has_high_b = (
        (image > 0).flatten(1).any(1).view(-1, 1, 1, 1, 1) for image in (images.adc, images.high_b)
    )
    t2, high_b = (
        image / compute_masked_median(image, gland) for image in (images.t2, images.high_b)
    )
    channels = [_compress_range(t2), 3 * (images.adc - 1).clamp(-1, 1) * has_adc]
    if settings.inputs == "computed-high-b":
        computed = compute_high_b(t2, images.adc, gland, images.spacing_mm)
        relative_adc = images.adc / compute_masked_median(images.adc, gland)
        channels += [
            _compress_range(high_b.where(has_high_b, computed)),
            _compress_range(computed) * has_adc,
            3 * (relative_adc - 1).clamp(-1, 1) * has_adc,
            has_high_b.expand_as(t2).float(),
        ]
    else:
        channels.append(_compress_range(high_b) * has_high_b)
    if settings.zones:
        channels += [2 * images.gland - 1, 2 * images.peripheral]
    if settings.inputs == "smoothed-high-b":
        smoothed = blur_batch(high_b, SMOOTHING_MM, images.spacing_mm)
        channels.append(3 * (smoothed - 1).clamp(-0.5, 2) * has_high_b)
    return torch.cat(channels, 1)


def _compress_range(relative_signal: Tensor) -> Tensor:
    return 4 * (relative_signal.clamp(0, 5).sqrt() - 1)
