"""Predicts an outline's accuracy without a reference (Pan et al. 2019, sections 2.2 and 2.3)."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from prostate_demo.imaging.filters import blur
from prostate_demo.imaging.geometry import Floats
from prostate_demo.imaging.volume import LabelMap
from prostate_demo.segmentation.measures import SliceMeasures
from prostate_demo.settings import Settings

TRUSTED_DICE = 0.85
VOLUME_COVERAGE = 0.9


@dataclass(frozen=True, slots=True)
class CaseMeasures:
    """The slice measures averaged over a gland, each slice weighted by its area."""

    mean_probability: float
    pairwise_dice: float
    expected_dice: float

    @classmethod
    def from_slices(cls, slices: Sequence[SliceMeasures]) -> CaseMeasures:
        values = [(row.mean_probability, row.pairwise_dice, row.expected_dice) for row in slices]
        return cls(*np.average(values, axis=0, weights=[row.area_mm2 for row in slices]).tolist())


type Measures = SliceMeasures | CaseMeasures


class Regression(Settings):
    """A linear model, with `slopes` keyed by the names of measures."""

    intercept: float
    slopes: dict[str, float]

    @classmethod
    def fit(
        cls, rows: Sequence[Measures], targets: Sequence[float], measures: Sequence[str]
    ) -> Regression:
        design = [[1.0, *(getattr(row, name) for name in measures)] for row in rows]
        intercept, *slopes = np.linalg.lstsq(np.array(design), np.array(targets))[0].tolist()
        return cls(intercept=intercept, slopes=dict(zip(measures, slopes, strict=True)))

    def __call__(self, row: Measures, maximum: float = np.inf) -> float:
        terms = (slope * getattr(row, name) for name, slope in self.slopes.items())
        return min(max(self.intercept + sum(terms), 0.0), maximum)


class VolumeInterval(Settings):
    """A split conformal interval on |log(true / predicted volume)| / (1 - expected Dice).

    Dividing by the expected error widens the interval for an uncertain outline.
    """

    quantile: float

    @classmethod
    def fit(
        cls, log_ratios: Sequence[float], rows: Sequence[CaseMeasures]
    ) -> VolumeInterval | None:
        """Return None if there are too few patients to guarantee `VOLUME_COVERAGE`."""
        scores = sorted(
            abs(ratio) / cls._compute_scale(row)
            for ratio, row in zip(log_ratios, rows, strict=True)
        )
        rank = math.ceil((len(scores) + 1) * VOLUME_COVERAGE)
        return cls(quantile=scores[rank - 1]) if rank <= len(scores) else None

    def predict(self, volume_ml: float, row: CaseMeasures) -> tuple[float, float]:
        factor = math.exp(self.quantile * self._compute_scale(row))
        return volume_ml / factor, volume_ml * factor

    @staticmethod
    def _compute_scale(row: CaseMeasures) -> float:
        return max(1 - row.expected_dice, 1e-3)


class QualityModel(Settings):
    """Fitted to one segmenter and one sampling method, on patients that it did not train on."""

    slice_dice: Regression
    slice_hd_mm: Regression
    case_dice: Regression
    volume: VolumeInterval | None = None


@dataclass(frozen=True, slots=True)
class Smoothing:
    """The paper's post-processing, with its values."""

    above_hd_mm: float = 8.0
    sigma_mm: float = 5 * 0.625


def smooth_slices(gland: LabelMap, indices: Sequence[int], sigma_mm: float) -> LabelMap:
    """Return `gland` with a Gaussian applied in plane to the slices at `indices`."""
    smoothed: Floats = blur(gland.mask, (0, sigma_mm, sigma_mm), gland.grid.spacing_mm)
    mask = gland.mask
    mask[list(indices)] = smoothed[list(indices)] > 0.5
    return LabelMap.from_array(mask, gland.grid)
