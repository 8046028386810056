"""Draws a room's current stage: the one reading flow, used alone and in a class."""

from collections.abc import Sequence
from dataclasses import dataclass

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from prostate_demo.errors import ProstateDemoError
from prostate_demo.teaching.lesson import CaseStep, NoteStep, Phase, QuestionStep
from prostate_demo.ui import shell
from prostate_demo.ui.lessons import case_text, markup, results
from prostate_demo.ui.lessons.participant import Participant, render_action_bar
from prostate_demo.ui.lessons.questions import render_question_step
from prostate_demo.ui.lessons.reading import render_case_step
from prostate_demo.ui.lessons.step_cases import open_step_case
from prostate_demo.ui.lessons.store import get_store

_PHASE_LABELS = {Phase.BLIND: "1 Blind", Phase.ASSISTED: "2 With the AI", Phase.TRUTH: "3 Truth"}
PAGE_TITLES = {name: title for group in shell.PAGES.values() for name, title in group.items()}


@dataclass(frozen=True, slots=True)
class StageLayout:
    """The same containers for every stage, so that the viewer is not remounted."""

    progress: DeltaGenerator
    action_bar: DeltaGenerator
    main: DeltaGenerator
    details: DeltaGenerator
    footer: DeltaGenerator  # under the details, for the page's own controls

    @classmethod
    def create(cls) -> "StageLayout":
        progress, action_bar = st.container(), st.container()
        main, side = st.columns([2.7, 1], gap="medium")
        details = side.container(key="lesson_details")
        return cls(
            progress, action_bar, main.container(key="lesson_main"), details, side.container()
        )


def render_stage(participant: Participant, layout: StageLayout) -> None:
    """Draw the stage. At the summary the action bar is left empty, for the page to fill."""
    step = participant.room.step
    if isinstance(step, CaseStep):
        _render_case(participant, step, layout)
        return
    with layout.progress:
        _render_progress(participant, participant.room.lesson.title if step else "Results")
    if isinstance(step, QuestionStep):
        render_question_step(participant, step, layout.action_bar, layout.main)
    elif isinstance(step, NoteStep):
        with layout.action_bar:
            render_action_bar(participant, "")
        with layout.main:
            markup.render_text(step.title or "", "lesson-headline")
            markup.render_text(step.note, "lesson-slide")
            if step.page:
                shell.render_page_link(step.page, f"Open {PAGE_TITLES[step.page]}")
    else:
        with layout.main:
            results.render_summary(participant)


def _render_case(participant: Participant, step: CaseStep, layout: StageLayout) -> None:
    room = participant.room
    step_indices = list(room.lesson.case_steps)
    title = f"Case {step_indices.index(room.stage.step_index) + 1} of {len(step_indices)}"
    if room.is_private:
        with layout.progress:
            shell.stop_if_blinded(step.case[0])
    try:
        with layout.footer, st.spinner("Analyzing this case"):
            step_case = open_step_case(step)
    except ProstateDemoError as error:  # the lesson must be able to go on
        with layout.progress:
            _render_progress(participant, title)
        with layout.action_bar:
            render_action_bar(participant, "This case can't be shown.")
        layout.main.error(shell.escape_markdown(str(error)))
        return
    if participant.record.model_results.get(room.stage.step_index) != step_case.key.result:
        get_store().save_model_result(room, step_case.key.result)
    with layout.progress:
        _render_progress(participant, title, case_text.list_patient_facts(step_case.case))
    render_case_step(participant, step, step_case, (layout.action_bar, layout.main, layout.details))


def _render_progress(participant: Participant, title: str, facts: Sequence[str] = ()) -> None:
    room = participant.room
    current_phase = _PHASE_LABELS.get(room.stage.phase, "")
    phases = list(_PHASE_LABELS.values()) if current_phase else []
    facts = [*facts, f"Room {room.code}"] if participant.is_teacher else facts
    fraction = (room.position + 1) / len(room.lesson.stages)
    markup.render_progress(title, facts, phases, current_phase, fraction)
