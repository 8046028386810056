"""The confidence tables as Markdown, with the sentence that states their result."""

from collections.abc import Mapping

from prostate_demo.evaluation.experiments.confidence_tables import (
    CORRUPTED,
    ConfidenceTables,
    ProbabilityReliability,
    SignalComparison,
)
from prostate_demo.evaluation.reporting import format_table

_KIND_NAMES = {
    "lesions": "every candidate",
    "reported_lesions": "reported candidates",
    "patients": "patients",
}


def format_confidence_tables(tables: ConfidenceTables) -> str:
    sections = []
    if tables.cohort:
        groups = dict(tables.reliability)
        if tables.ensemble:
            groups["all, three seeds of the ablation's network"] = tables.ensemble.reliability
        sections += [
            _format_error_table(groups, tables.cohort.describe()),
            _format_bin_table(tables.reliability["all"]),
        ]
    if check := tables.ensemble:
        point = check.operating_point
        sections.append(
            "**An ensemble under a single network's calibration.** At the default thresholds, the "
            f"mean of three seeds has a sensitivity of {point.sensitivity.to_text(2)} with "
            f"{point.false_positives.to_text(2)} false positives per case (n = "
            f"{point.sensitivity.n}). Its mean sensitivity differs from one seed's by "
            f"{check.mean_sensitivity_gain.to_text(2)}.\n"
        )
    if tables.signals:
        sections += [format_signal_table(tables.signals), f"{describe_signals(tables.signals)}\n"]
    return "\n".join(sections) or "Too few patients to measure confidence on.\n"


def format_signal_table(signals: Mapping[str, SignalComparison]) -> str:
    return format_table(
        "**Does an uncertainty add to the score?** AUROC for telling cancers from other "
        "candidates, and its gain when a cross-validated logistic model also gets the uncertainty. "
        "The score is the mean of three seeds of the ablation's network with our extras, or of "
        "five folds for left-out hospitals.",
        [
            "Scans",
            "Patients",
            "Candidates (cancer)",
            "Score's AUROC",
            "Uncertainty",
            "R with score",
            "Gain",
        ],
        (
            [
                _describe_condition(condition),
                row.score_auroc.n if row.score_auroc else None,
                f"{row.candidate_count} ({row.cancer_candidate_count})",
                row.score_auroc,
                name,
                effect.correlation,
                effect.auroc_gain,
            ]
            for condition, row in signals.items()
            for name, effect in row.signals.items()
        ),
    )


def describe_signals(signals: Mapping[str, SignalComparison]) -> str:
    """State which uncertainty adds to the score: one whose gain has an interval above 0."""
    gains = [
        f"{name} on {_describe_condition(condition)}"
        for condition, row in signals.items()
        for name, effect in row.signals.items()
        if effect.adds_to_score
    ]
    if gains:
        return f"Only these add measurably to the score: {'; '.join(gains)}."
    conditions = ", nor on ".join(map(_describe_condition, signals))
    return f"None of the three uncertainties adds measurably to the score: not on {conditions}."


def _describe_condition(condition: str) -> str:
    return f"{condition} (simulated)" if condition == CORRUPTED else condition


def _format_error_table(groups: Mapping[str, ProbabilityReliability], cohort: str) -> str:
    return format_table(
        f"**Calibration error**, cross-validated by patient, on {cohort}.",
        ["Patients", "Probability of", "n", "Error", "Bins within their interval"],
        (
            [
                label,
                _KIND_NAMES[kind],
                item.calibration_error.n,
                item.calibration_error,
                f"{sum(row.is_consistent for row in item.bins)} of {len(item.bins)}",
            ]
            for label, group in groups.items()
            for kind, item in group
            if item
        ),
    )


def _format_bin_table(group: ProbabilityReliability) -> str:
    return format_table(
        "**Reliability**, with exact binomial intervals.",
        ["Probability of", "Bin", "Count", "Predicted", "Observed"],
        (
            [
                _KIND_NAMES[kind],
                f"{row.low:g} to {row.high:g}",
                row.observed.n,
                row.mean_probability,
                row.observed,
            ]
            for kind, item in group
            if item and kind != "reported_lesions"
            for row in item.bins
        ),
        digits=2,
    )
