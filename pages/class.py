import streamlit as st

from prostate_demo.teaching.room_store import LIFETIME_HOURS, Room, RoomError, normalize_code
from prostate_demo.ui import shell
from prostate_demo.ui.lessons import classroom, library, markup
from prostate_demo.ui.lessons.store import get_store
from prostate_demo.ui.state import session


def render_lobby(linked_code: str = "", error_message: str = "") -> None:
    if (last_code := st.session_state.get("room_code")) and not store.find_class_room(last_code):
        st.info(f"Room {last_code} has closed. Thank you for taking part.")
    students, teachers = st.columns(2, gap="large")
    with students, st.form("join"):
        st.subheader("Students")
        code = st.text_input("Room code", value=linked_code[:12], max_chars=12)
        if st.form_submit_button("Join", type="primary") and code.strip():
            st.query_params.from_dict({"room": normalize_code(code)})
            st.rerun()
        if error_message:
            st.error(shell.escape_markdown(error_message))
    with teachers, st.container(border=True):
        st.subheader("Teacher")
        lessons = library.list_lessons() | library.list_single_case_lessons()
        lesson_id = st.selectbox(
            "Lesson or case for the class",
            lessons,
            format_func=lambda key: lessons[key].title,
        )
        if st.button("Open a room"):
            classroom.open_classroom(lessons[lesson_id])
            st.query_params.clear()
            st.rerun()
        shell.render_page_link("lessons", "Preview, upload or build a lesson")
    st.caption(f"No names and no accounts. A room expires after {LIFETIME_HOURS} hours.")
    shell.render_suggestion("open a room here, and open its link in a second tab.")


def render_student_view(room: Room) -> None:
    st.session_state["room_code"] = room.code
    classroom.render_student_view(room)


with shell.render_heading("Does the AI make the class better, or only more alike?"):
    st.title("Class")
markup.render_style()
store, visitor_key = get_store(), session.get_visitor_key()

# The URL's code only ever makes a student. The teacher is known by the key in their browser.
if linked_code := normalize_code(st.query_params.get("room", "")):
    try:
        joined_room = store.join_room(visitor_key, linked_code)
    except RoomError as error:
        if st.session_state.get("room_code") == linked_code:
            render_lobby()
        else:
            render_lobby(linked_code, str(error))
    else:
        render_student_view(joined_room)
elif room := store.find_taught_room(visitor_key):
    classroom.render_teacher_view(room)
elif room := store.find_joined_room(visitor_key):
    render_student_view(room)
else:
    render_lobby()
