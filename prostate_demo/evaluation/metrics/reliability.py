"""Whether predicted probabilities match observed frequencies."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from prostate_demo.evaluation.metrics.intervals import (
    Estimate,
    bootstrap_totals,
    estimate_proportion,
)
from prostate_demo.imaging.geometry import Floats
from prostate_demo.settings import Settings

BIN_EDGES = (0.0, 0.05, 0.15, 0.3, 0.5, 0.7, 1.0)  # narrower where most candidates lie

type Predictions = Sequence[tuple[float, bool]]  # one patient's probabilities and outcomes


class ReliabilityBin(Settings):
    """`observed` has an exact binomial interval, and its `n` counts the bin's predictions."""

    low: float
    high: float
    mean_probability: float
    observed: Estimate

    @property
    def is_consistent(self) -> bool:
        return self.observed.low <= self.mean_probability <= self.observed.high


class Reliability(Settings):
    """
    Attributes:
        bins: Those that are not empty.
        calibration_error: The mean over predictions of their bin's |predicted - observed|.
    """

    bins: list[ReliabilityBin]
    calibration_error: Estimate

    @classmethod
    def from_predictions(cls, patients: Sequence[Predictions]) -> Reliability | None:
        """Return None if there is no prediction."""
        totals = np.zeros((len(patients), len(BIN_EDGES) - 1, 3))
        for row, predictions in zip(totals, patients, strict=True):
            for probability, outcome in predictions:
                row[np.searchsorted(BIN_EDGES[1:-1], probability, "right")] += (
                    1,
                    probability,
                    outcome,
                )
        if (error := bootstrap_totals(totals, _compute_error)) is None:
            return None
        bins = [
            ReliabilityBin(
                low=BIN_EDGES[index],
                high=BIN_EDGES[index + 1],
                mean_probability=expected / count,
                observed=estimate_proportion(round(observed), round(count)),
            )
            for index, (count, expected, observed) in enumerate(totals.sum(axis=0).tolist())
            if count
        ]
        return cls(bins=bins, calibration_error=error)


def _compute_error(totals: Floats) -> float:
    counts, expected, observed = totals.T
    return float(np.abs(expected - observed).sum() / counts.sum()) if counts.any() else float("nan")
