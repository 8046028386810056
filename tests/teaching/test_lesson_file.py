from pathlib import Path

import pytest

from prostate_demo.teaching.cases import SYNTHETIC_CASES
from prostate_demo.teaching.lesson_file import (
    MAX_FILE_BYTES,
    LessonError,
    encode_lesson,
    load_bundled_lessons,
    parse_lesson,
)

CASE_IDS = {"0012", "synthetic-1"}
TEXT = """\
title: 2027
steps:
  - case: 0012
    reference:
      - {point_lps: [1, -2.5, 3], isup: 3}
  - question: Größer?
    choices: [Yes, No]
    answer: No
  - case: [absent, synthetic-1]
    corruption: {kind: Motion, strength: 0.5}
    note:
"""


def parse_text(text):
    return parse_lesson(text.encode(), "lesson.yaml", CASE_IDS)


def test_scalars_keep_their_text():
    lesson = parse_text(TEXT)
    case_step, question, _ = lesson.steps
    assert (lesson.title, case_step.case, question.choices) == ("2027", ("0012",), ("Yes", "No"))
    assert case_step.reference[0].point_lps == (1, -2.5, 3)
    assert lesson.resolve_cases(CASE_IDS).steps[2].case == ("synthetic-1",)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_windows_file_matches_clean_file(encoding):
    content = TEXT.replace("\n", "\r\n").encode(encoding)
    assert parse_lesson(content, "lesson.yaml", CASE_IDS) == parse_text(TEXT)


def test_encode_lesson_round_trips():
    cancer_free = parse_text("title: T\nsteps: [{case: synthetic-1, reference: []}]")
    assert cancer_free.steps[0].reference == ()
    for lesson in (parse_text(TEXT), cancer_free, *load_bundled_lessons().values()):
        available_ids = {step.case[-1] for step in lesson.case_steps.values()}
        assert parse_lesson(encode_lesson(lesson), "copy.yaml", available_ids) == lesson


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("answer: No", "answer: Maybe", 'line 8: "answer" is "Maybe", but must repeat'),
        ("choices:", "choises:", 'line 7: "choises" is not a valid key here. Did you mean "choic'),
        ("0.5}", "2}", 'line 10: "strength" is "2", but must be less than or equal to 1.5'),
        ("Motion", "blur", 'line 10: "kind" is "blur", but must be one of noise, motion'),
        ("-2.5, 3]", "-2.5]", 'line 5: "point_lps" must have three numbers'),
        ("-2.5, 3]", "nan, 3]", 'line 5: "point_lps" is "nan"'),
        ("synthetic-1]", "synthetic-9]", "line 9: this server has no case absent or synthetic-9"),
        ("case: 0012", "case: [0012, other]", "line 3: step 1 has a point_lps"),
        ("- question:", "- ask:", "line 6: step 2 must have one of the keys"),
        ("Größer?", "Which: left?", "line 6: invalid YAML"),
        ("Größer?", '"Unclosed', "line 6: invalid YAML"),
        ("    answer", "\tanswer", "line 8: invalid YAML"),
        ("  - case: [absent", "    choices: [absent", 'line 9: "choices" repeats line 7'),
        ("title: 2027\n", "", 'line 1: "title" is missing'),
        ("title: 2027", "title: &loop [*loop]", "line 1: over 10,000 values or 8 levels"),
        (TEXT, "# nothing", "line 1: the file is empty"),
        (TEXT, "just text", 'line 1: the lesson is "just text", but must be a mapping'),
    ],
)
def test_error_names_its_line(old, new, expected):
    with pytest.raises(LessonError) as raised:
        parse_text(TEXT.replace(old, new))
    assert f"lesson.yaml, {expected}" in str(raised.value)


def test_wrong_encoding_and_oversized_file_are_refused():
    with pytest.raises(LessonError, match=r"line 6: .* UTF-8"):
        parse_lesson(TEXT.encode("cp1252"), "lesson.yaml", CASE_IDS)
    with pytest.raises(LessonError, match="200,000"):
        parse_text("#" * (MAX_FILE_BYTES + 1))


def test_example_in_manual_is_valid():
    manual = (Path(__file__).parents[2] / "docs/teaching.md").read_text("utf-8")
    example = manual.split("```yaml\n")[1].split("```")[0]
    assert len(parse_lesson(example.encode(), "teaching.md", SYNTHETIC_CASES).steps) == 5
