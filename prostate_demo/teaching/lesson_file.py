"""Reads and writes lessons as YAML. Each error is reported with its line number."""

import difflib
from collections.abc import Collection, Mapping
from functools import cache
from pathlib import Path

import yaml
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from prostate_demo.errors import ProstateDemoError
from prostate_demo.teaching import lesson as schema
from prostate_demo.teaching.cases import SYNTHETIC_CASES
from prostate_demo.teaching.lesson import Lesson

MAX_FILE_BYTES, MAX_NODE_COUNT, MAX_DEPTH = 200_000, 10_000, 8
MAX_REPORTED_ERRORS = 5
BUNDLED_DIRECTORY = Path(__file__).with_name("lessons")
_MODELS = (
    *(Lesson, schema.CaseStep, schema.QuestionStep, schema.NoteStep),
    *(schema.Corruption, schema.PlantedLesion, schema.ReferencePoint),
)
_TYPE_MESSAGES = {
    "string_type": "must be text: put it in quotes if it contains a colon",
    "tuple_type": "must be a list, as in [a, b]",
    "model_type": "must be a mapping of keys to values",
    "float_parsing": "must be a number with a decimal point, as in 0.5",
    "int_parsing": "must be an integer",
    "string_too_short": "must not be empty",
    "too_short": "must have at least {min_length} items",
    "too_long": "must have at most {max_length} items",
}

type _KeyPath = tuple[str | int, ...]


class LessonError(ProstateDemoError):
    """A lesson file is invalid. The message has one line for each error."""

    @classmethod
    def from_lines(cls, filename: str, errors: Collection[tuple[int, str]]) -> "LessonError":
        reported = sorted(set(errors))[:MAX_REPORTED_ERRORS]
        return cls("\n".join(f"{filename}, line {line}: {message}" for line, message in reported))


def parse_lesson(content: bytes, filename: str, available_ids: Collection[str]) -> Lesson:
    """Parse and validate a lesson file.

    Args:
        content: UTF-8, or UTF-16 with a byte order mark.
        filename: Used in error messages only.
        available_ids: The cases that this server has. Each case step must name one of them.

    Raises:
        LessonError: The file is too large, is not YAML, or does not match the schema.
    """
    if len(content) > MAX_FILE_BYTES:
        raise LessonError(
            f"{filename} has {len(content):,} bytes, above the limit of {MAX_FILE_BYTES:,}: "
            "check that it is a lesson's YAML file."
        )
    line_numbers: dict[_KeyPath, int] = {}
    document = _convert_node(_compose_document(content, filename), (), line_numbers, filename)
    try:
        lesson = Lesson.model_validate(document)
    except ValidationError as error:
        errors = [_describe_error(details, line_numbers) for details in _list_root_causes(error)]
        raise LessonError.from_lines(filename, errors) from error
    if errors := [
        (
            line_numbers["steps", index, "case"],
            _describe_missing_case(step, available_ids),
        )
        for index, step in lesson.case_steps.items()
        if not step.find_case_id(available_ids)
    ]:
        raise LessonError.from_lines(filename, errors)
    return lesson


def validate_lesson(document: Mapping[str, object]) -> Lesson:
    """Validate a lesson that has no file. Raises `LessonError`, with one line for each error."""
    try:
        return Lesson.model_validate(document)
    except ValidationError as error:
        messages = [_describe_error(details, {(): 1})[1] for details in _list_root_causes(error)]
        raise LessonError("\n".join(messages)) from error


def _describe_missing_case(step: schema.CaseStep, available_ids: Collection[str]) -> str:
    return (
        f"this server has no case {' or '.join(step.case)}."
        f"{_suggest_name(step.case[0], available_ids)} "
        "Fetch the real cases, or start the app with --cases."
    )


def encode_lesson(lesson: Lesson) -> bytes:
    """Return YAML that `parse_lesson` reads back as the same lesson."""
    document = lesson.model_dump(mode="json", exclude_none=True)
    return yaml.safe_dump(
        document, sort_keys=False, allow_unicode=True, default_flow_style=None, encoding="utf-8"
    )


@cache
def load_bundled_lessons() -> Mapping[str, Lesson]:
    """Return the shipped lessons by file stem, shortest first."""
    lessons = {
        path.stem: parse_lesson(path.read_bytes(), path.name, SYNTHETIC_CASES)
        for path in BUNDLED_DIRECTORY.glob("*.yaml")
    }
    return dict(sorted(lessons.items(), key=lambda item: item[1].minutes or 0))


