"""Augmented training examples for the detector, generated on the device."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import torch
from torch import Tensor

from prostate_demo.detection.baseline import compute_gland_median
from prostate_demo.detection.inputs import (
    TYPICAL_ADC,
    StackImages,
    compute_high_b,
    compute_input_channels,
    compute_stack_spacing,
)
from prostate_demo.detection.settings import DetectorSettings
from prostate_demo.imaging.case import Case
from prostate_demo.imaging.geometry import Floats
from prostate_demo.imaging.morphology import find_components
from prostate_demo.imaging.registration import register_diffusion
from prostate_demo.imaging.tensors import blur_batch, to_tensor
from prostate_demo.imaging.volume import Image, LabelMap, Zone
from prostate_demo.training.randomness import BatchRandom
from prostate_demo.training.recipes import DetectorRecipe
from prostate_demo.training.spatial import (
    interpolate_scans,
    sample_offsets,
    sample_poses,
    sample_side_mask,
    to_vectors,
)

CONTEXT_MM = (15.0, 30.0, 30.0)
CANCER_OVERSAMPLING = 2.0
HIGH_B_DROP_PROBABILITY = 0.2
ADC_DROP_PROBABILITY = 0.08  # of the examples that keep their high-b image
MISALIGNMENT_SIGMA_MM = (0.0, 0.8, 0.6)  # what registration leaves


class Channel(IntEnum):
    """The layout of `LesionScan.channels`."""

    ADC = 0  # divided by TYPICAL_ADC
    HIGH_B = 1  # divided by its gland median; computed from T2 and ADC if the case has none
    T2 = 2  # divided by its gland median
    GLAND = 3
    PERIPHERAL = 4
    LESION = 5
    LESION_WEIGHT = 6  # 1 / sqrt(volume in ml): the metric counts lesions, not voxels


@dataclass(frozen=True, slots=True, eq=False)
class LesionScan:
    """The gland's surroundings, with every image and label on one grid of the T2's slices."""

    channels: Tensor
    size_mm: Floats
    slice_mm: float
    gland_center_mm: Floats
    gland_size_mm: Floats
    has_high_b: bool
    has_lesion: bool

    @classmethod
    def from_labels(
        cls,
        case: Case,
        zones: LabelMap,
        lesions: LabelMap,
        settings: DetectorSettings,
        device: torch.device,
    ) -> LesionScan:
        """`case` has an ADC map, and both label maps are on its T2's grid."""
        if settings.registration:
            case = register_diffusion(case, zones).apply(case)
        region = zones.grid.get_region(zones.box.expand(CONTEXT_MM))
        zones, lesions = zones.crop(region), lesions.crop(region)
        pixel_mm = settings.spacing_mm[1] / 1.5
        grid = zones.grid.with_spacing((zones.grid.spacing_mm[0], pixel_mm, pixel_mm))
        weights = np.zeros(lesions.grid.shape, dtype=np.float32)
        for bounds, mask in find_components(lesions.mask):
            weights[bounds][mask] = max(mask.sum() * lesions.grid.voxel_ml, 0.2) ** -0.5
        labels = [zones.to_indicator(), zones.to_indicator(Zone.PERIPHERAL), lesions.to_indicator()]
        labels.append(Image(weights, lesions.grid))
        fractions = [label.resample(grid).data for label in labels]
        images = {role: image.resample(grid) for role, image in case.images.items()}
        relative = {
            role: image.data / compute_gland_median(image, fractions[0] > 0.5)
            for role, image in images.items()
        }
        adc = images["adc"].data / TYPICAL_ADC
        values = [adc, relative.get("hbv", adc), relative["t2"], *fractions]
        channels = to_tensor(values, device)[None]
        if case.hbv is None:
            adc_map, _, t2, gland = channels[:, :4].split(1, 1)
            channels[:, 1:2] = compute_high_b(t2, adc_map, gland > 0.5, grid.spacing_mm)
        return cls(
            channels[0].clamp(0, 100).half(),
            grid.box.size_mm,
            float(grid.spacing_mm[0]),
            zones.box.center_mm,
            zones.box.size_mm,
            case.hbv is not None,
            bool(lesions.data.any()),
        )


