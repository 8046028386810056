"""A class's room, as its teacher and its students see it."""

from typing import Literal

import streamlit as st

from prostate_demo.teaching.lesson import Lesson, Phase
from prostate_demo.teaching.room_export import encode_room_csv
from prostate_demo.teaching.room_store import Room
from prostate_demo.teaching.teaching_points import format_count
from prostate_demo.ui.lessons import markup
from prostate_demo.ui.lessons.flow import StageLayout, render_stage
from prostate_demo.ui.lessons.participant import Participant, create_action_container
from prostate_demo.ui.lessons.store import get_store
from prostate_demo.ui.lessons.warm_up import prepare_in_background
from prostate_demo.ui.state import catalog, session

POLL_SECONDS = 2
_ANSWERING_PHASES = {Phase.BLIND, Phase.ASSISTED, Phase.QUESTION}


def open_classroom(lesson: Lesson) -> Room:
    """Open a room for the visitor to teach. Raises `RoomError` if they already teach one."""
    resolved = lesson.resolve_cases(catalog.list_entries())
    room = get_store().open_room(session.get_visitor_key(), resolved)
    prepare_in_background(resolved)
    return room


def render_teacher_view(room: Room) -> None:
    participant, layout = Participant.load(room, is_teacher=True), StageLayout.create()
    render_stage(participant, layout)
    if room.stage.phase == Phase.SUMMARY:
        with layout.action_bar, create_action_container():
            markup.render_text("", "lesson-headline", heading="Did the AI make the class better?")
            _render_download(room, "summary_download", "primary")
    with layout.footer:
        _render_attendance(participant)
        url = markup.build_page_url(room=room.code)
        markup.render_qr_card(url, room.code)
        with st.popover("Export or close"):
            _render_download(room, "download", "secondary")
            st.markdown("Close the room? This deletes every answer, and can't be undone.")
            st.button(
                "Close and delete",
                on_click=get_store().close_room,
                args=(session.get_visitor_key(), room),
            )
    _poll_room(participant)


def render_student_view(room: Room) -> None:
    participant, layout = Participant.load(room), StageLayout.create()
    render_stage(participant, layout)
    if room.stage.phase == Phase.SUMMARY:
        with layout.action_bar:
            markup.render_text("", "lesson-headline", heading="Did the AI make you better?")
    with layout.footer, st.container(horizontal=True, vertical_alignment="center"):
        st.caption(f"You are student {participant.student_number} in room {room.code}.")
        if st.button("Leave", type="tertiary"):
            get_store().leave_room(session.get_visitor_key())
            st.query_params.clear()
            st.rerun()
    _poll_room(participant)


def _render_attendance(participant: Participant) -> None:
    room, record = participant.room, participant.record
    student_count = len(record.joined_positions)
    if room.stage.phase not in _ANSWERING_PHASES:
        joined = f"{format_count(student_count, 'student').capitalize()} joined."
        markup.render_text("", "lesson-instruction", heading=joined)
        return
    sent_count = sum(answer.is_submitted for answer in record.get_answers(room.stage).values())
    markup.render_text(
        "", "lesson-instruction", heading=f"{sent_count} of {student_count} answered."
    )
    st.session_state["shows_responses"] = room.shows_responses
    st.toggle(
        "Show answers as they arrive",
        key="shows_responses",
        on_change=lambda: get_store().set_shows_responses(
            session.get_visitor_key(), room, st.session_state["shows_responses"]
        ),
    )


def _render_download(room: Room, key: str, button_type: Literal["primary", "secondary"]) -> None:
    st.download_button(
        "Download the answers",
        lambda: encode_room_csv(room, get_store().load_record(room)),
        f"room-{room.code}.csv",
        "text/csv",
        key,
        on_click="ignore",
        type=button_type,
        icon=":material/download:",
    )


@st.fragment(run_every=POLL_SECONDS)
def _poll_room(participant: Participant) -> None:
    """Rerun the page only if what it shows has changed. For a student this is one query."""
    store, visitor_key = get_store(), session.get_visitor_key()
    if participant.is_teacher:
        room = store.find_taught_room(visitor_key)
        if room != participant.room or store.load_record(participant.room) != participant.record:
            st.rerun()
        return
    # By code, or two tabs on different rooms would keep rerunning to take the student back.
    room = store.find_class_room(participant.room.code)
    if not room or room.position != participant.room.position:
        st.rerun()
