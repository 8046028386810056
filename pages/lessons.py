from functools import partial

import streamlit as st

from prostate_demo.teaching.lesson import Lesson, Phase, QuestionStep
from prostate_demo.teaching.lesson_file import LessonError, encode_lesson, parse_lesson
from prostate_demo.teaching.room_store import LIFETIME_HOURS, RoomError
from prostate_demo.teaching.teaching_points import format_count
from prostate_demo.ui import shell
from prostate_demo.ui.fetch_offer import render_fetch_offer
from prostate_demo.ui.lessons import classroom, library, markup
from prostate_demo.ui.lessons.flow import StageLayout, render_stage
from prostate_demo.ui.lessons.participant import Participant, create_action_container
from prostate_demo.ui.state import catalog


def render_lesson(lesson_id: str, lesson: Lesson) -> None:
    room = library.find_solo_room(lesson_id) or library.start_solo_room(lesson_id, lesson)
    layout = StageLayout.create()
    render_stage(Participant.load(room), layout)
    if room.stage.phase == Phase.SUMMARY:
        with layout.action_bar, create_action_container():
            markup.render_text("", "lesson-headline", heading="Did the AI make you better?")
            st.button("Back to the lessons", on_click=st.query_params.clear, type="primary")
    with layout.footer:
        st.button(
            "Start over",
            on_click=library.restart_solo_room,
            args=(lesson_id, lesson),
            type="tertiary",
            icon=":material/replay:",
        )


def render_card(lesson_id: str, lesson: Lesson) -> None:
    question_count = sum(isinstance(step, QuestionStep) for step in lesson.steps)
    facts = [f"{lesson.minutes} minutes"] * bool(lesson.minutes)
    facts += [
        format_count(len(lesson.case_steps), "case"),
        format_count(question_count, "question"),
    ]
    markup.render_text("", "lesson-instruction", heading=lesson.title)
    markup.render_text(" \N{MIDDLE DOT} ".join(facts), "lesson-small")
    markup.render_text(lesson.description or "")
    room = library.find_solo_room(lesson_id)
    with st.container(horizontal=True):
        st.button(
            "Continue" if room and room.position else "Take it alone",
            f"take_{lesson_id}",
            on_click=st.query_params.from_dict,
            args=({"lesson": lesson_id},),
            type="primary",
        )
        is_taught = st.button("Teach it", f"teach_{lesson_id}")
        st.download_button(
            "YAML",
            partial(encode_lesson, lesson),
            f"{lesson_id}.yaml",
            "application/yaml",
            f"download_{lesson_id}",
            on_click="ignore",
            type="tertiary",
            icon=":material/download:",
        )
    if is_taught:
        try:
            classroom.open_classroom(lesson)
        except RoomError as error:
            st.error(shell.escape_markdown(str(error)))
        else:
            shell.switch_page("class")


def load_upload() -> None:
    st.session_state["lesson_error"] = ""
    if file := st.session_state["lesson_file"]:
        try:
            lesson = parse_lesson(file.getvalue(), file.name, catalog.list_entries())
        except LessonError as error:
            st.session_state["lesson_error"] = str(error)
        else:
            library.save_own_lesson("uploaded", lesson)


def render_library() -> None:
    columns = st.columns(2)
    for index, (lesson_id, lesson) in enumerate(lessons.items()):
        if index == 2:
            columns = st.columns(2)
        with columns[index % 2], st.container(border=True, height="stretch"):
            render_card(lesson_id, lesson)
    with st.container():
        render_fetch_offer()
    st.subheader("Your own lesson")
    shell.render_page_link("lesson_builder", "Build a lesson")
    file = st.file_uploader(
        "Or open a lesson file",
        ["yaml", "yml", "txt"],
        key="lesson_file",
        on_change=load_upload,
        max_upload_size=1,
    )
    if file and (error_message := st.session_state.get("lesson_error")):
        st.error(shell.escape_markdown(error_message).replace("\n", "\n\n"))
    st.caption(
        f"Only this browser sees your lessons, and the server keeps them {LIFETIME_HOURS} hours."
    )
    shell.render_suggestion("take the short lesson, and count how often you follow the AI.")


with shell.render_heading("Read alone, then with the AI. Did it make you better?"):
    st.title("Lessons")
markup.render_style()
lessons, linked_id = library.list_lessons(), st.query_params.get("lesson", "")
if linked_id in lessons:
    render_lesson(linked_id, lessons[linked_id])
else:
    if linked_id:
        st.warning(
            shell.escape_markdown(f'There is no lesson "{linked_id[:60]}": choose one here.')
        )
    render_library()
