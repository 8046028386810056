"""Maps scores to probabilities of significant cancer, for a candidate and for a patient."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from prostate_demo.detection.candidates import Thresholds
from prostate_demo.imaging.geometry import Floats
from prostate_demo.settings import Settings

# A Gaussian prior on the high-b terms: the two groups share one curve unless the data disagree.
GROUP_PRIOR_PRECISION = 4.0
_WEAK_PRIOR_PRECISION = 0.01
_NEWTON_STEPS = 30


class LogisticCurve(Settings):
    """Platt scaling of the score's logit, with an intercept and a slope for each input group."""

    intercept: float
    slope: float
    high_b_intercept: float  # added where the scan has a high-b image
    high_b_slope: float

    @classmethod
    def fit(cls, rows: Sequence[tuple[float, bool, bool]]) -> LogisticCurve:
        """Fit to rows of a score, whether the scan has high-b, and whether it is cancer."""
        scores, has_high_b, is_cancer = np.array(rows, dtype=float).reshape(-1, 3).T
        precisions = [_WEAK_PRIOR_PRECISION] * 2 + [GROUP_PRIOR_PRECISION] * 2
        coefficients = fit_logistic(_build_design(scores, has_high_b), is_cancer, precisions)
        return cls(**dict(zip(cls.model_fields, coefficients.tolist(), strict=True)))

    def predict(self, score: float, has_high_b: bool) -> float:
        coefficients = [value for _, value in self]
        return float(special.expit(_build_design([score], [has_high_b])[0] @ coefficients))


class CalibrationCohort(Settings):
    """The patients behind the probabilities, which hold only where prevalence is similar."""

    patient_count: int
    cancer_count: int

    def describe(self) -> str:
        return (
            f"{self.patient_count} men who had a prostate MRI, of whom {self.cancer_count} "
            f"({self.cancer_count / self.patient_count:.0%}) had significant cancer"
        )


class DetectorCalibration(Settings):
    """Fitted to predictions for patients that the networks did not train on.

    Attributes:
        patient: Maps the highest candidate's score.
        score_threshold: The default for a scan with a high-b image.
    """

    cohort: CalibrationCohort
    lesion: LogisticCurve
    patient: LogisticCurve
    score_threshold: float
    score_threshold_without_high_b: float

    def get_thresholds(self, has_high_b: bool) -> Thresholds:
        score = self.score_threshold if has_high_b else self.score_threshold_without_high_b
        return Thresholds(score=score)


def fit_logistic(design: Floats, outcomes: ArrayLike, prior_precisions: ArrayLike) -> Floats:
    """Return a logistic regression's coefficients under a zero-mean Gaussian prior."""
    coefficients = np.zeros(design.shape[1])
    prior = np.eye(len(coefficients)) * prior_precisions
    for _ in range(_NEWTON_STEPS):
        predicted = special.expit(design @ coefficients)
        gradient = design.T @ (predicted - np.asarray(outcomes, dtype=float)) + prior @ coefficients
        hessian = (design.T * predicted * (1 - predicted)) @ design + prior
        coefficients -= np.linalg.solve(hessian, gradient)
    return coefficients


def format_frequency(probability: float, unit: Literal["marks", "men"]) -> str:
    """Return a probability as a natural frequency: "of 10 marks like this, 3 were cancer"."""
    total = 10 if 0.095 <= probability <= 0.905 else 100
    count = min(round(probability * total), total - 1)
    outcome = (
        "had significant cancer" if unit == "men" else f"{'were' if count > 1 else 'was'} cancer"
    )
    return f"of {total} {unit} like this, {count or 'fewer than 1'} {outcome}"


def _build_design(scores: ArrayLike, has_high_b: ArrayLike) -> Floats:
    logits, group = special.logit(np.clip(scores, 1e-3, 1 - 1e-3)), np.asarray(has_high_b, float)
    return np.column_stack([np.ones_like(logits), logits, group, group * logits])
