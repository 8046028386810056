import pytest

from prostate_demo.teaching import room_store
from prostate_demo.teaching.lesson import CaseStep, Lesson, Phase, Stage
from prostate_demo.teaching.responses import Mark, Response
from prostate_demo.teaching.room_store import LIFETIME_HOURS, RoomError, RoomStore

LESSON = Lesson(title="Two cases", steps=(CaseStep(case=("a",)), CaseStep(case=("b",))))
RESPONSE = Response(marks=(Mark(point_lps=(1, 2, 3), pirads=4),))


@pytest.fixture
def store():
    return RoomStore(":memory:")


def test_room_code_gives_no_teacher_control(store):
    room = store.open_room("teacher", LESSON)
    store.join_room("student", f" {room.code.lower()} ")
    for key in ("student", room.code, ""):
        store.advance_room(key, room)
        store.set_shows_responses(key, room, True)
        store.close_room(key, room)
        assert store.find_taught_room(key) is None
    assert store.find_taught_room("teacher") == room


def test_repeated_advance_and_late_response_are_ignored(store):
    room = store.open_room("teacher", LESSON)
    store.join_room("student", room.code)
    store.save_response("student", room, RESPONSE)
    store.save_response("stranger", room, RESPONSE)
    store.advance_room("teacher", room)
    store.advance_room("teacher", room)
    store.save_response("student", room, Response())
    assert store.find_joined_room("student").stage == Stage(0, Phase.ASSISTED)
    assert store.load_record(room).responses == {(1, Stage(0, Phase.BLIND)): RESPONSE}


def test_case_is_blinded_until_its_truth_phase(store):
    room, blinded_ids = store.open_room("teacher", LESSON), []
    for _ in LESSON.stages:
        blinded_ids.append(room.blinded_case_id)
        store.advance_room("teacher", room)
        room = store.find_taught_room("teacher")
    assert blinded_ids == ["a", "a", None, "b", "b", None, None]


def test_student_numbers_are_stable(store):
    room, other_room = store.open_room("teacher", LESSON), store.open_room("colleague", LESSON)
    store.join_room("first", room.code)
    store.join_room("second", room.code)
    store.leave_room("first")
    assert store.find_joined_room("first") is None
    store.join_room("second", other_room.code)
    assert store.find_joined_room("second") == other_room
    keys = ("third", "second", "first")
    numbers = [store.get_student_number(key, store.join_room(key, room.code)) for key in keys]
    assert numbers == [3, 2, 1]


def test_room_survives_restart_and_then_expires(tmp_path):
    path = tmp_path / "rooms.sqlite3"
    store = RoomStore(path, lambda: 0)
    room = store.open_room("teacher", LESSON)
    store.save_response("student", store.join_room("student", room.code), RESPONSE)
    restarted = RoomStore(path, lambda: LIFETIME_HOURS * 3600 - 1)
    assert restarted.find_taught_room("teacher") == restarted.find_joined_room("student") == room
    assert list(restarted.load_record(room).responses.values()) == [RESPONSE]
    expired = RoomStore(path, lambda: LIFETIME_HOURS * 3600)
    assert expired.load_record(room).responses == {}
    with pytest.raises(RoomError, match="No open room"):
        expired.join_room("student", room.code)


def test_private_room_is_its_readers_alone(store):
    room = store.open_private_room("reader", "challenge", LESSON)
    with pytest.raises(RoomError):
        store.join_room("other", room.code)
    store.advance_room("other", store.open_private_room("other", "challenge", LESSON))
    store.leave_room("reader")
    store.advance_room("reader", room)
    assert store.find_private_room("reader", "challenge").position == 1
    assert store.find_joined_room("other") is store.find_taught_room("other") is None
    store.open_private_room("reader", "challenge", LESSON)
    assert store.find_private_room("reader", "challenge").position == 0


def test_limits_are_enforced(store, monkeypatch):
    for name in ("MAX_ROOMS", "MAX_STUDENTS", "MAX_PRIVATE_ROOMS"):
        monkeypatch.setattr(room_store, name, 1)
    code = store.open_room("teacher", LESSON).code
    store.join_room("first", code)
    with pytest.raises(RoomError, match="full"):
        store.join_room("second", code)
    with pytest.raises(RoomError, match=f"teaching room {code}"):
        store.open_room("teacher", LESSON)
    with pytest.raises(RoomError, match="limit of 1 rooms"):
        store.open_room("colleague", LESSON)
    for key in ("first", "second"):
        store.open_private_room(key, "challenge", LESSON)
    assert store.find_private_room("first", "challenge") is None
    assert store.find_joined_room("first").code == code
