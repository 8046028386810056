"""Aggregates the evaluations of single cases, one data set at a time."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from prostate_demo.evaluation.experiments.case_evaluation import (
    CaseEvaluation,
    DetectionOutcome,
    ModelOutcome,
    PartMetrics,
)
from prostate_demo.evaluation.metrics import picai
from prostate_demo.evaluation.metrics.detection_scores import (
    DetectionScorer,
    DetectionScores,
    pool_patients,
)
from prostate_demo.evaluation.metrics.froc import Froc
from prostate_demo.evaluation.metrics.gland_scores import GlandScores, summarize_gland_scores
from prostate_demo.evaluation.metrics.intervals import Estimate, bootstrap_difference, estimate_mean
from prostate_demo.evaluation.metrics.overlap import METRICS, PARTS
from prostate_demo.evaluation.metrics.reliability import Reliability
from prostate_demo.io.tables import Cell, encode_csv
from prostate_demo.settings import Settings

POOLED = "pooled"
CURVE_RATES = tuple(step / 10 for step in range(31))  # false positives per case

_GLAND_COLUMNS = [f"{part}_{metric}" for part in PARTS for metric in METRICS]
_DETECTION_COLUMNS = ["lesions_found", "false_positives"]
CASE_COLUMNS = [
    *("case", "collection", *_GLAND_COLUMNS, "peripheral_dice", "transition_dice"),
    *("lesions", *_DETECTION_COLUMNS, "refused", "has_high_b", "quality_flags"),
]
PREDICTION_COLUMNS = [
    *(f"other_{column}" for column in (*_GLAND_COLUMNS, *_DETECTION_COLUMNS)),
    "prediction_errors",
]


class DetectionSummary(Settings):
    """One model on one group of cases.

    Attributes:
        mean_sensitivity: Over `froc.SUMMARY_RATES`. None without a lesion.
        froc_curve: The sensitivity at each of `CURVE_RATES`. Empty without a lesion.
    """

    case_count: int
    lesion_count: int
    scores: DetectionScores
    mean_sensitivity: Estimate | None
    froc_curve: list[Estimate]
    lesion_reliability: Reliability | None
    patient_reliability: Reliability | None


class PairedEstimate(Settings):
    """`difference` is ours minus the other model's, resampling the same patients in both."""

    ours: Estimate | None
    other: Estimate | None
    difference: Estimate | None


class DetectionComparison(Settings):
    """Both models on the cases for which the other has a usable lesion map."""

    ours: DetectionSummary
    other: DetectionSummary
    metrics: dict[str, PairedEstimate]


class CollectionScores(Settings):
    """The groups are `POOLED` and, in a mixed collection, "with high-b" and "without high-b".

    Attributes:
        gland_is_model_labelled: Whether any reference gland is.
        detection: Of the pooled group.
        gland_comparison: By metric, for the whole gland.
    """

    gland_is_model_labelled: bool
    gland: GlandScores
    zones: dict[str, Estimate]
    lesions: int
    detection: DetectionScores | None
    detection_groups: dict[str, DetectionSummary]
    gland_comparison: dict[str, PairedEstimate]
    detection_comparison: dict[str, DetectionComparison]


def summarize_collections(evaluations: Sequence[CaseEvaluation]) -> dict[str, CollectionScores]:
    """Return the scores of each data set. Data sets are never pooled with each other."""
    return {
        name: _summarize_collection([e for e in evaluations if e.case.collection == name])
        for name in sorted({evaluation.case.collection for evaluation in evaluations})
    }


def build_case_row(evaluation: CaseEvaluation) -> dict[str, Cell]:
    """Return the cells that the case has, by the names in the two lists of columns."""
    row = _build_model_cells(evaluation.ours)
    row |= {f"other_{name}": cell for name, cell in _build_model_cells(evaluation.other).items()}
    return row | {
        "case": evaluation.case.name,
        "collection": evaluation.case.collection,
        "refused": evaluation.refusal,
        "quality_flags": " ".join(evaluation.quality_flags),
        "prediction_errors": " ".join(evaluation.prediction_errors),
    }


def encode_evaluation_csv(evaluations: Sequence[CaseEvaluation], with_predictions: bool) -> bytes:
    """Return evaluation.csv."""
    columns = CASE_COLUMNS + PREDICTION_COLUMNS if with_predictions else CASE_COLUMNS
    return encode_csv(
        columns, ([*map(row.get, columns)] for row in map(build_case_row, evaluations))
    )


def _build_model_cells(outcome: ModelOutcome) -> dict[str, Cell]:
    cells: dict[str, Cell] = {f"{zone}_dice": dice for zone, dice in (outcome.zones or {}).items()}
    for part, metrics in (outcome.gland or {}).items():
        cells |= {f"{part}_{metric}": getattr(metrics, metric) for metric in METRICS}
    if outcome.detection:
        reading, thresholds = outcome.detection.scored.reading, outcome.detection.scored.thresholds
        cells["lesions_found"], cells["false_positives"] = reading.count_detections(thresholds)
        cells |= {"lesions": reading.lesions, "has_high_b": reading.has_high_b}
    return cells


