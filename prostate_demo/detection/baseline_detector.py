"""The baseline as a detector: it learns nothing, and marks what is bright on high-b."""

from dataclasses import dataclass

import numpy as np
import torch

from prostate_demo.detection.baseline import NEUTRAL_HIGH_B, compute_relative_high_b
from prostate_demo.detection.calibration import DetectorCalibration
from prostate_demo.detection.candidates import Thresholds
from prostate_demo.detection.inputs import StackImages, compute_high_b
from prostate_demo.detection.result import Detection, ScoreMaps, build_detection
from prostate_demo.imaging.case import Case
from prostate_demo.imaging.geometry import Mask
from prostate_demo.imaging.volume import Image, LabelMap

BASELINE = "baseline"
HALF_SCORE_RATIO = 3.0  # the signal, relative to the gland's median, that scores 0.5


@dataclass(frozen=True, slots=True)
class BaselineDetector:
    """Its uncertainty is 0. Without a high-b image, it uses the one computed from T2 and ADC."""

    calibration: DetectorCalibration | None = None

    def detect(self, case: Case, zones: LabelMap, searched: Mask | None = None) -> Detection:
        grid = zones.grid
        if case.hbv:
            high_b = case.hbv.resample(grid)
        else:
            images = StackImages.from_case(case, zones, grid, torch.device("cpu"))
            computed = compute_high_b(images.t2, images.adc, images.gland > 0.5, grid.spacing_mm)
            high_b = Image(computed[0, 0].numpy(), grid)
        ratio = compute_relative_high_b(high_b, zones.mask)
        maps = ScoreMaps(
            Image(ratio / (ratio + HALF_SCORE_RATIO), grid), Image(np.zeros_like(ratio), grid)
        )
        thresholds = (
            self.calibration.get_thresholds(bool(case.hbv))
            if self.calibration
            else Thresholds(score=round(NEUTRAL_HIGH_B / (NEUTRAL_HIGH_B + HALF_SCORE_RATIO), 2))
        )
        return build_detection(case, zones, maps, thresholds, searched, self.calibration)
