"""The error that remains when the least trusted cases are referred to a reader."""

from collections.abc import Sequence

import numpy as np

from prostate_demo.evaluation.metrics.intervals import (
    Estimate,
    compute_resample_weights,
    estimate_proportion,
)

REFERRED_FRACTIONS = (0.0, 0.1, 0.2, 0.3, 0.4, 0.5)


def compute_referral_curve(
    errors: Sequence[float],
    risks: Sequence[float],
    patients: Sequence[str],
    fractions: Sequence[float] = REFERRED_FRACTIONS,
) -> list[Estimate]:
    """Return the mean error of the retained cases for each referred fraction.

    Cases of equal risk are referred in equal parts, so the result does not depend on their order.
    The 95% interval is a bootstrap over patients that repeats the referral in each resample. For
    binary errors it is widened to the exact binomial interval, which has a width even at 0 errors.

    Args:
        errors: One for each case.
        risks: One for each case; the highest are referred first.
        patients: One for each case.
        fractions: Each at least 0 and below 1.

    Returns:
        Estimates whose `n` is the number of patients before referral.
    """
    patient_ids, patient_indices = np.unique(patients, return_inverse=True)
    patient_count = len(patient_ids)
    # (1 + resamples, cases): the first row is the sample itself.
    case_weights = compute_resample_weights(patient_count)[:, patient_indices]

    order = np.argsort(risks)
    _, tie_starts = np.unique(np.asarray(risks)[order], return_index=True)
    weights, error_sums = (
        np.add.reduceat(values[:, order], tie_starts, axis=1)
        for values in (case_weights, case_weights * errors)
    )
    weights_before = weights.cumsum(axis=1) - weights
    is_binary = set(errors) <= {0, 1}
    curve = []
    for fraction in fractions:
        retained = (1 - fraction) * weights.sum(axis=1)
        parts = np.clip((retained[:, None] - weights_before) / np.maximum(weights, 1), 0, 1)
        means = (parts * error_sums).sum(axis=1) / retained
        low, high = np.percentile(means[1:], (2.5, 97.5))
        if is_binary:
            count = max(round(retained[0]), 1)
            exact = estimate_proportion(round(means[0] * count), count)
            low, high = min(low, exact.low), max(high, exact.high)
        curve.append(Estimate(value=means[0], low=low, high=high, n=patient_count))
    return curve
