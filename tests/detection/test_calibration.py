import numpy as np
import pytest
from scipy import special
from sklearn.linear_model import LogisticRegression

from prostate_demo.detection.calibration import LogisticCurve, fit_logistic, format_frequency


def test_fit_logistic_matches_scikit_learn():
    rng = np.random.default_rng(0)
    design = rng.normal(size=(200, 3))
    outcomes = rng.random(200) < special.expit(design @ (1, -2, 0))
    expected = (
        LogisticRegression(alpha=0.5, fit_intercept=False, tol=1e-9).fit(design, outcomes).coef_[0]
    )
    assert fit_logistic(design, outcomes, 0.5) == pytest.approx(expected, abs=1e-4)


def test_curve_recovers_each_group():
    rng = np.random.default_rng(0)
    scores, has_high_b = rng.uniform(0.2, 0.9, 20_000), rng.random(20_000) < 0.5
    is_cancer = rng.random(20_000) < special.expit(2 * special.logit(scores) - 1 + has_high_b)
    curve = LogisticCurve.fit(list(zip(scores, has_high_b, is_cancer, strict=True)))
    actual = [curve.predict(0.5, group) for group in (False, True)]
    assert actual == pytest.approx([0.269, 0.5], abs=0.02)


@pytest.mark.parametrize(
    ("probability", "unit", "expected"),
    [
        (0.31, "marks", "of 10 marks like this, 3 were cancer"),
        (0.001, "marks", "of 100 marks like this, fewer than 1 was cancer"),
        (0.999, "men", "of 100 men like this, 99 had significant cancer"),
    ],
)
def test_frequency_never_states_certainty(probability, unit, expected):
    assert format_frequency(probability, unit) == expected
