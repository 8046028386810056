"""Augmented training examples for the segmenter's two stages, generated on the device."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from prostate_demo.imaging.geometry import Floats
from prostate_demo.imaging.tensors import blur_batch, compute_masked_median, to_tensor
from prostate_demo.imaging.volume import Image, LabelMap, Zone
from prostate_demo.segmentation.inputs import standardize_t2
from prostate_demo.segmentation.network import StageSettings
from prostate_demo.training.randomness import BatchRandom
from prostate_demo.training.recipes import StageRecipe
from prostate_demo.training.spatial import (
    interpolate_scans,
    sample_offsets,
    sample_poses,
    sample_side_mask,
    to_vectors,
)

# Wider than the margins at inference, so that stage 2 tolerates errors in stage 1's box.
MARGINS_MM = ((0.0, 2.0, 2.0), (13.0, 16.0, 16.0))
CROP_CONTEXT_MM = 35.0
TILT_PROBABILITY = 0.25
TIGHT_VIEW_PROBABILITY = 0.1
TUMOR_PROBABILITY = 0.3
NO_GLAND_PROBABILITY = 0.03
_HULL_DIRECTIONS = np.random.default_rng(0).normal(size=(3, 256))


@dataclass(frozen=True, slots=True, eq=False)
class GlandScan:
    """A labelled T2 at the resolution that one stage needs.

    Attributes:
        channels: (4, slices, rows, columns): T2, then the fractions of gland and of the two zones.
        size_mm: The field of view.
        center_mm: The center of the gland's bounding box.
        hull_mm: (256, 3) extreme points of the gland, relative to `center_mm`.
    """

    channels: Tensor
    size_mm: Floats
    center_mm: Floats
    hull_mm: Floats

    @classmethod
    def from_labels(
        cls,
        t2: Image,
        gland: LabelMap,
        zones: LabelMap | None,
        settings: StageSettings,
        whole_scan: bool,
        device: torch.device,
    ) -> GlandScan:
        zones = zones or LabelMap(np.zeros_like(gland.data), gland.grid)
        if not whole_scan:
            region = gland.grid.get_region(gland.box.expand(CROP_CONTEXT_MM))
            t2, gland, zones = t2.crop(region), gland.crop(region), zones.crop(region)
        pixel_mm = 0.8 * settings.spacing_mm[1] if settings.spacing_mm else 0.625
        grid = t2.grid.with_spacing(np.maximum(t2.grid.spacing_mm, (0, pixel_mm, pixel_mm)))
        t2 = Image(t2.data / t2.data[gland.mask].mean(), t2.grid)
        images = [t2, gland.to_indicator(), *(zones.to_indicator(zone) for zone in Zone)]
        channels = to_tensor([image.resample(grid).data for image in images], device).half()
        surface = np.argwhere(gland.mask & ~ndimage.binary_erosion(gland.mask))
        center_mm = gland.box.center_mm
        surface_mm = (surface + 0.5) * gland.grid.spacing_mm - center_mm
        hull_mm = surface_mm[(surface_mm @ _HULL_DIRECTIONS).argmax(axis=0)]
        return cls(channels, grid.box.size_mm, center_mm, hull_mm)


@dataclass(frozen=True, slots=True, eq=False)
class GlandSampler:
    """Stage 1 (`whole_scan`) sees the gland anywhere in view; stage 2 sees its box with margins."""

    scans: Sequence[GlandScan]
    probabilities: Floats
    recipe: StageRecipe
    whole_scan: bool

    def sample(self, random: BatchRandom) -> tuple[Tensor, Tensor]:
        """Return inputs, and as targets the gland, its two zones and the mask of scanned voxels."""
        shape = self.recipe.network.size
        indices = random.rng.choice(len(self.scans), random.count, p=self.probabilities).tolist()
        t2, targets, spacing_mm = self._augment_spatial(random, [self.scans[i] for i in indices])
        if self.whole_scan:
            has_gland = random.draw_bernoulli(1 - NO_GLAND_PROBABILITY)
            knot_mm = np.exp(random.rng.uniform(1, 3))
            texture = (0.3 * random.draw_field(shape, spacing_mm[0], knot_mm)).exp()
            t2 = (texture * targets[:, 3:]).lerp(t2, has_gland)
            targets[:, :3] *= has_gland
        else:
            t2 = _add_tumor(random, t2, targets, spacing_mm)
        inputs = standardize_t2(_augment_intensity(random, t2, spacing_mm), spacing_mm)
        for shift, method in zip((-1, 1), self.recipe.mixing, strict=False):
            if method == "mixup":  # Zhang et al. 2018
                fraction = random.draw_uniform(0, 1).square() / 2
            else:
                fraction = sample_side_mask(random, shape[2], 0.5)
            inputs, targets = (
                part.lerp(part.roll(shift, 0), fraction) for part in (inputs, targets)
            )
            inputs /= torch.hypot(fraction, 1 - fraction)  # restores unit variance
        return inputs, targets

    def _augment_spatial(
        self, random: BatchRandom, scans: Sequence[GlandScan]
    ) -> tuple[Tensor, Tensor, Floats]:
        """Return T2, targets and the (count, 3) voxel spacing."""
        rng, count, settings = random.rng, random.count, self.recipe.network
        poses = sample_poses(random, 0.25 if self.whole_scan else 0.15, TILT_PROBABILITY)
        hulls_mm = np.stack([scan.hull_mm for scan in scans]) @ np.linalg.inv(poses).mT
        low_mm, high_mm = hulls_mm.min(axis=1), hulls_mm.max(axis=1)
        origin_mm = np.stack([scan.center_mm for scan in scans])
        scan_size_mm = np.stack([scan.size_mm for scan in scans])
        if not self.whole_scan:
            below_mm, above_mm = rng.uniform(*MARGINS_MM, size=(2, count, 3))
            size_mm = high_mm + above_mm - low_mm + below_mm
            center_mm = low_mm - below_mm + size_mm / 2
        elif settings.spacing_mm is None:
            center_mm, size_mm = scan_size_mm / 2 - origin_mm, scan_size_mm
        else:
            size_mm = np.tile(np.multiply(settings.size, settings.spacing_mm), (count, 1))
            reach = np.where(rng.random((count, 1)) < 0.25, (0.4, 0.9, 0.9), (0.2, 0.3, 0.3))
            center_mm = rng.uniform(-1, 1, (count, 3)) * reach * size_mm
        positions_mm = sample_offsets(random, poses, center_mm, size_mm, settings.size)
        positions_mm += to_vectors(origin_mm, random.device)
        values, is_scanned = interpolate_scans(
            [scan.channels for scan in scans],
            positions_mm / to_vectors(scan_size_mm, random.device),
        )
        # A field of view so tight that it can cut the gland.
        is_tight = rng.random((count, 1)) < TIGHT_VIEW_PROBABILITY
        below_mm, above_mm = np.where(is_tight, rng.uniform(-3, 14, (2, count, 3)), np.inf)
        low_mm, high_mm = (
            to_vectors(origin_mm + reach_mm, random.device)
            for reach_mm in (
                np.stack([scan.hull_mm.min(axis=0) for scan in scans]) - below_mm,
                np.stack([scan.hull_mm.max(axis=0) for scan in scans]) + above_mm,
            )
        )
        in_view = ((positions_mm >= low_mm) & (positions_mm <= high_mm)).all(1, keepdim=True)
        values = torch.cat([values, is_scanned], 1) * in_view
        return values[:, :1], values[:, 1:], size_mm / settings.size


def _add_tumor(random: BatchRandom, t2: Tensor, targets: Tensor, spacing_mm: Floats) -> Tensor:
    """Darken a patch and keep the labels, so that a cancer changes neither outline nor zone."""
    gland, peripheral = targets[:, :1], targets[:, 1:2]
    radii_mm = random.rng.uniform(4, 12, (random.count, 3))
    blob = random.draw_blob(peripheral + 0.15 * gland, spacing_mm, radii_mm)
    fraction = blob * gland * random.draw_bernoulli(TUMOR_PROBABILITY)
    level = compute_masked_median(t2, gland > 0.5) * random.draw_uniform(0.5, 0.9)
    gain = (level / (blur_batch(t2, (0, 1.5, 1.5), spacing_mm) + 1e-6)).clamp(max=1)
    return t2 * (1 + fraction * (gain - 1))


def _augment_intensity(random: BatchRandom, t2: Tensor, spacing_mm: Floats) -> Tensor:
    """Randomize gamma, bias field, coil profile, sharpness, noise and saturation."""
    shape, mean_spacing_mm = t2.shape[2:], spacing_mm.mean(axis=0)
    log_gain = random.draw_uniform(0, 0.3) * random.draw_field(shape, mean_spacing_mm, 40)
    patches = random.draw_field(shape, mean_spacing_mm, random.rng.uniform(6, 15))
    log_gain += random.draw_uniform(0, 0.2, probability=0.4) * patches
    rows = torch.arange(shape[1], device=t2.device)[:, None] - shape[1] / 2
    coil_profile = (rows * random.to_scalars(spacing_mm[:, 1]) / 50).tanh()
    log_gain += random.draw_uniform(0, 1.2, probability=0.2) * coil_profile
    signal = t2.clamp(min=0) ** random.draw_log_normal(0.25) * log_gain.exp()
    sigma_mm = random.rng.uniform((0, 0.5), (1.8, 1.2), (random.count, 2))[:, [0, 1, 1]]
    smoothed = blur_batch(signal, sigma_mm, spacing_mm)
    signal = signal.lerp(smoothed, random.draw_uniform(-1, 1, probability=0.5)).clamp(min=1e-3)
    signal = random.add_rician_noise(signal, random.draw_uniform(0, 0.12, probability=0.5))
    saturation = 100 - random.draw_uniform(97, 98.4, probability=0.1)
    return signal.minimum(saturation) * (t2 > 0)
