import csv
import io

import pytest

from prostate_demo.teaching.lesson import CaseStep, Lesson, QuestionStep
from prostate_demo.teaching.reader_study import (
    Influence,
    Tally,
    assess_influence,
    compare_readers_by_origin,
    group_marks,
)
from prostate_demo.teaching.responses import Mark, ModelResult, Response
from prostate_demo.teaching.room_export import encode_room_csv
from prostate_demo.teaching.room_store import RoomStore

HIT = Mark(point_lps=(0, 0, 0), lesion_numbers=(1,), pirads=5)
FALSE_ALARM, SAME_FALSE_ALARM, OTHER_FALSE_ALARM = (Mark(point_lps=(x, 0, 0)) for x in (20, 24, 40))
QUESTION = QuestionStep(question="=1+1", choices=("@two", "three"), answer="@two")


@pytest.mark.parametrize(
    ("blind", "assisted", "model", "helped", "misled"),
    [
        ([], [HIT], [HIT], True, False),
        ([FALSE_ALARM], [], [], True, False),
        ([], [FALSE_ALARM], [SAME_FALSE_ALARM], False, True),
        ([HIT], [], [], False, True),
        ([], [HIT, FALSE_ALARM], [HIT, FALSE_ALARM], True, True),
        # Revisions that do not follow the model, and a mark that was only moved.
        ([], [HIT, OTHER_FALSE_ALARM], [FALSE_ALARM], False, False),
        ([HIT, FALSE_ALARM], [], [HIT, FALSE_ALARM], False, False),
        ([FALSE_ALARM], [SAME_FALSE_ALARM], [SAME_FALSE_ALARM], False, False),
    ],
)
def test_assess_influence(blind, assisted, model, helped, misled):
    assert assess_influence(blind, assisted, model) == Influence(helped, misled)


def test_group_marks_counts_readings_not_marks():
    readings = [[HIT], [FALSE_ALARM, SAME_FALSE_ALARM], [SAME_FALSE_ALARM], []]
    assert group_marks(readings) == [(FALSE_ALARM, 2), (HIT, 1)]


@pytest.fixture
def finished_room():
    """A real and a synthetic case and a question. Student 3 is idle, and student 4 joins late."""
    store = RoomStore(":memory:")
    steps = (CaseStep(case=("real",)), CaseStep(case=("phantom",)), QUESTION)
    room = store.open_room("teacher", Lesson(title="Study", steps=steps))
    normal = Response(is_submitted=True)
    responses_by_position = {
        0: {"a": normal, "b": Response(marks=(HIT, HIT)), "c": Response(confidence="low")},
        1: {"a": Response(marks=(HIT,), is_submitted=True)},
        3: {"a": normal, "d": normal},
        4: {"d": Response(marks=(FALSE_ALARM,), is_submitted=True)},
        6: {"a": Response(choice="@two", is_submitted=True)},
    }
    results_by_position = {
        0: ModelResult(case_id="real", is_synthetic=False, cancer_count=1, marks=(HIT,)),
        3: ModelResult(case_id="phantom", is_synthetic=True, cancer_count=0, marks=(FALSE_ALARM,)),
    }
    for position in range(len(room.lesson.stages) - 1):
        if result := results_by_position.get(position):
            store.save_model_result(room, result)
        for key, response in responses_by_position.get(position, {}).items():
            store.save_response(key, store.join_room(key, room.code), response)
        store.advance_room("teacher", room)
        room = store.find_taught_room("teacher")
    return room, store.load_record(room)


def test_comparison_skips_absent_students_and_separates_origins(finished_room):
    real, synthetic = compare_readers_by_origin(finished_room[1]).values()
    assert (real.blind, real.assisted) == (Tally(2, 1, 2, 1, 0), Tally(2, 2, 2, 2, 0))
    assert (real.model, real.helped_count, real.misled_count) == (Tally(1, 1, 1, 1, 0), 1, 0)
    assert (synthetic.blind, synthetic.assisted) == (Tally(2, 2, 0, 0, 0), Tally(2, 1, 0, 0, 1))
    assert (synthetic.helped_count, synthetic.misled_count) == (0, 1)


def test_export_has_each_student_case_and_phase(finished_room):
    rows = list(csv.DictReader(io.StringIO(encode_room_csv(*finished_room).decode("utf-8-sig"))))
    columns = ("student", "phase", "status", "lesion", "correct", "helped")
    assert [",".join(map(row.get, columns)) for row in rows if row["case"] == "real"] == [
        "model,model,,1,true,",
        "1,blind,submitted,,false,",
        *["2,blind,draft,1,true,"] * 2,
        "3,blind,no_answer,,,",
        "4,blind,absent,,,",
        "1,assisted,submitted,1,true,true",
        *["2,assisted,carried_over,1,true,false"] * 2,
        "3,assisted,no_answer,,,",
        "4,assisted,absent,,,",
    ]
    answer = next(row for row in rows if row["phase"] == "question")
    assert (answer["question"], answer["choice"], answer["correct"]) == ("'=1+1", "'@two", "true")
