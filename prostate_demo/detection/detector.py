"""Runs an ensemble of detection networks on a case whose gland is known."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from prostate_demo.detection.baseline import compute_log_odds
from prostate_demo.detection.calibration import DetectorCalibration
from prostate_demo.detection.candidates import Thresholds
from prostate_demo.detection.comparisons import ComparisonNetwork
from prostate_demo.detection.evidence import Opinion, compute_entropy_bits
from prostate_demo.detection.inputs import (
    StackImages,
    compute_input_channels,
    compute_stack_grid,
)
from prostate_demo.detection.network import CrossSliceUNet
from prostate_demo.detection.result import Detection, ScoreMaps, build_detection
from prostate_demo.detection.settings import DetectorSettings
from prostate_demo.devices import predict_with_flip_tta
from prostate_demo.imaging.case import Case
from prostate_demo.imaging.geometry import Grid, Mask
from prostate_demo.imaging.volume import Image, LabelMap

DROPOUT_PASSES = 20

type DetectionNetwork = CrossSliceUNet | ComparisonNetwork


def build_network(settings: DetectorSettings) -> DetectionNetwork:
    if settings.architecture == "unet2d":
        return CrossSliceUNet(settings)
    return ComparisonNetwork(settings)


@dataclass(frozen=True, slots=True)
class Detector:
    """One or more networks with the same settings, whose scores are averaged."""

    networks: tuple[DetectionNetwork, ...]
    device: torch.device
    calibration: DetectorCalibration | None = None

    @property
    def settings(self) -> DetectorSettings:
        return self.networks[0].settings

    def get_thresholds(self, has_high_b: bool) -> Thresholds:
        """Return the default thresholds for a scan with or without a high-b image."""
        if self.calibration is None:
            return Thresholds(score=self.settings.score_threshold)
        return self.calibration.get_thresholds(has_high_b)

    def detect(self, case: Case, zones: LabelMap, searched: Mask | None = None) -> Detection:
        """Find candidates in the gland and its margin.

        Args:
            case: With its diffusion registered, if `settings.registration` is set.
            zones: The gland's zones, on the grid that the result is to have.
            searched: `compute_search_region(zones)`, if the caller already has it.
        """
        maps, thresholds = self.predict_maps(case, zones), self.get_thresholds(bool(case.hbv))
        return build_detection(
            case,
            zones,
            maps,
            thresholds,
            searched,
            self.calibration,
            extent_rule=self.settings.extent,
        )

    def build_stack(self, case: Case, zones: LabelMap) -> tuple[Tensor, Grid]:
        """Return the (channels, slices, rows, columns) input on the device, and its grid."""
        grid = compute_stack_grid(zones.grid, zones.box, self.settings)
        images = StackImages.from_case(case, zones, grid, self.device)
        return compute_input_channels(images, self.settings)[0], grid

    def predict_maps(self, case: Case, zones: LabelMap) -> ScoreMaps:
        """Return maps on the stack's grid. Each member runs once; a single network runs twice."""
        settings, member_count = self.settings, len(self.networks)
        stack, grid = self.build_stack(case, zones)
        generator = torch.Generator().manual_seed(0) if settings.dropout else None
        pass_count = DROPOUT_PASSES if settings.dropout else max(member_count, 2)
        logits = predict_with_flip_tta(
            [partial(_run_network, network, generator) for network in self.networks],
            stack.expand(pass_count, -1, -1, -1, -1),
        )
        if settings.high_b_prior and case.hbv:
            gland = zones.to_indicator().resample(grid).data > 0.5
            log_odds = torch.from_numpy(compute_log_odds(case.hbv.resample(grid), gland))
            logits[:, 1] += settings.high_b_prior * log_odds.to(logits)
        if settings.evidential:
            opinion = Opinion.from_logits(logits if member_count > 1 else logits.mean(0)[None])
            scores, uncertainty = opinion.score, opinion.uncertainty.mean(0)
        else:
            scores = logits.softmax(1)[:, 1]
            uncertainty = compute_entropy_bits(scores.mean(0))
        by_member = torch.stack([scores[i::member_count].mean(0) for i in range(member_count)])
        member_scores = by_member.cpu().numpy()
        return ScoreMaps(
            Image(scores.mean(0).cpu().numpy(), grid),
            Image(uncertainty.cpu().numpy(), grid),
            Image(np.std(member_scores, axis=0), grid) if member_count > 1 else None,
        )


def _run_network(
    network: DetectionNetwork, dropout: torch.Generator | None, stacks: Tensor
) -> Tensor:
    logits: Tensor = network(stacks, dropout)
    return logits