def _summarize_collection(evaluations: Sequence[CaseEvaluation]) -> CollectionScores:
    zones = [e.ours.zones for e in evaluations if e.ours.zones]
    outcomes = [e.ours.detection for e in evaluations if e.ours.detection]
    groups = {name: _summarize_detection(group) for name, group in _split_groups(outcomes)}
    paired = [e for e in evaluations if e.other.detection]
    ours = _split_groups([e.ours.detection for e in paired if e.ours.detection])
    other = dict(_split_groups([e.other.detection for e in paired if e.other.detection]))
    return CollectionScores(
        gland_is_model_labelled=any(
            e.case.gland_is_model_labelled for e in evaluations if e.ours.gland
        ),
        gland=summarize_gland_scores(glands)
        if (glands := [e.ours.gland for e in evaluations if e.ours.gland])
        else {},
        zones={
            zone: estimate_mean([case[zone] for case in zones]) for zone in next(iter(zones), {})
        },
        lesions=sum(outcome.scored.reading.lesions for outcome in outcomes),
        detection=groups[POOLED].scores if groups else None,
        detection_groups=groups,
        gland_comparison=_compare_glands(
            [(e.ours.gland, e.other.gland) for e in evaluations if e.ours.gland and e.other.gland]
        ),
        detection_comparison={
            name: _compare_detections(group, other[name]) for name, group in ours
        },
    )


def _split_groups(
    outcomes: list[DetectionOutcome],
) -> Iterator[tuple[str, list[DetectionOutcome]]]:
    if outcomes:
        yield POOLED, outcomes
    for name, has_high_b in (("with high-b", True), ("without high-b", False)):
        group = [outcome for outcome in outcomes if outcome.scored.reading.has_high_b == has_high_b]
        if 0 < len(group) < len(outcomes):
            yield name, group


def _summarize_detection(outcomes: Sequence[DetectionOutcome]) -> DetectionSummary:
    scorer = DetectionScorer([outcome.scored for outcome in outcomes])
    froc = Froc.from_readings(scorer.readings)
    lesion_count = int(froc.lesions.sum())
    patients: defaultdict[str, list[DetectionOutcome]] = defaultdict(list)
    for outcome in outcomes:
        patients[outcome.scored.reading.patient].append(outcome)
    return DetectionSummary(
        case_count=len(outcomes),
        lesion_count=lesion_count,
        scores=scorer.compute_scores(),
        mean_sensitivity=froc.compute_mean_sensitivity() if lesion_count else None,
        froc_curve=froc.compute_sensitivities(CURVE_RATES) if lesion_count else [],
        lesion_reliability=Reliability.from_predictions(
            [
                [p for scan in scans for p in scan.lesion_probabilities]
                for scans in patients.values()
            ]
        ),
        patient_reliability=Reliability.from_predictions(
            [
                [p for scan in scans for p in scan.patient_probabilities]
                for scans in patients.values()
            ]
        ),
    )


def _compare_glands(pairs: Sequence[tuple[PartMetrics, PartMetrics]]) -> dict[str, PairedEstimate]:
    """A distance is undefined for an empty mask, so such a case counts only towards Dice."""
    comparison = {}
    for metric in METRICS:
        values = [[getattr(parts["whole"], metric) for parts in pair] for pair in pairs]
        if defined := [pair for pair in values if None not in pair]:
            comparison[metric] = PairedEstimate(
                ours=estimate_mean([ours for ours, _ in defined]),
                other=estimate_mean([other for _, other in defined]),
                difference=estimate_mean([ours - other for ours, other in defined]),
            )
    return comparison


def _compare_detections(
    our_outcomes: Sequence[DetectionOutcome], other_outcomes: Sequence[DetectionOutcome]
) -> DetectionComparison:
    ours, other = map(_summarize_detection, (our_outcomes, other_outcomes))
    our_scorer, other_scorer = (
        DetectionScorer([outcome.scored for outcome in outcomes])
        for outcomes in (our_outcomes, other_outcomes)
    )
    our_froc, other_froc = (Froc.from_readings(s.readings) for s in (our_scorer, other_scorer))
    metrics = {
        "mean_sensitivity": PairedEstimate(
            ours=ours.mean_sensitivity,
            other=other.mean_sensitivity,
            difference=our_froc.compute_paired_difference(other_froc)
            if ours.lesion_count
            else None,
        )
    }
    for name, statistic in (
        ("auroc", picai.compute_patient_auroc),
        ("average_precision", picai.compute_average_precision),
    ):
        metrics[name] = PairedEstimate(
            ours=getattr(ours.scores, name),
            other=getattr(other.scores, name),
            difference=bootstrap_difference(
                our_scorer.group_by_patient(),
                other_scorer.group_by_patient(),
                pool_patients(statistic),
            ),
        )
    return DetectionComparison(ours=ours, other=other, metrics=metrics)
