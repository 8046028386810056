"""Compares a reader, the model, and the reader with the model."""

import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from prostate_demo.evaluation.metrics.froc import HIT_DISTANCE_MM
from prostate_demo.teaching.lesson import Phase, Stage
from prostate_demo.teaching.responses import Mark, RoomRecord

SAME_FINDING_DISTANCE_MM = 2 * HIT_DISTANCE_MM  # two marks that could both hit one point
MAX_GROUPS = 3


@dataclass(frozen=True, slots=True)
class Tally:
    """Counts over one or more readings. A second hit on a cancer is not counted."""

    reading_count: int = 0
    correct_count: int = 0  # readings with no miss and no false alarm
    cancer_count: int = 0
    hit_count: int = 0
    false_alarm_count: int = 0

    @property
    def missed_count(self) -> int:
        return self.cancer_count - self.hit_count

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(
            self.reading_count + other.reading_count,
            self.correct_count + other.correct_count,
            self.cancer_count + other.cancer_count,
            self.hit_count + other.hit_count,
            self.false_alarm_count + other.false_alarm_count,
        )


@dataclass(frozen=True, slots=True)
class Influence:
    """Whether a reader's revision followed the model to a better or a worse answer, or both."""

    helped: bool
    misled: bool


@dataclass(frozen=True, slots=True)
class Comparison:
    """Paired results. The model counts once a case, and readers once a student and case."""

    blind: Tally
    model: Tally
    assisted: Tally
    helped_count: int
    misled_count: int


def tally_marks(marks: Sequence[Mark], cancer_count: int) -> Tally:
    """Score one reading of a case that has `cancer_count` cancers."""
    hit_count, false_alarm_count = len(collect_hits(marks)), len(list_false_alarms(marks))
    is_correct = hit_count == cancer_count and not false_alarm_count
    return Tally(1, int(is_correct), cancer_count, hit_count, false_alarm_count)


def collect_hits(marks: Iterable[Mark]) -> set[int]:
    """Return the numbers of the cancers that any of `marks` hits."""
    return {number for mark in marks for number in mark.lesion_numbers}


def list_false_alarms(marks: Iterable[Mark]) -> list[Mark]:
    return [mark for mark in marks if not mark.lesion_numbers]


def assess_influence(
    blind: Sequence[Mark], assisted: Sequence[Mark], model: Sequence[Mark]
) -> Influence:
    """Attribute a revision to the model only where it moves towards the model's answer.

    The model helped if the reader adopted one of its hits, or withdrew a false alarm that it did
    not raise. It misled if the reader adopted one of its false alarms (an error of commission), or
    withdrew a hit that it missed (an error of omission).
    """
    blind_hits, assisted_hits, model_hits = map(collect_hits, (blind, assisted, model))
    adopted_false_alarm = any(
        _has_neighbor(mark, model) and not _has_neighbor(mark, blind)
        for mark in list_false_alarms(assisted)
    )
    withdrew_false_alarm = any(
        not _has_neighbor(mark, model) and not _has_neighbor(mark, assisted)
        for mark in list_false_alarms(blind)
    )
    return Influence(
        helped=bool((assisted_hits - blind_hits) & model_hits) or withdrew_false_alarm,
        misled=bool(blind_hits - assisted_hits - model_hits) or adopted_false_alarm,
    )


def compare_readers(record: RoomRecord, step_indices: Iterable[int]) -> Comparison:
    """Add up the readings of `step_indices` that have a blind answer and a reference.

    A student who joined late or gave no blind answer is left out, not counted as a miss.
    """
    blind_tally = model_tally = assisted_tally = Tally()
    influences = []
    for step_index in step_indices:
        result = record.model_results.get(step_index)
        blind_answers = record.get_answers(Stage(step_index, Phase.BLIND))
        if result is None or result.cancer_count is None or not blind_answers:
            continue
        assisted_answers = record.get_answers(Stage(step_index, Phase.ASSISTED))
        model_tally += tally_marks(result.marks, result.cancer_count)
        for number, blind in blind_answers.items():
            assisted = assisted_answers[number]
            blind_tally += tally_marks(blind.marks, result.cancer_count)
            assisted_tally += tally_marks(assisted.marks, result.cancer_count)
            influences.append(assess_influence(blind.marks, assisted.marks, result.marks))
    return Comparison(
        blind_tally,
        model_tally,
        assisted_tally,
        helped_count=sum(influence.helped for influence in influences),
        misled_count=sum(influence.misled for influence in influences),
    )


def compare_readers_by_origin(record: RoomRecord) -> dict[bool, Comparison]:
    """Return a comparison for each value of `is_synthetic` that has readings, real scans first."""
    comparisons = {
        is_synthetic: compare_readers(
            record,
            [
                step_index
                for step_index, result in record.model_results.items()
                if result.is_synthetic == is_synthetic
            ],
        )
        for is_synthetic in (False, True)
    }
    return {key: value for key, value in comparisons.items() if value.blind.reading_count}


def group_marks(readings: Iterable[Sequence[Mark]]) -> list[tuple[Mark, int]]:
    """Return a mark in each of the most marked regions, with the number of readings there."""
    remaining = [(index, mark) for index, marks in enumerate(readings) for mark in marks]
    groups: list[tuple[Mark, int]] = []
    while remaining and len(groups) < MAX_GROUPS:
        points = np.array([mark.point_lps for _, mark in remaining])
        is_near = cdist(points, points) <= SAME_FINDING_DISTANCE_MM
        center_index = is_near.sum(axis=1).argmax()
        members = list(itertools.compress(remaining, is_near[center_index]))
        groups.append((remaining[center_index][1], len({index for index, _ in members})))
        remaining = list(itertools.compress(remaining, ~is_near[center_index]))
    return sorted(groups, key=lambda group: -group[1])


def _has_neighbor(mark: Mark, others: Iterable[Mark]) -> bool:
    """Whether one of the false alarms in `others` is the same finding as `mark`."""
    return any(
        math.dist(mark.point_lps, other.point_lps) <= SAME_FINDING_DISTANCE_MM
        for other in list_false_alarms(others)
    )
