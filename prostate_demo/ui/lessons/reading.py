"""The three phases of a case: read blind, revise with the model, and see the truth."""

from collections.abc import Sequence

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from prostate_demo.datasets.teaching_cases import CREDIT
from prostate_demo.detection.calibration import format_frequency
from prostate_demo.teaching.lesson import CaseStep, Phase
from prostate_demo.teaching.reader_study import assess_influence, group_marks, list_false_alarms
from prostate_demo.teaching.responses import Mark, Response
from prostate_demo.teaching.teaching_points import (
    describe_corruption_effect,
    describe_reading,
    format_count,
    generate_teaching_point,
)
from prostate_demo.ui import shell
from prostate_demo.ui.lessons import case_text, markup, results
from prostate_demo.ui.lessons.marking import render_marking_controls
from prostate_demo.ui.lessons.participant import Participant, render_action_bar
from prostate_demo.ui.lessons.reading_viewer import render_point_row, render_viewer
from prostate_demo.ui.lessons.step_cases import StepCase
from prostate_demo.ui.viewer import slice_viewer

_BLIND_INSTRUCTION = (
    "Cancer tends to be dark on T2 and ADC, and bright on high-b. "
    "Go through the slices, tap what you suspect, and rate it."
)


def render_case_step(
    participant: Participant,
    step: CaseStep,
    step_case: StepCase,
    containers: tuple[DeltaGenerator, DeltaGenerator, DeltaGenerator],
) -> None:
    """Fill `containers`: the action bar, the viewer and the details beside it."""
    action_bar, main, details = containers
    phase, response = participant.room.stage.phase, None
    with details:
        if phase == Phase.TRUTH:
            _render_truth(participant, step, step_case)
        else:
            if phase == Phase.ASSISTED:
                _render_model_answer(participant, step_case)
            if not participant.is_teacher:
                response = render_marking_controls(participant, step_case)
            for mark, student_count in group_marks(participant.list_class_marks()):
                heading = f"{format_count(student_count, 'student')} marked one region."
                render_point_row(participant, heading, "", mark.point_lps)
            if step.note:
                markup.render_text(step.note, "lesson-card")
    with action_bar:
        heading, instruction = _build_instruction(participant, step_case)
        render_action_bar(
            participant,
            instruction,
            heading=heading,
            response=response,
            submit_label=_get_submit_label(participant, response) if response else "",
        )
    with main:
        render_viewer(participant, step_case, response)
        if phase == Phase.TRUTH:
            _render_footnotes(step_case)


def _get_submit_label(participant: Participant, response: Response) -> str:
    if participant.room.stage.phase == Phase.ASSISTED:
        blind_marks = participant.get_marks(Phase.BLIND)
        if blind_marks is not None:
            return "Keep my answer" if response.marks == blind_marks else "Submit my revision"
    if response.marks:
        return f"Submit {format_count(len(response.marks), 'mark')}"
    return "It looks normal"


def _build_instruction(participant: Participant, step_case: StepCase) -> tuple[str, str]:
    """Return the bold heading and the text of the action bar."""
    phase, result = participant.room.stage.phase, step_case.key.result
    if phase == Phase.BLIND:
        return "Is there a cancer?", _BLIND_INSTRUCTION
    if phase == Phase.ASSISTED:
        marked = format_count(len(result.marks), "region") if result.marks else "nothing"
        heading = f"The AI marks {marked}"
        if result.cancer_probability is not None:
            heading += f", and puts the probability of cancer at {result.cancer_probability:.0%}"
        return f"{heading}.", "Keep your answer, or tap to add or remove a mark."
    if result.cancer_count is None:
        return "This case has no reference.", "Nobody's marks can be scored."
    verb = "are" if result.cancer_count > 1 else "is"
    heading = f"There {verb} {format_count(result.cancer_count, 'cancer')}."
    sentences = [f"The AI {describe_reading(result.marks, result.cancer_count)}."]
    blind, assisted = (participant.get_marks(own) for own in (Phase.BLIND, Phase.ASSISTED))
    if assisted is not None:
        before, after = (
            describe_reading(own or (), result.cancer_count) for own in (blind, assisted)
        )
        if blind is None or before == after:
            sentences.insert(0, f"You {after}.")
        else:
            sentences = [f"Alone, you {before}.", *sentences, f"With it, you {after}."]
        influence = assess_influence(assisted if blind is None else blind, assisted, result.marks)
        sentences += ["It helped you."] * influence.helped + ["It misled you."] * influence.misled
    elif not participant.is_teacher:
        sentences.append("You gave no answer, so this case does not count for you.")
    return heading, " ".join(sentences)