def _compose_document(content: bytes, filename: str) -> yaml.Node:
    try:
        root: yaml.Node | None = yaml.compose(content, yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        # A scanner error, such as an unclosed quote, is detected after the line that causes it.
        is_scanner_error = isinstance(error, yaml.scanner.ScannerError)
        mark = (is_scanner_error and error.context_mark) or error.problem_mark
        context = error.context_mark
        start = f" ({error.context} from line {context.line + 1})" if context else ""
        line_number = mark.line + 1 if mark else 1
        message = (
            f"invalid YAML: {error.problem}{start}. "
            "Indent with spaces, close every bracket, and quote text that contains a colon."
        )
    except yaml.reader.ReaderError as error:
        line_number = content[: error.position].count(b"\n") + 1
        message = f"unreadable character ({error.reason}): save the file as UTF-8 text."
    except RecursionError:
        line_number, message = 1, f"values are nested more than {MAX_DEPTH} levels deep."
    else:
        if root:
            return root
        line_number, message = 1, 'the file is empty: a lesson needs "title" and "steps".'
    raise LessonError.from_lines(filename, [(line_number, message)])


def _convert_node(
    node: yaml.Node, path: _KeyPath, line_numbers: dict[_KeyPath, int], filename: str
) -> object:
    """Return plain values and fill `line_numbers`.

    Scalars stay strings until the schema gives them a type, so that the choice "No" and the case
    "0012" keep their text. A key with no value counts as omitted.
    """
    line_numbers.setdefault(path, node.start_mark.line + 1)
    if len(path) > MAX_DEPTH or len(line_numbers) > MAX_NODE_COUNT:
        message = f"over {MAX_NODE_COUNT:,} values or {MAX_DEPTH} levels: simplify the lesson."
        raise LessonError.from_lines(filename, [(line_numbers[path], message)])
    if isinstance(node, yaml.ScalarNode):
        return node.value
    if isinstance(node, yaml.SequenceNode):
        return [
            _convert_node(item, (*path, index), line_numbers, filename)
            for index, item in enumerate(node.value)
        ]
    mapping = {}
    for key_node, value_node in node.value:
        key = key_node.value.lower() if isinstance(key_node, yaml.ScalarNode) else "?"
        line_number = key_node.start_mark.line + 1
        if first_line := line_numbers.get((*path, key)):
            message = f'"{key}" repeats line {first_line}: start each step with "- ".'
            raise LessonError.from_lines(filename, [(line_number, message)])
        line_numbers[*path, key] = line_number
        if (value := _convert_node(value_node, (*path, key), line_numbers, filename)) != "":
            mapping[key] = value
    return mapping


def _list_root_causes(error: ValidationError) -> list[ErrorDetails]:
    """Pydantic also reports a tuple as too short when its items are invalid."""
    errors = error.errors()
    parents = {details["loc"][:end] for details in errors for end in range(len(details["loc"]))}
    return [details for details in errors if details["loc"] not in parents]


def _describe_error(details: ErrorDetails, line_numbers: Mapping[_KeyPath, int]) -> tuple[int, str]:
    location = details["loc"]
    # Pydantic inserts the union's tag after the step's index.
    path = (*location[:2], *location[3:]) if location[:1] == ("steps",) else location
    line_number = next(
        line_numbers[path[:end]] for end in range(len(path), -1, -1) if path[:end] in line_numbers
    )
    key = next((part for part in reversed(path) if isinstance(part, str)), "")
    is_step = key == "steps" and len(path) == 2
    subject = f"step {int(path[1]) + 1}" if is_step else f'"{key}"' if key else "the lesson"
    if details["type"] == "missing":
        problem = "is missing" if path[-1] == key else "must have three numbers, as in [1, 2, 3]"
        return line_number, f"{subject} {problem}."
    if details["type"] == "extra_forbidden":
        known_keys = {name for model in _MODELS for name in model.model_fields} - {key}
        return line_number, f"{subject} is not a valid key here.{_suggest_name(key, known_keys)}"
    template = _TYPE_MESSAGES.get(details["type"])
    problem = template.format_map(details.get("ctx", {})) if template else details["msg"]
    problem = problem.removeprefix("Value error, ").replace("Input should", "must")
    problem = problem.replace("String should", "must")
    if isinstance(value := details["input"], str) and value:
        subject += f' is "{value[:60]}", but'
    return line_number, f"{subject} {problem}."


def _suggest_name(name: str, known_names: Collection[str]) -> str:
    matches = difflib.get_close_matches(name, list(known_names), 1, 0.75)
    return f' Did you mean "{matches[0]}"?' if matches else ""
