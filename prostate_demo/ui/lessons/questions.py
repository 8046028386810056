"""A multiple-choice question and its answer."""

from collections import Counter

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from prostate_demo.teaching.lesson import Phase, QuestionStep, Stage
from prostate_demo.ui import colors, shell
from prostate_demo.ui.lessons import markup
from prostate_demo.ui.lessons.participant import Participant, render_action_bar


def render_question_step(
    participant: Participant, step: QuestionStep, action_bar: DeltaGenerator, main: DeltaGenerator
) -> None:
    """Draw the question in `main`. A student's choice is saved as soon as it is made."""
    step_index, phase = participant.room.stage
    answers = participant.record.get_answers(Stage(step_index, Phase.QUESTION))
    own_answer = answers.get(participant.student_number or 0)
    own_choice = own_answer.choice if own_answer else None
    is_revealed = phase == Phase.ANSWER
    with main:
        markup.render_text(step.question, "lesson-headline")
        if participant.is_teacher:
            is_shown = is_revealed or participant.room.shows_responses
            counts = Counter(answer.choice for answer in answers.values() if is_shown)
            _render_counts(step, counts, is_revealed)
        elif is_revealed:
            for choice in step.choices:
                markup.render_text(
                    "(your choice)" * (choice == own_choice),
                    *("lesson-card", "lesson-instruction"),
                    "lesson-correct" * (choice == step.answer),
                    heading=_format_choice(step, choice),
                )
        else:
            own_choice = _render_choice_input(participant, step, own_choice)
        if is_revealed and step.explanation:
            markup.render_text(step.explanation, "lesson-slide", "lesson-card", "lesson-point")
    if not is_revealed:
        instruction = "Your choice is saved. You can change it." if own_choice else "Choose one."
    elif step.answer is None:
        instruction = "This question has no right answer."
    elif own_choice is None:
        instruction = "The right answer has a check mark."
    else:
        instruction = "You were right." if own_choice == step.answer else "Your answer was wrong."
    with action_bar:
        render_action_bar(participant, instruction)


def _render_choice_input(
    participant: Participant, step: QuestionStep, saved_choice: str | None
) -> str | None:
    choice = st.radio(
        "Your answer",
        step.choices,
        index=step.choices.index(saved_choice) if saved_choice else None,
        format_func=shell.escape_markdown,
        key=f"choice_{participant.scope}",
        label_visibility="collapsed",
        width="stretch",
    )
    if choice is not None:
        update = {"choice": choice, "is_submitted": True}
        participant.save_response(participant.get_response().model_copy(update=update))
    return choice


def _render_counts(step: QuestionStep, counts: Counter[str | None], is_revealed: bool) -> None:
    bars = [
        (
            _format_choice(step, choice) if is_revealed else choice,
            counts[choice] / max(counts.total(), 1),
            str(counts[choice]) if counts else "",
            colors.GREEN if is_revealed and choice == step.answer else colors.GRAY,
        )
        for choice in step.choices
    ]
    markup.render_bars({"": bars}, "lesson-slide", "lesson-choices")


def _format_choice(step: QuestionStep, choice: str) -> str:
    return f"\N{CHECK MARK} {choice}" if choice == step.answer else choice
