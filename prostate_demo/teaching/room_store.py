"""Rooms in SQLite. They hold no names: a visitor is the hash of a random key in their browser.

A lesson that one visitor reads alone is a private room, whose teacher is its only student.
"""

import hashlib
import secrets
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from prostate_demo.errors import ProstateDemoError
from prostate_demo.teaching.lesson import CaseStep, Lesson, Phase, Stage, Step
from prostate_demo.teaching.responses import ModelResult, Response, RoomRecord

MAX_ROOMS, MAX_PRIVATE_ROOMS, MAX_STUDENTS = 500, 5000, 300
LIFETIME_HOURS = 12
CODE_LETTERS, CODE_LENGTH = "BCDFGHJKMNPQRSTVWXZ", 5  # no vowels, so that no code is a word
_SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
PRAGMA foreign_keys = ON;
CREATE TABLE IF NOT EXISTS rooms (
    code TEXT PRIMARY KEY, teacher TEXT NOT NULL, is_private INTEGER NOT NULL,
    expires_at REAL NOT NULL, position INTEGER NOT NULL DEFAULT 0,
    shows_responses INTEGER NOT NULL DEFAULT 0, lesson TEXT NOT NULL);
CREATE INDEX IF NOT EXISTS rooms_by_teacher ON rooms (teacher);
CREATE INDEX IF NOT EXISTS rooms_by_expiry ON rooms (expires_at);
CREATE TABLE IF NOT EXISTS students (
    code TEXT REFERENCES rooms ON DELETE CASCADE, number INTEGER, visitor TEXT NOT NULL,
    joined_position INTEGER NOT NULL, is_present INTEGER NOT NULL DEFAULT 1,
    PRIMARY KEY (code, number), UNIQUE (visitor, code));
CREATE TABLE IF NOT EXISTS responses (
    code TEXT REFERENCES rooms ON DELETE CASCADE, number INTEGER, position INTEGER,
    response TEXT NOT NULL, PRIMARY KEY (code, number, position));
CREATE TABLE IF NOT EXISTS model_results (
    code TEXT REFERENCES rooms ON DELETE CASCADE, step_index INTEGER, result TEXT NOT NULL,
    PRIMARY KEY (code, step_index));
"""


class RoomError(ProstateDemoError):
    """A room can't be opened or joined."""


@dataclass(frozen=True, slots=True)
class Room:
    """A snapshot of a room's state."""

    code: str
    lesson: Lesson
    position: int  # the index of the current stage
    shows_responses: bool  # whether the teacher's screen shows responses as they arrive
    is_private: bool
    expires_at: float  # Unix time

    @property
    def stage(self) -> Stage:
        return self.lesson.stages[self.position]

    @property
    def step(self) -> Step | None:
        """None at the summary."""
        step_index, phase = self.stage
        return None if phase == Phase.SUMMARY else self.lesson.steps[step_index]

    @property
    def blinded_case_id(self) -> str | None:
        """The case that is being read and whose reference is not revealed yet."""
        is_blinded = self.stage.phase in {Phase.BLIND, Phase.ASSISTED}
        return self.step.case[0] if is_blinded and isinstance(self.step, CaseStep) else None


