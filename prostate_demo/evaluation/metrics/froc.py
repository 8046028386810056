"""Free-response ROC by the 5 mm rule (Hung et al. 2024, section 5.2)."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from prostate_demo.detection.candidates import Thresholds
from prostate_demo.detection.lesions import Lesion
from prostate_demo.evaluation.metrics.intervals import (
    Estimate,
    compute_resample_weights,
    estimate_proportion,
)
from prostate_demo.imaging.geometry import Floats
from prostate_demo.imaging.morphology import find_components
from prostate_demo.imaging.volume import LabelMap
from prostate_demo.settings import Settings

HIT_DISTANCE_MM = 5.0
FALSE_POSITIVE_RATES = (0.5, 1.0, 1.5, 2.0, 2.5, 3.0)
SUMMARY_RATES = (0.25, 0.5, 1.0, 2.0)  # detectors are compared on their mean over these

type Mark = tuple[float, float, tuple[int, ...]]  # score, uncertainty, indices of the lesions hit


class Reading(Settings):
    """One case's candidates, matched with its lesions. A patient's cases resample together."""

    patient: str
    lesions: int
    marks: tuple[Mark, ...]
    has_high_b: bool = True

    def count_detections(self, thresholds: Thresholds) -> tuple[int, int]:
        """Return the lesions found and the false positives. A second hit on a lesion is neither."""
        shown = [
            hits
            for score, uncertainty, hits in self.marks
            if thresholds.is_met_by(score, uncertainty)
        ]
        return len(set().union(*shown)), shown.count(())


def extract_lesion_points(lesions: LabelMap) -> list[Floats]:
    """Return each connected lesion's voxel centers, as (n, 3) LPS millimeters."""
    return [
        lesions.grid.crop(region).to_lps(np.argwhere(lesion))
        for region, lesion in find_components(lesions.mask)
    ]


def find_hit_lesions(point_lps: ArrayLike, lesions: Sequence[Floats]) -> tuple[int, ...]:
    """Return the indices of the lesions within `HIT_DISTANCE_MM` of a point."""
    distances = (np.linalg.norm(points - np.asarray(point_lps), axis=1).min() for points in lesions)
    return tuple(index for index, distance in enumerate(distances) if distance <= HIT_DISTANCE_MM)


def match_candidates(
    patient: str, candidates: Iterable[Lesion], lesions: Sequence[Floats], has_high_b: bool = True
) -> Reading:
    marks = tuple(
        (
            round(item.score, 4),
            round(item.uncertainty, 4),
            find_hit_lesions(item.point_lps, lesions),
        )
        for item in candidates
    )
    return Reading(patient=patient, lesions=len(lesions), marks=marks, has_high_b=has_high_b)


@dataclass(frozen=True, slots=True)
class OperatingPoint:
    """The effect of thresholds on a cohort that has lesions. The error counts are per case."""

    sensitivity: Estimate
    false_negatives: Estimate
    false_positives: Estimate

    @classmethod
    def from_readings(
        cls, readings: Sequence[Reading], thresholds: Thresholds | Sequence[Thresholds]
    ) -> OperatingPoint:
        """`thresholds` is one pair for all readings, or a pair for each."""
        rules = [thresholds] * len(readings) if isinstance(thresholds, Thresholds) else thresholds
        counts: defaultdict[str, Floats] = defaultdict(lambda: np.zeros(4))
        for reading, rule in zip(readings, rules, strict=True):
            counts[reading.patient] += (*reading.count_detections(rule), reading.lesions, 1)
        totals = compute_resample_weights(len(counts)) @ np.array([*counts.values()])
        true_positives, false_positives, lesions, cases = totals.T
        sensitivity = _estimate_sensitivity(
            true_positives[lesions > 0] / lesions[lesions > 0], int(lesions[0]), len(counts)
        )
        bounds = np.array([sensitivity.value, sensitivity.low, sensitivity.high])
        value, high, low = (1 - bounds) * lesions[0] / cases[0]
        return cls(
            sensitivity,
            Estimate(value=value, low=low, high=high, n=len(counts)),
            Estimate.from_resamples(false_positives / cases, len(counts)),
        )


@dataclass(frozen=True, slots=True, eq=False)
class Froc:
    """Cumulative counts for each patient, in order of name, as the score threshold falls."""

    true_positives: Floats  # (patients, thresholds)
    false_positives: Floats  # (patients, thresholds)
    lesions: Floats  # (patients,)
    cases: Floats  # (patients,)

    @classmethod
    def from_readings(cls, readings: Sequence[Reading], max_uncertainty: float = 1.0) -> Froc:
        patients = sorted({reading.patient for reading in readings})
        rows = {patient: row for row, patient in enumerate(patients)}
        scores = sorted({mark[0] for reading in readings for mark in reading.marks}, reverse=True)
        columns = {score: column for column, score in enumerate(scores, start=1)}
        true_positives, false_positives = np.zeros((2, len(patients), len(scores) + 1))
        lesions, cases = np.zeros((2, len(patients)))
        rule = Thresholds(score=0, uncertainty=max_uncertainty)
        for reading in readings:
            row, detected = rows[reading.patient], set[int]()
            lesions[row] += reading.lesions
            cases[row] += 1
            for score, uncertainty, hits in sorted(reading.marks, reverse=True):
                if rule.is_met_by(score, uncertainty):
                    true_positives[row, columns[score]] += len(set(hits) - detected)
                    false_positives[row, columns[score]] += not hits
                    detected.update(hits)
        return cls(true_positives.cumsum(axis=1), false_positives.cumsum(axis=1), lesions, cases)

    def compute_sensitivities(
        self, rates: Sequence[float] = FALSE_POSITIVE_RATES
    ) -> list[Estimate]:
        """Return the fraction of lesions found with at most each rate of false positives."""
        return [
            _estimate_sensitivity(values, int(self.lesions.sum()), len(self.cases))
            for values in self._resample_sensitivities(rates)
        ]

    def compute_mean_sensitivity(self, rates: Sequence[float] = SUMMARY_RATES) -> Estimate:
        return Estimate.from_resamples(self._resample_sensitivities(rates).mean(0), len(self.cases))

    def compute_paired_difference(
        self, other: Froc, rates: Sequence[float] = SUMMARY_RATES
    ) -> Estimate:
        """Return this mean sensitivity minus that of `other`, which has the same patients."""
        differences = self._resample_sensitivities(rates) - other._resample_sensitivities(rates)
        return Estimate.from_resamples(differences.mean(axis=0), len(self.cases))

    def _resample_sensitivities(self, rates: Sequence[float]) -> Floats:
        """Return (rates, 1 + resamples), without the resamples that have no lesion."""
        weights = compute_resample_weights(len(self.cases))
        weights = weights[weights @ self.lesions > 0]
        per_case = weights @ self.false_positives / (weights @ self.cases)[:, None]
        # Both counts grow as the threshold falls, so the last one within the rate is the best.
        columns = np.array([(per_case <= rate).sum(axis=1) - 1 for rate in rates])
        true_positives = (self.true_positives.T[columns] * weights).sum(axis=2)
        sensitivities: Floats = true_positives / (weights @ self.lesions)
        return sensitivities


def _estimate_sensitivity(values: Floats, lesion_count: int, patient_count: int) -> Estimate:
    """Widen the bootstrap interval to the exact one: it has no width if every lesion is found."""
    resampled = Estimate.from_resamples(values, patient_count)
    exact = estimate_proportion(round(resampled.value * lesion_count), lesion_count)
    bounds = {"low": min(resampled.low, exact.low), "high": max(resampled.high, exact.high)}
    return resampled.model_copy(update=bounds)
