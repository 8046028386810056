import numpy as np
import pytest

from prostate_demo.evaluation.metrics.referral import compute_referral_curve


def compute_values(errors, risks, fractions):
    patients = list(map(str, range(len(errors))))
    return [point.value for point in compute_referral_curve(errors, risks, patients, fractions)]


def test_highest_risks_are_referred_first():
    values = compute_values([0.1, 0.8, 0.3, 0.2], [1, 9, 2, 5], (0, 0.25, 0.5))
    assert values == pytest.approx([1.4 / 4, 0.6 / 3, 0.4 / 2])


def test_constant_risk_gives_a_flat_curve_in_any_order():
    for errors in ([1, 0, 0, 0], [0, 0, 0, 1]):
        assert compute_values(errors, [0.5] * 4, (0, 0.3, 0.5)) == pytest.approx([0.25] * 3)


def test_curve_never_rises_when_risk_is_the_error():
    errors = np.random.default_rng(0).random(50).round(1).tolist()
    assert np.diff(compute_values(errors, errors, np.linspace(0, 0.9, 19))).max() < 1e-12


def test_interval_has_a_width_without_errors_and_n_counts_patients():
    (point,) = compute_referral_curve([0] * 10, range(10), list("aabbccddee"), [0])
    assert (point.value, point.low, point.n) == (0, 0, 5)
    assert point.high == pytest.approx(1 - 0.025 ** (1 / 10))