class RoomStore:
    """Thread-safe. Each method takes the visitor's key, and does only what that visitor may do."""

    def __init__(self, path: Path | str, clock: Callable[[], float] = time.time) -> None:
        self._clock = clock
        self._lock = threading.RLock()
        self._connection = sqlite3.connect(path, check_same_thread=False)
        self._connection.executescript(_SCHEMA)
        with self._begin_transaction() as database:
            self._delete_expired_rooms(database)

    def open_room(self, teacher_key: str, lesson: Lesson) -> Room:
        """Open a room for a class.

        Raises:
            RoomError: The teacher has an open room, or the server has `MAX_ROOMS`.
        """
        with self._begin_transaction() as database:
            self._delete_expired_rooms(database)
            if room := self.find_taught_room(teacher_key):
                raise RoomError(
                    f"You are teaching room {room.code}, and the limit is one room: "
                    "close it on the Class page first."
                )
            codes = {
                row[0] for row in database.execute("SELECT code FROM rooms WHERE NOT is_private")
            }
            if len(codes) >= MAX_ROOMS:
                raise RoomError(f"This server has its limit of {MAX_ROOMS} rooms: try again later.")
            code = ""
            while not code or code in codes:
                code = "".join(secrets.choice(CODE_LETTERS) for _ in range(CODE_LENGTH))
            return self._insert_room(database, code, teacher_key, lesson, is_private=False)

    def open_private_room(self, visitor_key: str, name: str, lesson: Lesson) -> Room:
        """Start a lesson alone, replacing this visitor's private room of the same `name`."""
        with self._begin_transaction() as database:
            self._delete_expired_rooms(database)
            owner = f"{name}/{visitor_key}"
            database.execute(
                "DELETE FROM rooms WHERE teacher = ? OR code IN (SELECT code FROM rooms "
                "WHERE is_private ORDER BY expires_at DESC LIMIT -1 OFFSET ?)",
                (_hash_key(owner), MAX_PRIVATE_ROOMS - 1),
            )
            room = self._insert_room(database, secrets.token_hex(8), owner, lesson, is_private=True)
            database.execute(
                "INSERT INTO students VALUES (?, 1, ?, 0, 1)", (room.code, _hash_key(visitor_key))
            )
            return room

    def find_private_room(self, visitor_key: str, name: str) -> Room | None:
        return self._find_room("is_private AND teacher = ?", _hash_key(f"{name}/{visitor_key}"))

    def find_taught_room(self, teacher_key: str) -> Room | None:
        return self._find_room("NOT is_private AND teacher = ?", _hash_key(teacher_key))

    def find_class_room(self, code: str) -> Room | None:
        return self._find_room("NOT is_private AND code = ?", code)

    def find_joined_room(self, visitor_key: str) -> Room | None:
        return self._find_room(
            "NOT is_private AND code IN "
            "(SELECT code FROM students WHERE visitor = ? AND is_present)",
            _hash_key(visitor_key),
        )

    def join_room(self, visitor_key: str, code: str) -> Room:
        """Join a room and leave any other. A student who returns keeps their number.

        Raises:
            RoomError: No open room has `code`, or it has `MAX_STUDENTS`.
        """
        code, visitor = normalize_code(code), _hash_key(visitor_key)
        with self._begin_transaction() as database:
            if not (room := self.find_class_room(code)):
                raise RoomError(
                    f'No open room has the code "{code[:12]}": check it with your teacher. '
                    f"A code has {CODE_LENGTH} letters, and a room lasts {LIFETIME_HOURS} hours."
                )
            if not self.get_student_number(visitor_key, room):
                query = "SELECT count(*) FROM students WHERE code = ?"
                (student_count,) = database.execute(query, (code,)).fetchone()
                if student_count >= MAX_STUDENTS:
                    raise RoomError(
                        f"Room {code} is full, with {MAX_STUDENTS} students: share a screen."
                    )
                database.execute(
                    "INSERT INTO students VALUES (?, ?, ?, ?, 1)",
                    (code, student_count + 1, visitor, room.position),
                )
            query = "UPDATE students SET is_present = (code = ?) WHERE visitor = ?"
            database.execute(query, (code, visitor))
            return room

    def leave_room(self, visitor_key: str) -> None:
        """The student's number and responses stay in the room."""
        self._execute_statement(
            "UPDATE students SET is_present = 0 WHERE visitor = ?", _hash_key(visitor_key)
        )

    def get_student_number(self, visitor_key: str, room: Room) -> int | None:
        query = "SELECT number FROM students WHERE visitor = ? AND code = ?"
        rows = self._execute_statement(query, _hash_key(visitor_key), room.code)
        return int(rows[0][0]) if rows else None

    def save_response(self, visitor_key: str, room: Room, response: Response) -> None:
        """Store a student's response, unless the room has advanced since the snapshot `room`."""
        self._execute_statement(
            "INSERT OR REPLACE INTO responses SELECT code, number, position, ? "
            "FROM rooms JOIN students USING (code) WHERE code = ? AND position = ? AND visitor = ?",
            *(response.model_dump_json(), room.code, room.position, _hash_key(visitor_key)),
        )

    def save_model_result(self, room: Room, result: ModelResult) -> None:
        """Store the model's answer for the current step."""
        self._execute_statement(
            "INSERT INTO model_results SELECT code, ?, ? FROM rooms WHERE code = ? "
            "ON CONFLICT DO UPDATE SET result = excluded.result WHERE result != excluded.result",
            *(room.stage.step_index, result.model_dump_json(), room.code),
        )

    def advance_room(self, teacher_key: str, room: Room) -> None:
        """Go to the stage after that of the snapshot `room`, so a repeated call is a no-op."""
        position = min(room.position + 1, len(room.lesson.stages) - 1)
        self._modify_room(
            teacher_key, room, "UPDATE rooms SET position = max(position, ?)", position
        )

    def set_shows_responses(self, teacher_key: str, room: Room, is_shown: bool) -> None:
        self._modify_room(teacher_key, room, "UPDATE rooms SET shows_responses = ?", is_shown)

    def close_room(self, teacher_key: str, room: Room) -> None:
        """Delete the room and its responses."""
        self._modify_room(teacher_key, room, "DELETE FROM rooms")

    def load_record(self, room: Room, student_number: int | None = None) -> RoomRecord:
        """Return every student's responses, or one student's."""
        stages, parameters = room.lesson.stages, (room.code, student_number)
        condition = "WHERE code = ? AND number = coalesce(?, number) ORDER BY number"
        with self._lock:
            students = self._execute_statement(
                f"SELECT number, joined_position FROM students {condition}", *parameters
            )
            responses = self._execute_statement(
                f"SELECT number, position, response FROM responses {condition}", *parameters
            )
            results = self._execute_statement(
                "SELECT step_index, result FROM model_results WHERE code = ?", room.code
            )
        return RoomRecord(
            dict(students),
            {(number, stages[index]): _parse_response(text) for number, index, text in responses},
            {step_index: ModelResult.model_validate_json(text) for step_index, text in results},
        )

    @contextmanager
    def _begin_transaction(self) -> Iterator[sqlite3.Connection]:
        with self._lock, self._connection:
            yield self._connection

    def _execute_statement(self, statement: str, *parameters: object) -> list[Any]:
        """Run one statement, and commit it unless it is part of an open transaction."""
        with self._lock:
            is_nested = self._connection.in_transaction
            rows = self._connection.execute(statement, parameters).fetchall()
            if not is_nested:
                self._connection.commit()
            return rows

    def _modify_room(self, key: str, room: Room, statement: str, *parameters: object) -> None:
        """Run `statement` if `key` is that of the class's teacher or the private room's student."""
        self._execute_statement(
            f"{statement} WHERE code = ? AND (teacher = ? OR (is_private AND EXISTS "
            "(SELECT 1 FROM students WHERE visitor = ? AND students.code = rooms.code)))",
            *(*parameters, room.code, _hash_key(key), _hash_key(key)),
        )

    def _find_room(self, condition: str, parameter: str) -> Room | None:
        rows = self._execute_statement(
            "SELECT code, lesson, position, shows_responses, is_private, expires_at FROM rooms "
            f"WHERE {condition} AND expires_at > ?",
            *(parameter, self._clock()),
        )
        if not rows:
            return None
        code, lesson, position, shows_responses, is_private, expires_at = rows[0]
        return Room(
            code,
            _parse_lesson(lesson),
            position,
            bool(shows_responses),
            bool(is_private),
            expires_at,
        )

    def _insert_room(
        self, database: sqlite3.Connection, code: str, owner: str, lesson: Lesson, is_private: bool
    ) -> Room:
        expires_at = self._clock() + LIFETIME_HOURS * 3600
        database.execute(
            "INSERT INTO rooms (code, teacher, is_private, expires_at, lesson) "
            "VALUES (?, ?, ?, ?, ?)",
            (code, _hash_key(owner), is_private, expires_at, lesson.model_dump_json()),
        )
        return Room(code, lesson, 0, False, is_private, expires_at)

    def _delete_expired_rooms(self, database: sqlite3.Connection) -> None:
        database.execute("DELETE FROM rooms WHERE expires_at <= ?", (self._clock(),))


def normalize_code(code: str) -> str:
    return "".join(code.split()).upper()


def _hash_key(key: str) -> str:
    return hashlib.sha256(key.encode(errors="replace")).hexdigest()


# Polling reads the same rows every second or two.
_parse_lesson = lru_cache(maxsize=64)(Lesson.model_validate_json)
_parse_response = lru_cache(maxsize=4096)(Response.model_validate_json)