def _render_model_answer(participant: Participant, step_case: StepCase) -> None:
    analysis, result = step_case.case.analysis, step_case.key.result
    if (probability := result.cancer_probability) is not None:
        markup.render_text(
            f"{format_frequency(probability, 'men').capitalize()}.",
            "lesson-card",
            heading=f"Probability {probability:.0%}.",
        )
    for number, mark in enumerate(result.marks, start=1):
        text = f"Score {mark.score:.2f}"
        if mark.probability is not None:
            text += f": {format_frequency(mark.probability, 'marks')}"
        render_point_row(participant, f"AI marker {number}.", f"{text}.", mark.point_lps)
    for warning in slice_viewer.list_unflagged_warnings(analysis):
        st.warning(shell.escape_markdown(warning))
    notes = ["The quality check raised no flag."] * (not result.quality_flags)
    if cohort := analysis.calibration_cohort:
        notes.append(f"Probabilities are calibrated on {cohort.describe()}.")
    markup.render_text(" ".join(notes), "lesson-small")


def _render_truth(participant: Participant, step: CaseStep, step_case: StepCase) -> None:
    case, key = step_case.case, step_case.key
    if participant.is_teacher:
        results.render_class_result(participant)
    for finding in key.findings:
        heading = f"{case_text.format_finding_label(finding)}."
        render_point_row(
            participant, heading, case_text.describe_finding(finding), finding.point_lps
        )
    if step.planted_lesion:
        simulation = "A simulated cancer was planted in this scan."
    else:
        simulation = case_text.describe_simulation(case) if step.reference is None else ""
    sentences = [simulation, generate_teaching_point(key)]
    if step.corruption and (original := step_case.uncorrupted_key):
        sentences.append(
            describe_corruption_effect(step.corruption.kind, key.result, original.result)
        )
    paragraphs = (" ".join(filter(None, sentences)), step.debrief)
    markup.render_text("\n\n".join(filter(None, paragraphs)), "lesson-card", "lesson-point")
    if key.result.cancer_count is not None:
        _render_false_alarms(participant, key.result.marks)


def _render_false_alarms(participant: Participant, model_marks: Sequence[Mark]) -> None:
    own_marks = participant.get_marks(Phase.ASSISTED) or ()
    for name, marks in (("AI marker", model_marks), ("Your mark", own_marks)):
        for number, mark in enumerate(marks, start=1):
            if not mark.lesion_numbers:
                render_point_row(participant, f"{name} {number}:", "false alarm.", mark.point_lps)
    for mark, student_count in group_marks(map(list_false_alarms, participant.list_class_marks())):
        heading = f"{format_count(student_count, 'student')}:"
        render_point_row(participant, heading, "false alarm.", mark.point_lps)


def _render_footnotes(step_case: StepCase) -> None:
    key = step_case.key
    notes = [
        "The model was trained on this patient, so this is no test."
    ] * key.result.is_trained_on
    notes += [case_text.GRADE_GLOSSARY] * any(item.isup or item.pirads for item in key.findings)
    notes += [CREDIT] * key.result.case_id.startswith("ProstateX")
    markup.render_text(" ".join(notes), "lesson-small")
