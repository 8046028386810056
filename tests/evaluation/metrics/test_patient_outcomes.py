import numpy as np

from prostate_demo.detection.candidates import Thresholds
from prostate_demo.evaluation.metrics.froc import Reading
from prostate_demo.evaluation.metrics.patient_outcomes import (
    PatientOutcome,
    count_patient_outcomes,
    scale_to_hundred,
)


def test_count_patient_outcomes_matches_hand_count():
    hit, false_alarm, weak_hit = (0.9, 0.1, (0,)), (0.8, 0.1, ()), (0.3, 0.1, (0,))
    readings = [
        Reading(patient="one of two found", lesions=2, marks=(hit,)),
        Reading(patient="marked in the wrong place", lesions=1, marks=(false_alarm, weak_hit)),
        Reading(patient="two scans", lesions=0, marks=()),
        Reading(patient="two scans", lesions=0, marks=(false_alarm, false_alarm)),
        Reading(patient="healthy", lesions=0, marks=()),
    ]
    counts = count_patient_outcomes(readings, Thresholds(score=0.5))
    assert counts == dict.fromkeys(PatientOutcome, 1)
    counts = count_patient_outcomes(readings, Thresholds(score=0.3))
    assert list(counts.values()) == [2, 0, 1, 1]


def test_scale_to_hundred_sums_to_100_and_keeps_prevalence():
    for counts in np.random.default_rng(0).integers(0, 60, (200, 4)).tolist():
        scaled = list(scale_to_hundred(dict(zip(PatientOutcome, counts, strict=True))).values())
        assert sum(scaled) == 100
        assert abs(sum(scaled[:2]) - 100 * sum(counts[:2]) / sum(counts)) <= 0.5
        assert np.allclose(scaled, 100 * np.divide(counts, sum(counts)), atol=1)
        assert all(icons == 0 for icons, count in zip(scaled, counts, strict=True) if not count)
