"""Fits a detector's probabilities and default thresholds, and cross-fits them for evaluation."""

import math
from collections.abc import Sequence

from prostate_demo.detection.calibration import (
    CalibrationCohort,
    DetectorCalibration,
    LogisticCurve,
)
from prostate_demo.detection.lesions import SCORE_FLOOR
from prostate_demo.evaluation.experiments.cross_validation import assign_partitions
from prostate_demo.evaluation.metrics.froc import Reading

# Below the stated limit of 0.5 per patient, to leave room for sampling error in new patients.
TARGET_FALSE_POSITIVE_RATE = 0.45
MIN_PATIENTS_PER_CLASS = 10


def get_top_score(reading: Reading) -> float:
    return max((score for score, _, _ in reading.marks), default=SCORE_FLOOR)


def can_calibrate(readings: Sequence[Reading]) -> bool:
    """Return whether there are enough patients both with and without cancer."""
    return all(
        len({r.patient for r in readings if bool(r.lesions) == has_cancer})
        >= MIN_PATIENTS_PER_CLASS
        for has_cancer in (False, True)
    )


def fit_calibration(readings: Sequence[Reading]) -> DetectorCalibration:
    """Fit to predictions for patients that the networks did not train on."""
    candidates = [(score, r.has_high_b, bool(hits)) for r in readings for score, _, hits in r.marks]
    cases = [(get_top_score(r), r.has_high_b, bool(r.lesions)) for r in readings]
    with_high_b, without_high_b = (
        _fit_threshold([r for r in readings if r.has_high_b == has_high_b], readings)
        for has_high_b in (True, False)
    )
    return DetectorCalibration(
        cohort=CalibrationCohort(
            patient_count=len({r.patient for r in readings}),
            cancer_count=len({r.patient for r in readings if r.lesions}),
        ),
        lesion=LogisticCurve.fit(candidates),
        patient=LogisticCurve.fit(cases),
        score_threshold=with_high_b,
        score_threshold_without_high_b=without_high_b,
    )


def cross_fit_calibrations(readings: Sequence[Reading]) -> list[DetectorCalibration]:
    """Return, for each reading, a calibration that was fitted without its patient."""
    partitions = assign_partitions([reading.patient for reading in readings])
    calibrations = {
        held_out: fit_calibration(
            [r for r, partition in zip(readings, partitions, strict=True) if partition != held_out]
        )
        for held_out in set(partitions)
    }
    return [calibrations[partition] for partition in partitions]


def _fit_threshold(group: Sequence[Reading], cohort: Sequence[Reading]) -> float:
    """Return the lowest multiple of 0.01 that meets the target. A small group uses the cohort."""
    readings = group if len(group) >= 2 * MIN_PATIENTS_PER_CLASS else cohort
    scores = sorted((s for r in readings for s, _, hits in r.marks if not hits), reverse=True)
    allowed_count = int(TARGET_FALSE_POSITIVE_RATE * len(readings))
    if len(scores) <= allowed_count:
        return SCORE_FLOOR
    return min(math.floor(100 * scores[allowed_count] + 1 + 1e-6) / 100, 1.0)
