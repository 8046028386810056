"""Fits the regressions that predict outline quality, and cross-validates them by patient."""

from collections.abc import Mapping, Sequence
from itertools import chain

import numpy as np

from prostate_demo.evaluation.experiments.cross_validation import assign_partitions
from prostate_demo.evaluation.metrics.intervals import (
    Estimate,
    bootstrap,
    bootstrap_if_defined,
    compute_correlation,
)
from prostate_demo.imaging.geometry import Floats
from prostate_demo.segmentation.quality import Measures, Regression
from prostate_demo.settings import Settings

# By patient: measures, each with the true value.
type Samples = Mapping[str, Sequence[tuple[Measures, float]]]


class Prediction(Settings):
    """A regression's accuracy on patients that it was not fitted to."""

    measures: list[str]
    rmse: Estimate
    correlation: Estimate | None


def fit_regression(samples: Samples, measures: Sequence[str]) -> Regression:
    rows, targets = zip(*chain(*samples.values()), strict=True)
    return Regression.fit(rows, targets, measures)


def cross_fit_regressions(samples: Samples, measures: Sequence[str]) -> dict[str, Regression]:
    """Return, for each patient, a regression that was fitted without them."""
    partitions = dict(zip(samples, assign_partitions(list(samples)), strict=True))
    regressions = {
        held_out: fit_regression(
            {name: rows for name, rows in samples.items() if partitions[name] != held_out}, measures
        )
        for held_out in set(partitions.values())
    }
    return {patient: regressions[partition] for patient, partition in partitions.items()}


def measure_correlation(samples: Samples, measure: str) -> Estimate | None:
    """Return Pearson's R between one measure and the true value."""
    pairs = [[(getattr(row, measure), target) for row, target in rows] for rows in samples.values()]
    return bootstrap_if_defined([np.array(rows) for rows in pairs if rows], _compute_pearson)


def cross_validate_regression(
    samples: Samples, measures: Sequence[str], maximum: float, scored: Samples | None = None
) -> Prediction:
    """Predict each patient's rows in `scored`, by default `samples`, from a fit to the others."""
    regressions = cross_fit_regressions(samples, measures)
    pairs = [
        np.array([(regressions[patient](row, maximum), target) for row, target in rows])
        for patient, rows in (scored or samples).items()
        if rows
    ]
    return Prediction(
        measures=list(measures),
        rmse=bootstrap(pairs, _compute_rmse),
        correlation=bootstrap_if_defined(pairs, _compute_pearson),
    )


def _compute_pearson(patients: list[Floats]) -> float:
    return compute_correlation(*np.concatenate(patients).T)


def _compute_rmse(patients: list[Floats]) -> float:
    return float(np.sqrt(np.mean(np.diff(np.concatenate(patients)) ** 2)))
