from collections.abc import Sequence
from functools import partial

import streamlit as st

from prostate_demo.teaching import lesson as schema
from prostate_demo.teaching.lesson import CaseStep, NoteStep, QuestionStep
from prostate_demo.teaching.lesson_file import LessonError, encode_lesson, validate_lesson
from prostate_demo.teaching.room_store import LIFETIME_HOURS
from prostate_demo.ui import shell
from prostate_demo.ui.lessons import builder, library, markup

DEFAULT_TITLE = "My lesson"


def save_steps(new_steps: Sequence[schema.Step | builder.Fields]) -> None:
    """Store the draft and reset the form. Raises `LessonError` if a step is invalid."""
    fields = (dict(draft) if draft else {}) | {"title": get_title(), "steps": new_steps}
    library.save_own_lesson("built", validate_lesson(fields) if new_steps else None)
    select_step(None)


def get_title() -> str:
    return st.session_state["lesson_title"].strip() or DEFAULT_TITLE


def save_title() -> None:
    if draft:
        library.save_own_lesson("built", draft.model_copy(update={"title": get_title()}))


def select_step(index: int | None) -> None:
    """A new `form_number` gives the form's widgets new keys, and so their initial values."""
    form_number = st.session_state.get("form_number", 0) + 1
    st.session_state.update(edited_index=index, form_number=form_number)


def render_step_row(index: int) -> None:
    before, step, after = steps[:index], steps[index], steps[index + 1 :]
    with st.container(border=True, gap=None):
        markup.render_text(builder.describe_step(step)[:90], heading=f"{index + 1}.")
        actions = {
            "Edit": partial(select_step, index),
            "Move up": partial(save_steps, [*before[:-1], step, *before[-1:], *after]),
            "Delete": partial(save_steps, [*before, *after]),
        }
        with st.container(horizontal=True):
            for label, action in actions.items():
                if before or label != "Move up":
                    st.button(label, f"{label}_{index}", on_click=action, type="tertiary")


def render_outline() -> None:
    st.session_state.setdefault("lesson_title", draft.title if draft else DEFAULT_TITLE)
    st.text_input("Title", None, schema.MAX_TITLE_LENGTH, "lesson_title", on_change=save_title)
    for index in range(len(steps)):
        render_step_row(index)
    if draft:
        with st.container(horizontal=True, vertical_alignment="center"):
            st.download_button(
                "Save as YAML",
                encode_lesson(draft),
                "lesson.yaml",
                "application/yaml",
                on_click="ignore",
                icon=":material/download:",
            )
            shell.render_page_link("lessons", "Take or teach it")
        st.caption(f"The server keeps this draft for {LIFETIME_HOURS} hours: save it as YAML.")
        return
    st.caption("Add a first step, or start from a copy of a lesson.")
    for lesson_id, lesson in library.list_lessons().items():
        if st.button(
            shell.escape_markdown(lesson.title), f"copy_{lesson_id}", icon=":material/content_copy:"
        ):
            library.save_own_lesson("built", lesson)
            del st.session_state["lesson_title"]
            st.rerun()


def render_form() -> None:
    index, key = st.session_state.get("edited_index"), str(st.session_state.get("form_number", 0))
    toolbar, messages = st.container(horizontal=True, vertical_alignment="bottom"), st.container()
    if index is None or index >= len(steps):
        index, step = len(steps), None
        kinds = ("Case", "Question", "Note")
        kind = toolbar.segmented_control(
            "New step", kinds, default="Case", required=True, key="kind"
        )
    else:
        step, kind = steps[index], ""
        toolbar.subheader(f"Step {index + 1}", width="content")
    if isinstance(step, CaseStep) or kind == "Case":
        fields = builder.render_case_form(key, step if isinstance(step, CaseStep) else None)
    elif isinstance(step, QuestionStep) or kind == "Question":
        fields = builder.render_question_form(key, step if isinstance(step, QuestionStep) else None)
    else:
        fields = builder.render_note_form(key, step if isinstance(step, NoteStep) else None)
    with toolbar:
        is_submitted = st.button("Save the step" if step else "Add the step", type="primary")
        if step:
            st.button("Cancel", on_click=select_step, args=(None,))
    if is_submitted:
        try:
            save_steps([*steps[:index], fields, *steps[index + 1 :]])
        except LessonError as error:
            messages.error(shell.escape_markdown(str(error)).replace("\n", "\n\n"))
        else:
            st.rerun()


with shell.render_heading("Add cases, questions and notes, in the order that you teach them."):
    st.title("Build a lesson")
markup.render_style()
draft = library.load_own_lesson("built")
steps = list(draft.steps) if draft else []
outline, form = st.columns([1, 2.2], gap="large")
with outline:
    render_outline()
with form:
    render_form()
shell.render_suggestion("put a case that the model gets wrong after two that it gets right.")