@dataclass(frozen=True, slots=True, eq=False)
class LesionSampler:
    scans: Sequence[LesionScan]
    recipe: DetectorRecipe

    def sample(self, random: BatchRandom) -> tuple[Tensor, Tensor]:
        """Return inputs, and as targets the lesion mask and each voxel's loss weight."""
        rng, count, recipe = random.rng, random.count, self.recipe
        scans = self._choose_scans(random, CANCER_OVERSAMPLING)
        poses = sample_poses(random, 0.15, tilt_probability=0)
        gland_size_mm = np.stack([scan.gland_size_mm for scan in scans])
        posed_size_mm = gland_size_mm / np.linalg.norm(poses, axis=1)
        spacing_mm = compute_stack_spacing(posed_size_mm, recipe.network)
        shape = recipe.network.size
        center_mm = rng.normal(0, 1.5, (count, 3))
        offsets_mm = sample_offsets(random, poses, center_mm, spacing_mm * shape, shape)
        relative_offsets = offsets_mm / to_vectors(gland_size_mm, random.device)
        values = _interpolate_stacks(random, scans, relative_offsets)
        if recipe.paste_probability or recipe.cutmix_probability:
            donors = self._choose_scans(random, 4 * CANCER_OVERSAMPLING)
            donor_values = _interpolate_stacks(random, donors, relative_offsets)
            halo = blur_batch(donor_values[:, Channel.LESION, None], 3.0, spacing_mm)
            pasted = (8 * halo).clamp(max=1).maximum(donor_values[:, Channel.LESION, None])
            pasted *= random.draw_bernoulli(recipe.paste_probability)
            side = sample_side_mask(random, shape[2], recipe.cutmix_probability)
            values = values.lerp(donor_values, pasted.maximum(side))
        if recipe.simulated_probability:
            _add_simulated_lesion(random, values, spacing_mm, recipe.simulated_probability)
        has_high_b = np.array([scan.has_high_b for scan in scans])
        has_high_b &= rng.random(count) >= HIGH_B_DROP_PROBABILITY
        has_adc = ~has_high_b | (rng.random(count) >= ADC_DROP_PROBABILITY)
        adc, high_b, t2 = _augment_intensity(random, values, spacing_mm)
        gland, peripheral = _perturb_outlines(random, values, spacing_mm).split(1, 1)
        images = StackImages(
            t2,
            adc * random.to_scalars(has_adc),
            high_b * random.to_scalars(has_high_b),
            gland,
            peripheral,
            spacing_mm,
        )
        fraction, weighted = values[:, Channel.LESION], values[:, Channel.LESION_WEIGHT]
        is_lesion = fraction > 0.5
        weight = (weighted / fraction).where(is_lesion, 1.0) ** recipe.size_weighting
        targets = torch.stack([is_lesion.float(), weight], 1)
        return compute_input_channels(images, recipe.network), targets

    def _choose_scans(self, random: BatchRandom, cancer_weight: float) -> list[LesionScan]:
        weights = np.array([cancer_weight if scan.has_lesion else 1 for scan in self.scans])
        indices = random.rng.choice(len(weights), random.count, p=weights / weights.sum())
        return [self.scans[index] for index in indices.tolist()]


def _interpolate_stacks(
    random: BatchRandom, scans: Sequence[LesionScan], relative_offsets: Tensor
) -> Tensor:
    """Interpolate at offsets from the gland's center, given in units of the gland's size."""
    gland_size_mm, gland_center_mm, scan_size_mm = (
        to_vectors(np.stack([getattr(scan, name) for scan in scans]), random.device)
        for name in ("gland_size_mm", "gland_center_mm", "size_mm")
    )
    positions_mm = gland_center_mm + relative_offsets * gland_size_mm
    # At inference the stack lies on the scan's own slices, so training does not blend them either.
    slice_mm = random.to_scalars([scan.slice_mm for scan in scans])
    positions_mm[:, :1] = ((positions_mm[:, :1] / slice_mm).floor() + 0.5) * slice_mm
    shift_mm = random.rng.normal(0, MISALIGNMENT_SIGMA_MM, (random.count, 3))
    diffusion, _ = interpolate_scans(
        [scan.channels[: Channel.T2] for scan in scans],
        (positions_mm + to_vectors(shift_mm, random.device)) / scan_size_mm,
    )
    anatomy, _ = interpolate_scans(
        [scan.channels[Channel.T2 :] for scan in scans], positions_mm / scan_size_mm
    )
    return torch.cat([diffusion, anatomy], 1)


