"""The reader, the model, and the reader with the model, side by side."""

from collections.abc import Callable

import streamlit as st

from prostate_demo.teaching.lesson import Phase, QuestionStep, Stage
from prostate_demo.teaching.reader_study import (
    Comparison,
    Tally,
    compare_readers,
    compare_readers_by_origin,
)
from prostate_demo.teaching.teaching_points import format_count
from prostate_demo.ui.lessons import markup
from prostate_demo.ui.lessons.participant import Participant

_COLORS = ("var(--lesson-reader)", "var(--lesson-model)", "var(--lesson-assisted)")


def render_class_result(participant: Participant) -> None:
    """Draw the class's result on the current case, for the teacher."""
    comparison = compare_readers(participant.record, [participant.room.stage.step_index])
    if not comparison.blind.reading_count:
        return

    def build_bars(count_of: Callable[[Tally], tuple[int, int]]) -> list[markup.Bar]:
        rows = (("Alone", comparison.blind, 0), ("With the AI", comparison.assisted, 2))
        return [
            (label, count / total, f"{count} of {total}", _COLORS[color_index])
            for label, tally, color_index in rows
            for count, total in [count_of(tally)]
        ]

    groups = {
        "Students who were right": build_bars(
            lambda tally: (tally.correct_count, tally.reading_count)
        )
    }
    if comparison.blind.cancer_count:
        groups["Cancers found"] = build_bars(lambda tally: (tally.hit_count, tally.cancer_count))
    markup.render_bars(groups, "lesson-card", "lesson-instruction")
    markup.render_text(
        "",
        "lesson-instruction",
        heading=f"The AI helped {format_count(comparison.helped_count, 'student')} "
        f"and misled {comparison.misled_count or 'none'}.",
    )


def render_summary(participant: Participant) -> None:
    """Draw the whole lesson's results. Real and synthetic cases are never pooled."""
    comparisons = compare_readers_by_origin(participant.record)
    for is_synthetic, comparison in comparisons.items():
        origin = "synthetic or simulated case" if is_synthetic else "real case"
        markup.render_text(
            "", "lesson-instruction", heading=format_count(comparison.model.reading_count, origin)
        )
        _render_comparison(comparison, participant.is_teacher)
    if quiz_result := _describe_quiz(participant):
        markup.render_text(quiz_result, "lesson-instruction", heading="Questions:")
    if not comparisons:
        markup.render_text("There is no blind reading of a case with a reference to score.")
        return
    is_trained_on = any(
        result.is_trained_on for result in participant.record.model_results.values()
    )
    st.caption(
        "A case is right with no miss and no false alarm; a mark within 5 mm of a cancer finds it. "
        "The AI helped or misled where a revision followed its answer. "
        "These few cases were chosen for teaching, so they do not measure anyone's accuracy."
        + " The model was trained on some of them."
        * is_trained_on
    )


def _render_comparison(comparison: Comparison, is_class: bool) -> None:
    reader, unit = ("The class", "readings") if is_class else ("You", "cases")
    columns = (
        (f"{reader} alone", comparison.blind, unit),
        ("The AI alone", comparison.model, "cases"),
        (f"{reader} + AI", comparison.assisted, unit),
    )
    cards = [
        f'<div class="lesson-card" style="--color:{color}"><p><strong>{title}</strong></p>'
        f"<b>{tally.correct_count} of {tally.reading_count}</b>"
        f"<p>{noun} right{f' ({tally.correct_count / tally.reading_count:.0%})' * is_class}</p>"
        f"<p>Cancers found: {tally.hit_count}&nbsp;of&nbsp;{tally.cancer_count}</p>"
        f"<p>False alarms: {tally.false_alarm_count}</p></div>"
        for (title, tally, noun), color in zip(columns, _COLORS, strict=True)
    ]
    st.html(f'<div class="lesson-scores">{"".join(cards)}</div>')
    markup.render_text(
        f"The AI helped in {comparison.helped_count} of {comparison.blind.reading_count} {unit}, "
        f"and misled in {comparison.misled_count}.",
        *("lesson-instruction", "lesson-card", "lesson-point"),
    )


def _describe_quiz(participant: Participant) -> str:
    outcomes = [
        answer.choice == step.answer
        for index, step in enumerate(participant.room.lesson.steps)
        if isinstance(step, QuestionStep) and step.answer
        for answer in participant.record.get_answers(Stage(index, Phase.QUESTION)).values()
    ]
    return f"{sum(outcomes)} of {len(outcomes)} answers were right." if outcomes else ""
