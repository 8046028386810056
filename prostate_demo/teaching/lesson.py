"""The lesson schema. docs/teaching.md documents each field."""

from collections.abc import Collection
from enum import StrEnum
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import (
    BeforeValidator,
    Discriminator,
    Field,
    StringConstraints,
    Tag,
    ValidationInfo,
    field_validator,
    model_validator,
)

from prostate_demo.settings import Settings
from prostate_demo.simulation.perturbations import ARTIFACTS

MAX_STEPS, MAX_CHOICES, MAX_REFERENCE_POINTS = 60, 8, 8
MAX_TITLE_LENGTH, MAX_TEXT_LENGTH = 200, 2000
STEP_KINDS = ("case", "question", "note")  # the first of these keys that a step has is its kind

type Title = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_TITLE_LENGTH)
]
type Text = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_TEXT_LENGTH)
]
type Coordinate = Annotated[float, Field(ge=-5000, le=5000)]
type PointLps = tuple[Coordinate, Coordinate, Coordinate]
type PageName = Literal[
    "read", "segment", "thresholds", "calibration", "break_the_model", "compare", "how_it_works"
]


class Corruption(Settings):
    """A simulated artifact."""

    kind: str
    strength: Annotated[float, Field(gt=0, le=1.5)] = 0.7  # 1 is severe

    @field_validator("kind")
    @classmethod
    def check_kind(cls, kind: str) -> str:
        if kind.lower() not in ARTIFACTS:
            raise ValueError(f"must be one of {', '.join(ARTIFACTS)}")
        return kind.lower()


class PlantedLesion(Settings):
    """A simulated cancer. Without `point_lps` it goes in the peripheral zone."""

    point_lps: PointLps | None = None
    diameter_mm: Annotated[float, Field(ge=4, le=30)] = 12
    strength: Annotated[float, Field(gt=0, le=0.7)] = 0.45  # the fractional decrease in ADC


class ReferencePoint(Settings):
    """A significant cancer according to the lesson's author, as a sphere."""

    point_lps: PointLps
    radius_mm: Annotated[float, Field(ge=1, le=30)] = 5
    isup: Annotated[int, Field(ge=2, le=5)] | None = None


class CaseStep(Settings):
    """A case to read blind, then with the model, and then to compare with the reference."""

    # Alternatives in order of preference: the first that the server has is used.
    case: Annotated[
        tuple[Title, ...],
        BeforeValidator(lambda value: [value] if isinstance(value, str) else value),
        Field(min_length=1),
    ]
    note: Text | None = None  # shown from the blind phase on
    debrief: Text | None = None  # shown with the reference
    corruption: Corruption | None = None
    planted_lesion: PlantedLesion | None = None
    # None keeps the case's own labels; an empty tuple states that it has no significant cancer.
    reference: (
        Annotated[tuple[ReferencePoint, ...], Field(max_length=MAX_REFERENCE_POINTS)] | None
    ) = None

    @model_validator(mode="after")
    def check_points_have_one_case(self) -> Self:
        has_points = self.reference or (self.planted_lesion and self.planted_lesion.point_lps)
        if has_points and len(self.case) > 1:
            raise ValueError(
                f"has a point_lps, which fits one scan, but lists {len(self.case)} cases: keep one"
            )
        return self

    def find_case_id(self, available_ids: Collection[str]) -> str | None:
        return next((case_id for case_id in self.case if case_id in available_ids), None)


class QuestionStep(Settings):
    """A multiple-choice question. Without `answer` it is a poll."""

    question: Text
    choices: Annotated[tuple[Title, ...], Field(min_length=2, max_length=MAX_CHOICES)]
    answer: Title | None = None  # the text of the correct choice
    explanation: Text | None = None

    @field_validator("choices")
    @classmethod
    def check_choices_differ(cls, choices: tuple[str, ...]) -> tuple[str, ...]:
        if len(set(choices)) < len(choices):
            raise ValueError("must all differ")
        return choices

    @field_validator("answer")
    @classmethod
    def check_answer_is_choice(cls, answer: str | None, info: ValidationInfo) -> str | None:
        choices = info.data.get("choices")
        if answer is not None and choices and answer not in choices:
            raise ValueError(f"must repeat the text of one of the choices ({' | '.join(choices)})")
        return answer


class NoteStep(Settings):
    """A text for everyone, optionally with a link to one of the app's pages."""

    title: Title | None = None
    note: Text
    page: PageName | None = None


def _get_step_kind(step: Any) -> str | None:  # noqa: ANN401
    keys = type(step).model_fields if isinstance(step, Settings) else step
    return next((kind for kind in STEP_KINDS if isinstance(keys, dict) and kind in keys), None)


type Step = Annotated[
    Annotated[CaseStep, Tag("case")]
    | Annotated[QuestionStep, Tag("question")]
    | Annotated[NoteStep, Tag("note")],
    Discriminator(
        _get_step_kind,
        custom_error_type="step_kind",
        custom_error_message='must have one of the keys "case", "question" or "note"',
    ),
]


class Phase(StrEnum):
    BLIND = "blind"
    ASSISTED = "assisted"
    TRUTH = "truth"
    QUESTION = "question"
    ANSWER = "answer"
    NOTE = "note"
    SUMMARY = "summary"


class Stage(NamedTuple):
    """One screen of a lesson."""

    step_index: int  # for the summary, the number of steps
    phase: Phase


_PHASES = {
    CaseStep: (Phase.BLIND, Phase.ASSISTED, Phase.TRUTH),
    QuestionStep: (Phase.QUESTION, Phase.ANSWER),
    NoteStep: (Phase.NOTE,),
}


class Lesson(Settings):
    title: Title
    description: Text | None = None
    minutes: Annotated[int, Field(ge=1, le=600)] | None = None
    steps: Annotated[tuple[Step, ...], Field(min_length=1, max_length=MAX_STEPS)]

    @property
    def stages(self) -> list[Stage]:
        """Every screen in order; the last is the summary."""
        stages = [
            Stage(index, phase)
            for index, step in enumerate(self.steps)
            for phase in _PHASES[type(step)]
        ]
        return [*stages, Stage(len(self.steps), Phase.SUMMARY)]

    @property
    def case_steps(self) -> dict[int, CaseStep]:
        """By step index."""
        return {index: step for index, step in enumerate(self.steps) if isinstance(step, CaseStep)}

    def resolve_cases(self, available_ids: Collection[str]) -> Self:
        """Return the lesson with one case a step, so that a later download can't change it."""
        steps = tuple(
            step.model_copy(update={"case": (step.find_case_id(available_ids) or step.case[0],)})
            if isinstance(step, CaseStep)
            else step
            for step in self.steps
        )
        return self.model_copy(update={"steps": steps})
