"""The first screen's challenge: a lesson of a few cases, which a URL can carry."""

from collections.abc import Collection, Sequence

from prostate_demo.errors import ProstateDemoError
from prostate_demo.teaching.lesson import CaseStep, Lesson

TITLE = "Can you beat the AI?"
MAX_CASES = 10
# In each tuple, the first entry that the server has in full is used.
_CASE_SETS = (
    ("ProstateX-0014", "ProstateX-0008", "ProstateX-0012"),
    ("synthetic-1", "synthetic-6", "synthetic-4"),
)
_SHOWCASE_IDS = ("ProstateX-0002", "synthetic-3")  # in no case set, so they reveal no answer
CANCER_FREE_IDS = ("ProstateX-0010", "synthetic-2")


def choose_challenge_cases(available_ids: Collection[str]) -> Sequence[str]:
    return next(ids for ids in _CASE_SETS if set(ids) <= set(available_ids))


def list_showcase_ids(available_ids: Collection[str]) -> list[str]:
    """Return the cases for the first screen, in order of preference."""
    return [case_id for case_id in _SHOWCASE_IDS if case_id in available_ids]


def parse_challenge(text: str, available_ids: Collection[str]) -> Lesson:
    """Return the lesson for a URL's comma-separated case ids.

    Raises:
        ProstateDemoError: `text` has no id or over `MAX_CASES`, or one that is not available.
    """
    case_ids = [case_id.strip() for case_id in text.split(",") if case_id.strip()]
    if not 1 <= len(case_ids) <= MAX_CASES:
        raise ProstateDemoError(
            f"The challenge link names {len(case_ids)} cases, but must name 1 to {MAX_CASES}. "
            "Start a new challenge here."
        )
    for case_id in case_ids:
        if case_id not in available_ids:
            raise ProstateDemoError(
                f'The challenge link names the case "{case_id[:60]}", which this server does not '
                "have. Download the real cases, or start a new challenge here."
            )
    return Lesson(title=TITLE, steps=tuple(CaseStep(case=(case_id,)) for case_id in case_ids))
