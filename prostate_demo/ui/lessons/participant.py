"""One visitor's view of a room, and the bar with the instruction and the main button."""

from dataclasses import dataclass

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from prostate_demo.teaching.lesson import Phase, Stage
from prostate_demo.teaching.responses import Mark, Response, RoomRecord
from prostate_demo.teaching.room_store import Room
from prostate_demo.ui.lessons import markup
from prostate_demo.ui.lessons.store import get_store
from prostate_demo.ui.state import session

# By the phase that the button leads to.
_ADVANCE_LABELS = {
    Phase.BLIND: "Next case",
    Phase.ASSISTED: "Show the AI's answer",
    Phase.TRUTH: "Reveal the truth",
    Phase.QUESTION: "Next question",
    Phase.ANSWER: "Show the answers",
    Phase.NOTE: "Next",
    Phase.SUMMARY: "See the results",
}


@dataclass(frozen=True, slots=True)
class Participant:
    room: Room
    student_number: int | None  # None for the teacher of a class
    record: RoomRecord  # the whole class's for the teacher, and a student's own otherwise

    @classmethod
    def load(cls, room: Room, *, is_teacher: bool = False) -> "Participant":
        store = get_store()
        number = None if is_teacher else store.get_student_number(session.get_visitor_key(), room)
        return cls(room, number, store.load_record(room, number))

    @property
    def is_teacher(self) -> bool:
        return self.student_number is None

    @property
    def scope(self) -> str:
        """A prefix for widget keys that differs for each room and stage."""
        return f"{self.room.code}_{self.room.position}"

    def get_response(self) -> Response:
        """Return this student's response in the current stage, or the one that it starts from."""
        number, stage = self.student_number or 0, self.room.stage
        stored = self.record.responses.get((number, stage))
        return stored or self.record.get_answer(number, stage) or Response()

    def get_marks(self, phase: Phase) -> tuple[Mark, ...] | None:
        """Return this student's marks in a phase of the current case; None without an answer."""
        stage = Stage(self.room.stage.step_index, phase)
        answer = self.record.get_answer(self.student_number or 0, stage)
        return answer.marks if answer else None

    def list_class_marks(self) -> list[tuple[Mark, ...]]:
        """Return each student's latest marks, if this is the teacher and they are not hidden."""
        step_index, phase = self.room.stage
        if not self.is_teacher or not (phase == Phase.TRUTH or self.room.shows_responses):
            return []
        stage = Stage(step_index, Phase.BLIND if phase == Phase.BLIND else Phase.ASSISTED)
        return [answer.marks for answer in self.record.get_answers(stage).values()]

    def save_response(self, response: Response) -> None:
        if response != self.get_response():
            get_store().save_response(session.get_visitor_key(), self.room, response)


def create_action_container() -> DeltaGenerator:
    return st.container(horizontal=True, vertical_alignment="center", key="lesson_action")


def render_action_bar(
    participant: Participant,
    instruction: str,
    *,
    heading: str = "",
    response: Response | None = None,
    submit_label: str = "",
) -> None:
    """Draw the instruction and the main button, which submits `response`, advances, or both.

    The button is handled here and not in a callback, since a callback would advance the room
    before a mark that arrives in the same rerun is saved.
    """
    room = participant.room
    can_advance = participant.is_teacher or room.is_private
    with create_action_container():
        markup.render_text(instruction, "lesson-instruction", heading=heading)
        if not response and not can_advance:
            st.caption("Waiting for your teacher.", width="content")
            return
        is_sent = bool(response and response.is_submitted and not can_advance)
        label = "Sent" if is_sent else submit_label if response else _get_advance_label(room)
        icon = ":material/check:" if is_sent else None
        key = f"main_{participant.scope}"
        if not st.button(label, key, type="primary", icon=icon, disabled=is_sent):
            return
    if response:
        participant.save_response(response.model_copy(update={"is_submitted": True}))
    if can_advance:
        get_store().advance_room(session.get_visitor_key(), room)
    st.rerun()


def _get_advance_label(room: Room) -> str:
    step_index, phase = room.lesson.stages[room.position + 1]
    is_first_case = phase == Phase.BLIND and step_index == min(room.lesson.case_steps)
    return "First case" if is_first_case else _ADVANCE_LABELS[phase]
