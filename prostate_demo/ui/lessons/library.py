"""The lessons that a visitor can take or teach: the bundled ones, one uploaded and one built."""

from typing import Literal

from prostate_demo.teaching.lesson import MAX_TITLE_LENGTH, CaseStep, Lesson
from prostate_demo.teaching.lesson_file import load_bundled_lessons
from prostate_demo.teaching.room_store import Room
from prostate_demo.ui.lessons.store import get_store
from prostate_demo.ui.lessons.warm_up import prepare_in_background
from prostate_demo.ui.state import catalog, session

type OwnLessonId = Literal["uploaded", "built"]


def list_lessons() -> dict[str, Lesson]:
    """Return the lessons by the id that goes in the URL, the visitor's own last."""
    own_ids: tuple[OwnLessonId, ...] = ("uploaded", "built")
    own: dict[str, Lesson] = {
        own_id: lesson for own_id in own_ids if (lesson := load_own_lesson(own_id))
    }
    return {**load_bundled_lessons(), **own}


def list_single_case_lessons() -> dict[str, Lesson]:
    return {
        f"case {case_id}": Lesson(
            title=entry.label[:MAX_TITLE_LENGTH], steps=(CaseStep(case=(case_id,)),)
        )
        for case_id, entry in catalog.list_entries().items()
    }


def load_own_lesson(lesson_id: OwnLessonId) -> Lesson | None:
    room = find_solo_room(f"saved {lesson_id}")
    return room.lesson if room else None


def save_own_lesson(lesson_id: OwnLessonId, lesson: Lesson | None) -> None:
    """Keep `lesson` for this browser as long as a room lasts, or delete it if it is None."""
    store, visitor_key = get_store(), session.get_visitor_key()
    for name in (lesson_id, f"saved {lesson_id}"):  # a reading of the old version is obsolete
        if room := find_solo_room(name):
            store.close_room(visitor_key, room)
    if lesson:
        store.open_private_room(visitor_key, f"saved {lesson_id}", lesson)


def find_solo_room(name: str) -> Room | None:
    return get_store().find_private_room(session.get_visitor_key(), name)


def start_solo_room(name: str, lesson: Lesson) -> Room:
    """Start `lesson` from its first step, discarding the visitor's earlier reading of `name`."""
    resolved = lesson.resolve_cases(catalog.list_entries())
    prepare_in_background(resolved)
    return get_store().open_private_room(session.get_visitor_key(), name, resolved)


def restart_solo_room(lesson_id: str, lesson: Lesson) -> None:
    """`start_solo_room` as a widget callback, which returns nothing."""
    start_solo_room(lesson_id, lesson)
