"""The first screen's challenge: read a few cases, hide a tumor, and share a link."""

import streamlit as st

from prostate_demo.teaching.lesson import Lesson, Phase
from prostate_demo.teaching.reader_study import compare_readers
from prostate_demo.ui import shell
from prostate_demo.ui.lessons import library, markup
from prostate_demo.ui.lessons.flow import StageLayout, render_stage
from prostate_demo.ui.lessons.hide_tumor import render_hide_tumor
from prostate_demo.ui.lessons.participant import Participant, create_action_container


def render_challenge(lesson: Lesson) -> None:
    """Resume the visitor's reading of `lesson`, or the part after it that the URL names."""
    case_ids = ",".join(step.case[0] for step in lesson.case_steps.values())
    name = f"challenge {case_ids}"
    room = library.find_solo_room(name) or library.start_solo_room(name, lesson)
    participant, layout = Participant.load(room), StageLayout.create()
    comparison = compare_readers(participant.record, lesson.case_steps)
    own_score, model_score = comparison.blind.correct_count, comparison.model.correct_count
    rival_result = _describe_rival(len(lesson.steps))
    is_finished = room.stage.phase == Phase.SUMMARY
    part = st.query_params.get("part") if is_finished else None
    if part == "hide":
        render_hide_tumor(layout)
    elif part == "share":
        _render_link(layout, markup.build_page_url(challenge=case_ids, beat=str(own_score)))
    else:
        render_stage(participant, layout)
        if is_finished:
            _render_verdict(layout, own_score, model_score, rival_result)
        elif rival_result:
            with layout.footer:
                markup.render_text(f"{rival_result} Can you do better?", "lesson-card")
    with layout.footer, st.container(horizontal=True):
        if is_finished and part != "share":
            st.button(
                "Get the link",
                on_click=st.query_params.__setitem__,
                args=("part", "share"),
                type="tertiary",
                icon=":material/link:",
            )
        if st.button("Start over", type="tertiary", icon=":material/replay:"):
            library.start_solo_room(name, lesson)
            st.query_params.pop("part", None)
            st.rerun()
        st.button("Home", on_click=st.query_params.clear, type="tertiary", icon=":material/home:")


def _describe_rival(case_count: int) -> str:
    score = st.query_params.get("beat")
    if score not in [str(count) for count in range(case_count + 1)]:
        return ""
    return f"Your challenger got {score} of {case_count} right without the AI."


def _render_verdict(layout: StageLayout, own_score: int, model_score: int, text: str) -> None:
    if own_score == model_score:
        verdict = "You tied with the AI."
    else:
        verdict = "You beat the AI." if own_score > model_score else "The AI wins this time."
    with layout.action_bar, create_action_container():
        markup.render_text("", "lesson-headline", heading=verdict)
        st.button(
            "Now hide a tumor from the AI",
            type="primary",
            on_click=st.query_params.__setitem__,
            args=("part", "hide"),
        )
    if text:
        with layout.details:
            markup.render_text(text, "lesson-card")


def _render_link(layout: StageLayout, url: str) -> None:
    with layout.action_bar:
        markup.render_text("", "lesson-headline", heading="Challenge someone")
    with layout.main:
        markup.render_text(
            "This link has the same cases, and your score to beat.", "lesson-instruction"
        )
        st.code(url, language=None, wrap_lines=True)
        markup.render_qr_card(url)
    with layout.details:
        markup.render_text("", heading="Where next?")
        shell.render_page_link("lessons", "Take a 15-minute lesson")
        shell.render_page_link("break_the_model", "Break the model in other ways")
        shell.render_page_link("how_it_works", "See how it works")
