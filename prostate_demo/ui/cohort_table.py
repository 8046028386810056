"""The Cohort page's table."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import streamlit as st
from streamlit import column_config

from prostate_demo.export.summary import SummaryRow
from prostate_demo.ui.state.triage import TriageRow

ROW_HEIGHT_PX = 30
MAX_VISIBLE_ROWS = 13
_CLICK_KEY = "cohort_click"
_PENDING = SummaryRow(case="", status="done", message="Not analyzed yet")


@dataclass(frozen=True, slots=True)
class _Column:
    get_value: Callable[[TriageRow, SummaryRow], object]
    help: str
    number_format: str = ""  # empty for text


_COLUMNS = {
    "Predicted Dice": _Column(
        lambda _, summary: summary.predicted_dice,
        "The model's estimate of its outline's overlap with the truth, from 0 to 1.",
        "%.2f",
    ),
    "Quality flags": _Column(
        lambda _, summary: (
            "refused" if summary.status == "refused" else ", ".join(summary.quality_flags)
        ),
        "What the input checks found. Notes has a sentence for each.",
    ),
    "Probability": _Column(
        lambda _, summary: summary.cancer_probability,
        "The calibrated probability that the patient has significant cancer.",
        "%.2f",
    ),
    "Disagreement": _Column(
        lambda _, summary: summary.disagreement,
        "The standard deviation of the ensemble members' scores at the top candidate.",
        "%.3f",
    ),
    "Markers": _Column(
        lambda _, summary: summary.reported_lesions, "At the default thresholds.", "%d"
    ),
    "Gland (ml)": _Column(lambda _, summary: summary.gland_volume_ml, "The model's.", "%.0f"),
    "True Dice": _Column(lambda row, _: row.dice, "Against the reference gland.", "%.2f"),
    "Cancer": _Column(
        lambda row, _: {True: "yes", False: "no", None: ""}[row.has_cancer],
        "Whether the reference has a significant cancer.",
    ),
    "Notes": _Column(
        lambda row, summary: (
            "Trained on. " * row.trained_on
            + "Outline trained on. " * (row.segmenter_trained_on and not row.trained_on)
            + "Model-labelled gland. " * (row.gland_is_model_labelled and row.dice is not None)
            + "Edited outline. " * summary.edited
            + summary.message
        ),
        "Warnings, or the reason for a refusal. Double-click a cell to read all of it.",
    ),
}


def build_table(rows: Sequence[TriageRow]) -> dict[str, list[Any]]:
    """Return the cells by column, least trusted case first, without the empty columns."""
    rows = sorted(rows, key=_get_sort_key)
    columns = {
        name: [column.get_value(row, row.summary or _PENDING) for row in rows]
        for name, column in _COLUMNS.items()
    }
    return {"Case": [row.id for row in rows]} | {
        name: cells for name, cells in columns.items() if any(c not in {None, ""} for c in cells)
    }


def render_table(rows: Sequence[TriageRow]) -> str | None:
    """Draw the table, and return the id of the row that was just clicked, unvalidated."""
    configurations: dict[str, Any] = {
        name: column_config.NumberColumn(help=column.help, format=column.number_format)
        if column.number_format
        else column_config.TextColumn(help=column.help)
        for name, column in _COLUMNS.items()
    }
    configurations["Quality flags"]["width"] = 170
    configurations["Notes"]["width"] = "large"
    # The click carries the button's label, so it stays right while rows arrive and move.
    configurations["Case"] = column_config.ButtonColumn(key=_CLICK_KEY, pinned=True, width=150)
    st.dataframe(
        build_table(rows),
        column_config=configurations,
        hide_index=True,
        row_height=ROW_HEIGHT_PX,
        height="content" if len(rows) <= MAX_VISIBLE_ROWS else ROW_HEIGHT_PX * MAX_VISIBLE_ROWS,
        placeholder="",
        key="cohort_table",
    )
    click = st.session_state.get(_CLICK_KEY)
    return str(click["label"]) if click else None


def _get_sort_key(row: TriageRow) -> tuple[bool, bool, bool, float]:
    """Refused cases, then flagged ones, then the rest, each by predicted Dice; pending last."""
    summary = row.summary or _PENDING
    dice = math.inf if summary.predicted_dice is None else summary.predicted_dice
    return (row.summary is None, summary.status != "refused", not summary.quality_flags, dice)
