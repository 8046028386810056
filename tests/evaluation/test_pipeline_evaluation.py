from pathlib import Path

import pytest

from prostate_demo.datasets.layouts import LabeledCase
from prostate_demo.detection.candidates import Thresholds
from prostate_demo.evaluation.experiments.case_evaluation import (
    CaseEvaluation,
    DetectionOutcome,
    ModelOutcome,
)
from prostate_demo.evaluation.experiments.pipeline_evaluation import summarize_collections
from prostate_demo.evaluation.metrics.detection_scores import ScoredCase
from prostate_demo.evaluation.metrics.froc import Reading
from prostate_demo.evaluation.metrics.picai import Matches


def build_outcome(patient, has_high_b, is_detected):
    """A case with one cancer, and a mark on it if `is_detected`."""
    scores = (0.9,) if is_detected else ()
    marks = tuple((score, 0, (0,)) for score in scores)
    reading = Reading(patient=patient, lesions=1, marks=marks, has_high_b=has_high_b)
    scored = ScoredCase(
        reading, Matches(1, scores, (), max(scores, default=0)), Thresholds(score=0.5), {}
    )
    return ModelOutcome(detection=DetectionOutcome(scored))


@pytest.mark.slow
def test_groups_and_pairing_match_hand_count():
    # has_high_b, detected by us, detected by the other model (None: it has no prediction)
    cases = [(True, True, False), (True, True, True), (False, False, False), (False, False, None)]
    evaluations = [
        CaseEvaluation(
            LabeledCase(name, "set", Path()),
            build_outcome(name, has_high_b, ours),
            ModelOutcome() if other is None else build_outcome(name, has_high_b, other),
        )
        for name, (has_high_b, ours, other) in zip("abcd", cases, strict=True)
    ]
    scores = summarize_collections(evaluations)["set"]
    assert {name: g.mean_sensitivity.value for name, g in scores.detection_groups.items()} == {
        "pooled": 0.5,
        "with high-b": 1,
        "without high-b": 0,
    }
    for metric in ("mean_sensitivity", "average_precision"):
        paired = scores.detection_comparison["pooled"].metrics[metric]
        values = (paired.ours.value, paired.other.value, paired.difference.value)
        assert values == pytest.approx((2 / 3, 1 / 3, 1 / 3))
        # We are never worse on any patient, which only a paired interval can show.
        assert (paired.difference.n, paired.difference.low) == (3, 0)
