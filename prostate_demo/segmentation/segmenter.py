"""Segments the gland and its zones in a T2, and predicts the outline's accuracy."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import torch

from prostate_demo.errors import CaseError
from prostate_demo.imaging.geometry import Box, Grid, Mask
from prostate_demo.imaging.morphology import find_largest_component
from prostate_demo.imaging.volume import Image, LabelMap
from prostate_demo.segmentation.measures import compute_moments, measure_slices
from prostate_demo.segmentation.network import DilatedUNet
from prostate_demo.segmentation.passes import (
    MARGINS_MM,
    PASS_COUNT,
    SamplingMethod,
    locate_gland,
    run_passes,
    sample_crop_boxes,
)
from prostate_demo.segmentation.quality import CaseMeasures, QualityModel
from prostate_demo.segmentation.result import Segmentation, SliceQuality

TYPICAL_CROP_MM = 72.0
PLAUSIBLE_VOLUME_ML = (5.0, 500.0)
MIN_MEAN_PROBABILITY = 0.7
MIN_STAGE_DICE = 0.55  # between the outlines of the two stages
UNCERTAINTY_DECIMALS = 4  # leaves the background exactly 0, so that its file compresses


@dataclass(frozen=True, slots=True)
class Segmenter:
    """Each stage is an ensemble of one or more networks, which share its passes."""

    stage1: tuple[DilatedUNet, ...]
    stage2: tuple[DilatedUNet, ...]
    quality: Mapping[SamplingMethod, QualityModel]
    device: torch.device

    def segment(
        self, t2: Image, method: SamplingMethod = "variable-input", pass_count: int = PASS_COUNT
    ) -> Segmentation:
        """Run both stages. `pass_count` is even; the quality regressions assume the default.

        Raises:
            CaseError: If the stages find no plausible prostate.
        """
        coarse = locate_gland(self.stage1, t2, self.device)
        box = _map_box_to_grid(t2.grid, coarse)
        region = t2.grid.get_region(box.expand(MARGINS_MM[1]))
        region_grid = t2.grid.crop(region)
        # Stage 2 resolves no finer detail, so a finer scan costs no more.
        pixel_mm = TYPICAL_CROP_MM / self.stage2[0].settings.size[2]
        grid = region_grid.with_spacing(np.maximum(region_grid.spacing_mm, (0, pixel_mm, pixel_mm)))
        crops = sample_crop_boxes(box, method, pass_count)
        crop_grids = [t2.grid.cover_box(crop, self.stage2[0].settings.size) for crop in crops]
        # The extra margin holds the support of the resampling kernel.
        context = t2.crop(
            t2.grid.get_region(box.expand(MARGINS_MM[1] + 2 * t2.grid.spacing_mm + 2))
        )
        passes = run_passes(
            self.stage2, context, crop_grids, grid, self.device, method == "dropout"
        )

        mean, deviation = (moment.cpu().numpy() for moment in compute_moments(passes.gland))
        probability = Image(mean * (context.resample(grid).data > 0), grid)
        foreground = find_largest_component(probability.data > 0.5)
        _check_plausible(probability, foreground, coarse)
        gland = LabelMap.from_array(
            find_largest_component(probability.resample(region_grid).data > 0.5), region_grid
        )
        foreground &= gland.data.any(axis=(1, 2), keepdims=True)
        votes = torch.stack([gland_map > 0.5 for gland_map in passes.gland]).cpu().numpy()
        measures = measure_slices(
            votes, (mean, deviation), foreground, grid.spacing_mm, region[0].start
        )
        uncertainty = Image(np.minimum(2 * deviation, 1).round(UNCERTAINTY_DECIMALS), grid)
        model = self.quality.get(method)
        case_measures = CaseMeasures.from_slices(measures)
        return Segmentation(
            scan=t2.grid,
            region=region,
            gland=gland,
            peripheral=Image(passes.peripheral.cpu().numpy(), grid).resample(region_grid).data
            > 0.5,
            uncertainty=uncertainty.resample(region_grid),
            slices=tuple(SliceQuality.from_measures(item, model) for item in measures),
            predicted_dice=model.case_dice(case_measures, 1) if model else None,
            volume_range_ml=(
                model.volume.predict(gland.volume_ml, case_measures)
                if model and model.volume
                else None
            ),
            stage1=coarse,
            box=box,
            crops=crops,
            votes=votes,
            votes_grid=grid,
        )


def _map_box_to_grid(scan: Grid, coarse: Image) -> Box:
    """Return the box of stage 1's gland on the scan's grid, which has the same center."""
    gland = LabelMap.from_array(coarse.data > 0.5, coarse.grid)
    if gland.volume_ml < (minimum_ml := PLAUSIBLE_VOLUME_ML[0] / 2):
        raise _create_no_prostate_error(
            f"the first stage outlined {gland.volume_ml:.1f} ml, below {minimum_ml:g} ml"
        )
    center_mm = gland.box.center_mm - coarse.grid.box.center_mm + scan.box.center_mm
    return Box.from_center(center_mm, gland.box.size_mm)


def _check_plausible(probability: Image, foreground: Mask, coarse: Image) -> None:
    voxel_count = np.count_nonzero(foreground)
    volume_ml, (minimum_ml, maximum_ml) = (
        voxel_count * probability.grid.voxel_ml,
        PLAUSIBLE_VOLUME_ML,
    )
    if not minimum_ml <= volume_ml <= maximum_ml:
        raise _create_no_prostate_error(
            f"the outline's volume of {volume_ml:.1f} ml is outside {minimum_ml:g} to "
            f"{maximum_ml:g} ml"
        )
    if (mean := probability.data[foreground].mean()) < MIN_MEAN_PROBABILITY:
        raise _create_no_prostate_error(
            f"mean foreground probability {mean:.2f} is below {MIN_MEAN_PROBABILITY:.2f}"
        )
    first_stage = coarse.resample(probability.grid).data > 0.5
    dice = 2 * (first_stage & foreground).sum() / (first_stage.sum() + voxel_count)
    if dice < MIN_STAGE_DICE:
        raise _create_no_prostate_error(
            f"Dice {dice:.2f} between the two stages' outlines is below {MIN_STAGE_DICE:.2f}"
        )


def _create_no_prostate_error(cause: str) -> CaseError:
    return CaseError(
        f"No plausible prostate was found in the T2: {cause}. Check that it is an axial T2 of the "
        "pelvis, with the whole gland in view."
    )
