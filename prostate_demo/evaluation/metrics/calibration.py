"""Voxel accuracy as a function of uncertainty (Hung et al. 2024, section 5.5)."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from prostate_demo.detection.result import Detection
from prostate_demo.evaluation.metrics.intervals import (
    Estimate,
    bootstrap_totals,
    compute_correlation,
    compute_resample_weights,
)
from prostate_demo.imaging.geometry import Floats, Mask
from prostate_demo.settings import Settings

BINS = 10
FINE_BINS = 1000
MIN_VOXEL_COUNT = 200

# (3, FINE_BINS, 2) voxel counts: by uncertainty and by 2 min(p, 1 - p), each as correct then
# incorrect, and by score, as background then lesion.
type CalibrationHistogram = NDArray[np.int64]


class Bin(Settings):
    voxels: int
    fraction: Estimate | None  # that is correct, or that is lesion; None in an empty bin


class Calibration(Settings):
    """A voxel is correct if its score exceeds 0.5 exactly where there is a lesion.

    Attributes:
        accuracy: In ten bins of uncertainty.
        reliability: The fraction of voxels that are lesion, in ten bins of score.
        correlation: Of accuracy with uncertainty, over bins of `MIN_VOXEL_COUNT` or more.
        errors_by_uncertainty: The AUROC of uncertainty for finding incorrect voxels.
        errors_by_score: The same for min(p, 1 - p).
    """

    accuracy: list[Bin]
    reliability: list[Bin]
    overall_accuracy: Estimate
    correlation: Estimate | None
    errors_by_uncertainty: Estimate | None
    errors_by_score: Estimate | None

    @classmethod
    def from_histograms(cls, patients: Sequence[CalibrationHistogram]) -> Calibration:
        """Intervals resample patients, since one patient's voxels are not independent."""
        fine = np.array(patients)
        coarse = fine.reshape(len(fine), 3, BINS, -1, 2).sum(axis=3)
        totals = compute_resample_weights(len(fine)) @ coarse[:, 0].sum(axis=1)
        return cls(
            accuracy=[_summarize_bin(coarse[:, 0, index]) for index in range(BINS)],
            reliability=[_summarize_bin(coarse[:, 2, index, ::-1]) for index in range(BINS)],
            overall_accuracy=Estimate.from_resamples(totals[:, 0] / totals.sum(axis=1), len(fine)),
            correlation=bootstrap_totals(coarse[:, 0], _compute_trend),
            errors_by_uncertainty=bootstrap_totals(fine[:, 0], _compute_error_auroc),
            errors_by_score=bootstrap_totals(fine[:, 1], _compute_error_auroc),
        )


def compute_bin_index(values: Floats, bins: int = BINS) -> NDArray[np.intp]:
    return np.minimum((values * bins).astype(np.intp), bins - 1)


def compute_histogram(detection: Detection, lesions: Mask) -> CalibrationHistogram:
    """Count the voxels of the searched region: the gland and its margin."""
    searched = detection.searched
    score, is_lesion = detection.score.data[searched], lesions[searched]
    is_incorrect = (score > 0.5) != is_lesion
    pairs = (
        (detection.uncertainty.data[searched], is_incorrect),
        (2 * np.minimum(score, 1 - score), is_incorrect),
        (score, is_lesion),
    )
    counts = [
        np.bincount(2 * compute_bin_index(values, FINE_BINS) + flags, minlength=2 * FINE_BINS)
        for values, flags in pairs
    ]
    return np.reshape(counts, (3, FINE_BINS, 2)).astype(np.int64)


def add_unsearched_voxels(
    searched: CalibrationHistogram, voxel_count: int, lesion_voxel_count: int
) -> CalibrationHistogram:
    """Return counts for the whole scan, where an unsearched voxel has score and uncertainty 0."""
    missed_count = max(lesion_voxel_count - int(searched[2, :, 1].sum()), 0)
    histogram = searched.copy()
    histogram[:, 0] += (voxel_count - int(searched[0].sum()) - missed_count, missed_count)
    return histogram


def _summarize_bin(counts: NDArray[np.int64]) -> Bin:
    return Bin(voxels=int(counts.sum()), fraction=bootstrap_totals(counts, _compute_first_fraction))


def _compute_first_fraction(counts: Floats) -> float:
    return float(counts[0] / counts.sum()) if counts.any() else float("nan")


def _compute_trend(counts: Floats) -> float:
    indices = np.flatnonzero(counts.sum(axis=1) >= MIN_VOXEL_COUNT)
    return compute_correlation(indices, counts[indices, 0] / counts[indices].sum(axis=1))


def _compute_error_auroc(counts: Floats) -> float:
    correct, incorrect = counts.T
    if not (correct.any() and incorrect.any()):
        return float("nan")
    return float(incorrect @ (correct.cumsum() - correct / 2) / incorrect.sum() / correct.sum())
