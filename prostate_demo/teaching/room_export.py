"""A room's responses as one CSV. docs/teaching.md documents the columns."""

from collections.abc import Iterator, Sequence

from prostate_demo.io.tables import Cell, encode_csv
from prostate_demo.teaching.lesson import Phase, QuestionStep, Stage
from prostate_demo.teaching.reader_study import assess_influence, tally_marks
from prostate_demo.teaching.responses import Mark, ModelResult, RoomRecord
from prostate_demo.teaching.room_store import Room

COLUMNS = (
    *("step", "case", "synthetic", "student", "phase", "status", "confidence"),
    *("mark", "x_mm", "y_mm", "z_mm", "pirads", "score", "probability", "hit", "lesion"),
    *("cancers", "found", "false_alarms", "helped", "misled", "quality_flags"),
    *("question", "choice", "correct"),
)

type _Row = dict[str, Cell]


def encode_room_csv(room: Room, record: RoomRecord) -> bytes:
    """Return one row a mark, and one for each answer without marks, for the finished stages.

    The current stage is left out, since its responses can still change.
    """
    rows: list[_Row] = []
    for position, stage in enumerate(room.lesson.stages[: room.position]):
        step = room.lesson.steps[stage.step_index]
        result = record.model_results.get(stage.step_index)
        if isinstance(step, QuestionStep) and stage.phase == Phase.QUESTION:
            rows += _build_question_rows(record, stage, position, step)
        elif result and stage.phase in {Phase.BLIND, Phase.ASSISTED}:
            rows += _build_reading_rows(record, stage, position, result)
    return encode_csv(COLUMNS, ([row.get(column) for column in COLUMNS] for row in rows))


def _build_student_rows(record: RoomRecord, stage: Stage, position: int) -> dict[int, _Row]:
    rows: dict[int, _Row] = {}
    for number, joined_position in record.joined_positions.items():
        if (answer := record.get_answer(number, stage)) is None:
            status = "absent" if joined_position > position else "no_answer"
        elif (number, stage) not in record.responses:
            status = "carried_over"
        else:
            status = "submitted" if answer.is_submitted else "draft"
        rows[number] = {
            "step": stage.step_index + 1,
            "student": number,
            "phase": stage.phase.value,
            "status": status,
        }
    return rows


def _build_question_rows(
    record: RoomRecord, stage: Stage, position: int, step: QuestionStep
) -> Iterator[_Row]:
    for number, row in _build_student_rows(record, stage, position).items():
        choice = answer.choice if (answer := record.get_answer(number, stage)) else None
        is_correct = choice == step.answer if choice and step.answer else None
        yield row | {"question": step.question, "choice": choice, "correct": is_correct}


def _build_reading_rows(
    record: RoomRecord, stage: Stage, position: int, result: ModelResult
) -> Iterator[_Row]:
    case_cells: _Row = {"case": result.case_id, "synthetic": result.is_synthetic}
    if stage.phase == Phase.BLIND:
        model_cells: _Row = {
            "step": stage.step_index + 1,
            "student": "model",
            "phase": "model",
            "quality_flags": " ".join(result.quality_flags),
        }
        yield from _build_mark_rows(case_cells | model_cells, result.marks, result.cancer_count)
    for number, student_cells in _build_student_rows(record, stage, position).items():
        row = case_cells | student_cells
        if (answer := record.get_answer(number, stage)) is None:
            yield row
            continue
        row["confidence"] = answer.confidence
        blind = record.get_answer(number, Stage(stage.step_index, Phase.BLIND))
        if stage.phase == Phase.ASSISTED and blind and result.cancer_count is not None:
            influence = assess_influence(blind.marks, answer.marks, result.marks)
            row |= {"helped": influence.helped, "misled": influence.misled}
        yield from _build_mark_rows(row, answer.marks, result.cancer_count)


def _build_mark_rows(row: _Row, marks: Sequence[Mark], cancer_count: int | None) -> Iterator[_Row]:
    if cancer_count is not None:
        tally = tally_marks(marks, cancer_count)
        row = row | {
            "cancers": cancer_count,
            "found": tally.hit_count,
            "false_alarms": tally.false_alarm_count,
            "correct": bool(tally.correct_count),
        }
    if not marks:
        yield row
    for number, mark in enumerate(marks, start=1):
        x_mm, y_mm, z_mm = (round(coordinate, 1) for coordinate in mark.point_lps)
        yield row | {
            "mark": number,
            "x_mm": x_mm,
            "y_mm": y_mm,
            "z_mm": z_mm,
            "pirads": mark.pirads,
            "score": mark.score,
            "probability": mark.probability,
            "hit": None if cancer_count is None else bool(mark.lesion_numbers),
            "lesion": " ".join(map(str, mark.lesion_numbers)),
        }
