"""What one pair of thresholds means for each patient of a cohort."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from enum import Enum, auto

import numpy as np

from prostate_demo.detection.candidates import Thresholds
from prostate_demo.evaluation.metrics.froc import Reading


class PatientOutcome(Enum):
    """A patient with cancer is a true positive only if a mark hits one of his cancers."""

    TRUE_POSITIVE = auto()
    FALSE_NEGATIVE = auto()
    FALSE_POSITIVE = auto()
    TRUE_NEGATIVE = auto()


def count_patient_outcomes(
    readings: Iterable[Reading], thresholds: Thresholds
) -> dict[PatientOutcome, int]:
    """Count the patients with each outcome. Several scans of one patient count once."""
    totals: defaultdict[str, list[tuple[int, int, int]]] = defaultdict(list)
    for reading in readings:
        totals[reading.patient].append((reading.lesions, *reading.count_detections(thresholds)))
    counts = Counter(_classify_patient(*np.sum(scans, axis=0)) for scans in totals.values())
    return {outcome: counts[outcome] for outcome in PatientOutcome}


def scale_to_hundred(counts: Mapping[PatientOutcome, int]) -> dict[PatientOutcome, int]:
    """Scale `counts` to whole numbers that sum to 100.

    The number with cancer is rounded first, so that it does not change with the thresholds.
    """
    true_positives, false_negatives, false_positives, true_negatives = (
        counts[outcome] for outcome in PatientOutcome
    )
    positives, negatives = true_positives + false_negatives, false_positives + true_negatives
    scaled_positives = round(100 * positives / (positives + negatives))
    scaled_negatives = 100 - scaled_positives
    detected = round(scaled_positives * true_positives / max(positives, 1))
    false_alarms = round(scaled_negatives * false_positives / max(negatives, 1))
    scaled = (detected, scaled_positives - detected, false_alarms, scaled_negatives - false_alarms)
    return dict(zip(PatientOutcome, scaled, strict=True))


def _classify_patient(lesion_count: int, hit_count: int, false_mark_count: int) -> PatientOutcome:
    if lesion_count:
        return PatientOutcome.TRUE_POSITIVE if hit_count else PatientOutcome.FALSE_NEGATIVE
    return PatientOutcome.FALSE_POSITIVE if false_mark_count else PatientOutcome.TRUE_NEGATIVE
