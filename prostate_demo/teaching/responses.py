"""What readers and the model answered, as a room stores it. Nothing here needs the images."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from prostate_demo.settings import Settings
from prostate_demo.teaching.lesson import Phase, PointLps, Stage

type Confidence = Literal["low", "medium", "high"]


class Mark(Settings):
    """A point that a reader or the model suspects."""

    point_lps: PointLps
    lesion_numbers: tuple[int, ...] = ()  # of the reference cancers that it hits, from 1
    pirads: Literal[3, 4, 5] | None = None  # a reader's
    score: float | None = None  # the model's
    probability: float | None = None  # the model's


class Response(Settings):
    """One student's answer in one phase. A submitted reading without marks means "normal"."""

    marks: tuple[Mark, ...] = ()
    confidence: Confidence | None = None
    choice: str | None = None  # for a question
    is_submitted: bool = False
    viewer_revision: str = ""  # of the browser's report that `marks` came from


class ModelResult(Settings):
    """The model's answer on one case step, and what scoring needs to know about the case."""

    case_id: str
    is_synthetic: bool  # a phantom, or a real scan with a simulated change
    is_trained_on: bool = False
    cancer_count: int | None  # None without a reference
    marks: tuple[Mark, ...] = ()
    cancer_probability: float | None = None
    quality_flags: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class RoomRecord:
    """Everything that a room has collected."""

    joined_positions: Mapping[int, int]  # by student number: the index of the stage at joining
    responses: Mapping[tuple[int, Stage], Response]  # by student number and stage
    model_results: Mapping[int, ModelResult]  # by step index

    def get_answer(self, student_number: int, stage: Stage) -> Response | None:
        """Return the response that counts, or None if the student gave no answer.

        Marks count even if they were not submitted, since the teacher may advance at any time.
        An assisted reading that the student did not touch is the blind one, kept.
        """
        response = self.responses.get((student_number, stage))
        if stage.phase == Phase.ASSISTED and (
            blind := self.get_answer(student_number, Stage(stage.step_index, Phase.BLIND))
        ):
            return response or blind.model_copy(update={"is_submitted": False})
        return response if response and (response.is_submitted or response.marks) else None

    def get_answers(self, stage: Stage) -> dict[int, Response]:
        """Return the responses that count, by student number."""
        return {
            number: answer
            for number in self.joined_positions
            if (answer := self.get_answer(number, stage))
        }
