"""The self-contained HTML report of `evaluate`."""

from collections.abc import Mapping, Sequence

from prostate_demo.evaluation.experiments.case_evaluation import CaseEvaluation
from prostate_demo.evaluation.experiments.pipeline_evaluation import (
    CollectionScores,
    DetectionSummary,
)
from prostate_demo.evaluation.report.plots import render_detection_plots
from prostate_demo.evaluation.report.tables import MODEL_NAMES, build_case_table, build_score_tables
from prostate_demo.export.report import NOTICE
from prostate_demo.export.templating import encode_data_url, render_template


def render_evaluation_report(
    scores: Mapping[str, CollectionScores],
    evaluations: Sequence[CaseEvaluation],
    notes: Sequence[str],
    errors: Sequence[str],
) -> str:
    """Return evaluation.html.

    Args:
        scores: By data set.
        notes: What was scored, and which cases were excluded.
        errors: The refused cases, and the missing or misplaced predictions.
    """
    collections = [
        {
            "name": name,
            "tables": build_score_tables(collection),
            "plots": {
                caption: encode_data_url(render_detection_plots(summaries), "image/svg+xml")
                for caption, summaries in _select_plotted_groups(collection).items()
            },
            "cases": build_case_table([e for e in evaluations if e.case.collection == name]),
        }
        for name, collection in scores.items()
    ]
    return render_template(
        "evaluation_report.html", collections=collections, notes=notes, errors=errors, notice=NOTICE
    )


def _select_plotted_groups(scores: CollectionScores) -> dict[str, dict[str, DetectionSummary]]:
    """Return each group's summaries by model: on the paired cases, if there is another model."""
    our_name, other_name = MODEL_NAMES
    groups = {
        group: {our_name: comparison.ours, other_name: comparison.other}
        for group, comparison in scores.detection_comparison.items()
    } or {group: {our_name: summary} for group, summary in scores.detection_groups.items()}
    return {
        f"{group.capitalize()}: {models[our_name].case_count} cases, "
        f"{models[our_name].lesion_count} lesions": models
        for group, models in groups.items()
    }
