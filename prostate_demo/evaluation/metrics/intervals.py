"""Estimates with their sample size and a 95% interval."""

__lazy_modules__ = ["scipy.stats"]  # 0.3 s to import, and no analysis needs it

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.stats import binomtest

from prostate_demo.imaging.geometry import Floats
from prostate_demo.settings import Settings

RESAMPLES = 1000


class Estimate(Settings):
    """`n` counts independent units, which are patients unless a table says otherwise."""

    value: float
    low: float
    high: float
    n: int

    @classmethod
    def from_resamples(cls, values: ArrayLike, n: int) -> "Estimate":
        """Take the first value as the estimate, and a percentile interval from the rest.

        Resamples on which the statistic is undefined (NaN) are ignored.
        """
        value, *resampled = np.asarray(values, dtype=float).tolist()
        low, high = np.nanpercentile(resampled, (2.5, 97.5))
        return cls(value=value, low=low, high=high, n=n)

    def to_text(self, digits: int = 3) -> str:
        return f"{self.value:z.{digits}f} ({self.low:z.{digits}f} to {self.high:z.{digits}f})"


def sample_bootstrap_indices(count: int) -> NDArray[np.int64]:
    """Return (RESAMPLES, count) seeded draws with replacement."""
    return np.random.default_rng(0).integers(count, size=(RESAMPLES, count))


@lru_cache(maxsize=8)
def compute_resample_weights(count: int) -> Floats:
    """Return each unit's multiplicity: 1 in the first row, then as drawn in each resample."""
    draws = (np.bincount(draw, minlength=count) for draw in sample_bootstrap_indices(count))
    return np.array([np.ones(count), *draws])


def bootstrap[Unit](units: Sequence[Unit], statistic: Callable[[list[Unit]], Any]) -> Estimate:
    """Return `statistic(units)` with a percentile interval."""
    draws = [range(len(units)), *sample_bootstrap_indices(len(units)).tolist()]
    values = [statistic([units[index] for index in draw]) for draw in draws]
    return Estimate.from_resamples(values, len(units))


def bootstrap_if_defined[Unit](
    units: Sequence[Unit], statistic: Callable[[list[Unit]], float]
) -> Estimate | None:
    """Return None where there are no units, or the statistic is NaN."""
    return bootstrap(units, statistic) if units and not np.isnan(statistic(list(units))) else None


def bootstrap_difference[Unit](
    first: Sequence[Unit], second: Sequence[Unit], statistic: Callable[[list[Unit]], float]
) -> Estimate | None:
    """Return `statistic(first) - statistic(second)`, resampling the same units in both."""
    return bootstrap_if_defined(
        list(zip(first, second, strict=True)),
        lambda pairs: statistic([a for a, _ in pairs]) - statistic([b for _, b in pairs]),
    )


def bootstrap_totals(counts: ArrayLike, statistic: Callable[[Floats], float]) -> Estimate | None:
    """Bootstrap a statistic of the sum of (units, ...) `counts`; None where it is NaN."""
    array = np.asarray(counts, dtype=float)
    if np.isnan(statistic(array.sum(axis=0))):
        return None
    totals = np.tensordot(compute_resample_weights(len(array)), array, axes=1)
    return Estimate.from_resamples([statistic(total) for total in totals], len(array))


def estimate_mean(values: Sequence[float]) -> Estimate:
    means = compute_resample_weights(len(values)) @ np.asarray(values, dtype=float) / len(values)
    return Estimate.from_resamples(means, len(values))


def estimate_proportion(success_count: int, trial_count: int) -> Estimate:
    """Return a proportion with the exact (Clopper-Pearson) binomial interval."""
    low, high = binomtest(success_count, trial_count).proportion_ci()
    return Estimate(value=success_count / trial_count, low=low, high=high, n=trial_count)


def compute_correlation(first: NDArray[Any], second: NDArray[Any]) -> float:
    """Return Pearson's R, or NaN if either array is constant."""
    if len(first) < 2 or not (np.ptp(first) and np.ptp(second)):
        return float("nan")
    return float(np.corrcoef(first, second)[0, 1])
