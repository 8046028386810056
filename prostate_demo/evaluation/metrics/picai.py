"""The PI-CAI challenge's two scores: AUROC over patients, and average precision over lesions."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage, optimize

from prostate_demo.imaging.geometry import Floats, Mask
from prostate_demo.imaging.morphology import FULL_CONNECTIVITY

MIN_OVERLAP = 0.1  # intersection over union


@dataclass(frozen=True, slots=True)
class Matches:
    """One case's blobs, paired with its lesions."""

    lesions: int
    true_positive_scores: tuple[float, ...]  # the score of each blob that was paired
    false_positive_scores: tuple[float, ...]  # and of each that matches no lesion
    max_score: float

    @classmethod
    def from_detection_map(cls, detection_map: Floats, truth: Mask) -> Matches:
        blobs, blob_count = ndimage.label(detection_map > 0, FULL_CONNECTIVITY)
        lesions, lesion_count = ndimage.label(truth, FULL_CONNECTIVITY)
        foreground = np.nonzero(blobs | lesions)
        intersections = np.zeros((lesion_count + 1, blob_count + 1))
        np.add.at(intersections, (lesions[foreground], blobs[foreground]), 1)
        unions = (
            intersections.sum(axis=1, keepdims=True) + intersections.sum(axis=0) - intersections
        )
        overlap = intersections[1:, 1:] / unions[1:, 1:]
        scores = np.zeros(blob_count + 1)
        np.maximum.at(scores, blobs[foreground], detection_map[foreground])
        is_match = overlap >= MIN_OVERLAP
        # The added 1 puts the number of pairs before their overlap.
        rows, columns = optimize.linear_sum_assignment(is_match * (1 + overlap), maximize=True)
        true_positives, false_positives = (
            scores[1:][columns[is_match[rows, columns]]],
            scores[1:][~is_match.any(axis=0)],
        )
        return cls(
            lesion_count,
            tuple(true_positives.tolist()),
            tuple(false_positives.tolist()),
            float(scores.max()),
        )


def compute_auroc(positives: ArrayLike, negatives: ArrayLike) -> float:
    """The chance that a positive outscores a negative, ties counting half. NaN without both."""
    scores, others = np.asarray(positives), np.sort(np.asarray(negatives))
    if not (scores.size and others.size):
        return float("nan")
    rank_sums = np.searchsorted(others, scores, "left") + np.searchsorted(others, scores, "right")
    return float(rank_sums.mean() / 2 / others.size)


def compute_patient_auroc(cases: Sequence[Matches]) -> float:
    positive_scores, negative_scores = (
        [c.max_score for c in cases if bool(c.lesions) == side] for side in (True, False)
    )
    return compute_auroc(positive_scores, negative_scores)


def compute_average_precision(cases: Sequence[Matches]) -> float:
    """The precision at each lesion's score, averaged over lesions; a missed one adds 0."""
    true_positives = np.sort([score for case in cases for score in case.true_positive_scores])
    false_positives = np.sort([score for case in cases for score in case.false_positive_scores])
    true_counts, false_counts = (
        len(scores) - np.searchsorted(scores, true_positives)
        for scores in (true_positives, false_positives)
    )
    lesions = sum(case.lesions for case in cases)
    return (
        float((true_counts / (true_counts + false_counts)).sum() / lesions)
        if lesions
        else float("nan")
    )
