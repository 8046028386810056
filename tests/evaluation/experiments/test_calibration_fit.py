import numpy as np
from scipy.special import expit, logit

from prostate_demo.evaluation.experiments.calibration_fit import (
    TARGET_FALSE_POSITIVE_RATE,
    cross_fit_calibrations,
    fit_calibration,
)
from prostate_demo.evaluation.experiments.confidence_tables import (
    CLEAN,
    SignalReading,
    compute_confidence_tables,
)
from prostate_demo.evaluation.metrics.froc import Reading
from prostate_demo.evaluation.model_card.confidence import describe_signals


def simulate_readings(count):
    """Return readings in which a candidate is cancer with a logistic function of its score."""
    rng, readings = np.random.default_rng(0), []
    for index in range(count):
        scores = rng.uniform(0.2, 0.9, 3).round(4).tolist()
        marks = [(s, 0.5, (0,) * int(rng.random() < expit(2 * logit(s) - 2))) for s in scores]
        lesion_count = int(any(hits for *_, hits in marks))
        readings.append(
            Reading(patient=f"{index:03}", lesions=lesion_count, marks=marks, has_high_b=index % 2)
        )
    return readings


def test_threshold_is_lowest_that_meets_false_positive_target():
    readings = simulate_readings(100)
    for has_high_b in (True, False):
        threshold = fit_calibration(readings).get_thresholds(has_high_b)
        lower = threshold.model_copy(update={"score": threshold.score - 0.01})
        rates = [
            np.mean([r.count_detections(rule)[1] for r in readings if r.has_high_b == has_high_b])
            for rule in (threshold, lower)
        ]
        assert rates[0] <= TARGET_FALSE_POSITIVE_RATE < rates[1]


def test_cross_fitted_calibration_ignores_own_patient():
    readings = simulate_readings(60)
    changed = [readings[0].model_copy(update={"marks": ((0.9, 0.1, ()),) * 9}), *readings[1:]]
    before, after = cross_fit_calibrations(readings), cross_fit_calibrations(changed)
    assert (before[0] == after[0], before[1] == after[1]) == (True, False)


def test_only_informative_signal_adds_to_score():
    readings, rng, results = simulate_readings(150), np.random.default_rng(1), []
    for reading in readings:
        rows = [
            (1 - s, bool(hits) + rng.normal(0, 0.5), rng.random()) for s, _, hits in reading.marks
        ]
        results.append((None, {CLEAN: SignalReading(reading, np.array(rows))}))
    tables = compute_confidence_tables(readings, results)
    assert describe_signals(tables.signals).endswith("the score: disagreement on clean scans.")
    assert tables.reliability["all"].lesions.calibration_error.value < 0.06
