"""The tables of `evaluate`, which the terminal and the HTML report share."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from prostate_demo.evaluation.experiments.case_evaluation import CaseEvaluation
from prostate_demo.evaluation.experiments.pipeline_evaluation import (
    POOLED,
    CollectionScores,
    DetectionSummary,
    PairedEstimate,
    build_case_row,
)
from prostate_demo.evaluation.metrics.froc import SUMMARY_RATES
from prostate_demo.evaluation.metrics.intervals import Estimate
from prostate_demo.evaluation.metrics.overlap import METRICS, PARTS
from prostate_demo.evaluation.reporting import METRIC_NAMES, RATE_NAMES, format_table
from prostate_demo.io.tables import Cell

MIN_LESION_COUNT = 10
MODEL_NAMES = ("This app", "Other model")
_SCORE_NAMES = {
    "mean_sensitivity": "Mean sensitivity",
    "auroc": "Patient AUROC",
    "average_precision": "Average precision",
}
_MEAN_SENSITIVITY_NOTE = (
    f"Mean sensitivity is over {', '.join(f'{rate:g}' for rate in SUMMARY_RATES)} "
    "false positives per case."
)


@dataclass(frozen=True, slots=True)
class Table:
    """A table whose cells are formatted text."""

    title: str
    note: str
    heading: Sequence[str]
    rows: Sequence[Sequence[str]]

    def to_markdown(self) -> str:
        """Return the title, the note and the table."""
        return format_table(f"**{self.title}.** {self.note}".strip(), self.heading, self.rows)


def build_case_table(evaluations: Sequence[CaseEvaluation]) -> Table:
    """Return one row for each case, without the columns that are empty for all."""
    headings = {
        "case": "Case",
        **dict(zip((f"whole_{metric}" for metric in METRICS), METRIC_NAMES, strict=True)),
        "lesions": "Lesions",
        "lesions_found": "Found",
        "false_positives": "False positives",
        "quality_flags": "Flags",
        "other_whole_dice": "Other: Dice",
        "other_lesions_found": "Other: found",
        "other_false_positives": "Other: false positives",
    }
    rows = [*map(build_case_row, evaluations)]
    columns = [name for name in headings if any(row.get(name) not in {None, ""} for row in rows)]
    cells = [[_format_cell(row.get(name), name) for name in columns] for row in rows]
    return Table("Cases", "", [headings[name] for name in columns], cells)


def build_score_tables(scores: CollectionScores) -> list[Table]:
    """Return a data set's tables: ours on every case, then the paired comparison."""
    return [
        *_build_gland_tables(scores),
        *_build_detection_tables(scores),
        *_build_paired_tables(scores),
    ]


def _build_gland_tables(scores: CollectionScores) -> Iterator[Table]:
    labels = " References are wholly or partly model-labelled." * scores.gland_is_model_labelled
    if scores.gland:
        rows = [
            [part, *(_format_cell(scores.gland[part].get(metric), metric) for metric in METRICS)]
            for part in PARTS
        ]
        note = f"n = {scores.gland['whole']['dice'].n}.{labels}"
        yield Table("Gland", note, ["", *METRIC_NAMES], rows)
    if scores.zones:
        rows = [[zone, _format_cell(dice, "dice")] for zone, dice in scores.zones.items()]
        yield Table("Zones", f"n = {scores.zones['peripheral'].n}.{labels}", ["", "Dice"], rows)


def _build_detection_tables(scores: CollectionScores) -> Iterator[Table]:
    if not (groups := scores.detection_groups):
        return
    if scores.lesions:
        rows = [
            [name, *map(_format_cell, group.scores.sensitivity)]
            for name, group in groups.items()
            if group.lesion_count
        ]
        note = f"n = {groups[POOLED].case_count}, with {scores.lesions} lesions."
        yield Table("Sensitivity by false positives per case", note, ["", *RATE_NAMES], rows)
    rows = []
    for name, group in groups.items():
        estimates = (group.mean_sensitivity, group.scores.auroc, group.scores.average_precision)
        values = (group.case_count, group.lesion_count, *estimates)
        rows.append([name, *map(_format_cell, (*values, group.scores.markers_without_cancer))])
    heading = ["", "Cases", "Lesions", *_SCORE_NAMES.values(), "Marks on a case without cancer"]
    note = _MEAN_SENSITIVITY_NOTE + _describe_small_groups(groups.values())
    yield Table("Detection", note, heading, rows)


def _build_paired_tables(scores: CollectionScores) -> Iterator[Table]:
    heading = ["n", *MODEL_NAMES, "This app minus other"]
    note = "On the cases that both have. A difference whose interval contains 0 may be chance."

    def format_cells(paired: PairedEstimate, metric: str) -> list[str]:
        values = (paired.ours and paired.ours.n, paired.ours, paired.other, paired.difference)
        return [_format_cell(value, metric) for value in values]

    if scores.gland_comparison:
        names = dict(zip(METRICS, METRIC_NAMES, strict=True))
        rows = [
            [names[metric], *format_cells(paired, metric)]
            for metric, paired in scores.gland_comparison.items()
        ]
        yield Table("Gland, paired", note, ["", *heading], rows)
    rows = [
        [group, _SCORE_NAMES[metric], *format_cells(paired, metric)]
        for group, comparison in scores.detection_comparison.items()
        for metric, paired in comparison.metrics.items()
        if paired.difference
    ]
    if rows:
        note += _describe_small_groups(c.ours for c in scores.detection_comparison.values())
        yield Table("Detection, paired", note, ["", "", *heading], rows)


def _describe_small_groups(groups: Iterable[DetectionSummary]) -> str:
    if all(group.lesion_count >= MIN_LESION_COUNT for group in groups):
        return ""
    return f" With fewer than {MIN_LESION_COUNT} lesions, these bootstrap intervals are too narrow."


def _format_cell(value: Cell | Estimate, metric: str = "") -> str:
    digits = 3 if metric.endswith("dice") else 2
    if isinstance(value, Estimate):
        return value.to_text(digits)
    if isinstance(value, float):
        return f"{value:.{digits}f}"
    return "" if value is None else str(value)