def _add_simulated_lesion(
    random: BatchRandom, values: Tensor, spacing_mm: Floats, probability: float
) -> None:
    """Write a region of low ADC, low T2 and high diffusion signal into `values`, with its label."""
    adc, high_b, t2, gland, peripheral, lesion, weight = values.split(1, 1)
    radii_mm = random.rng.uniform(3.5, 9, (random.count, 3))
    blob = random.draw_blob(peripheral + 0.2 * gland, spacing_mm, radii_mm)
    blob *= (4 * blur_batch(gland, 1.5, spacing_mm)).clamp(max=1)
    blob *= random.draw_bernoulli(probability)
    adc_level = random.draw_uniform(0.42, 0.78)
    t2_level = (0.45 + 0.47 * adc_level) * random.draw_log_normal(0.13)
    high_b_level = t2_level**0.6 * (1.9 * (1 - adc_level)).exp() * random.draw_log_normal(0.1)
    for image, level, sigma_mm in (
        (adc, adc_level, 1.3),
        (high_b, high_b_level, 1.3),
        (t2, t2_level, 0.7),
    ):
        texture = image - blur_batch(image, (0, 2, 2), spacing_mm)
        image.lerp_((level + 0.6 * texture).clamp(min=0.05), blur_batch(blob, sigma_mm, spacing_mm))
    volume_ml = np.maximum(4.19e-3 * radii_mm.prod(axis=1), 0.2)
    weight.lerp_(random.to_scalars(volume_ml**-0.5).expand_as(weight), blob)
    lesion.lerp_(torch.ones_like(lesion), blob)


def _augment_intensity(random: BatchRandom, values: Tensor, spacing_mm: Floats) -> list[Tensor]:
    """Randomize gamma, bias field, sharpness and noise of ADC, high-b and T2."""
    shape, mean_spacing_mm = values.shape[2:], spacing_mm.mean(axis=0)
    images = []
    # ADC is quantitative, so it varies least; its gain still differs between hospitals.
    for channel, gamma, bias, noise in (
        (Channel.ADC, 0.1, 0.05, 0.06),
        (Channel.HIGH_B, 0.2, 0.12, 0.1),
        (Channel.T2, 0.2, 0.2, 0.07),
    ):
        source = values[:, channel, None]
        field = random.draw_field(shape, mean_spacing_mm, 35)
        image = source ** random.draw_log_normal(gamma)
        image *= (random.draw_uniform(0, bias) * field).exp() * random.draw_log_normal(0.07)
        smoothed = blur_batch(image, (0, 1.2, 1.2), spacing_mm)
        image = image.lerp(smoothed, random.draw_uniform(-1, 0.7, probability=0.6)).clamp(min=0)
        image = random.add_rician_noise(image, random.draw_uniform(0, noise, probability=0.6))
        images.append(image * (source > 0))
    return images


def _perturb_outlines(random: BatchRandom, values: Tensor, spacing_mm: Floats) -> Tensor:
    """Displace the edges of the gland and its peripheral zone, as a segmenter's errors do."""
    labels = values[:, Channel.GLAND : Channel.PERIPHERAL + 1]
    level = 0.5 + 0.12 * random.draw_field(values.shape[2:], spacing_mm.mean(axis=0), 12)
    return (3 * (blur_batch(labels, 1.4, spacing_mm) - level.clamp(0.2, 0.8)) + 0.5).clamp(0, 1)
