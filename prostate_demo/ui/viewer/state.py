"""The viewer state that the server owns: marks, picked voxel and edits, per case and round."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any

import streamlit as st
from pydantic import BaseModel, Field, NonNegativeInt, ValidationError

from prostate_demo.detection.candidates import Thresholds
from prostate_demo.detection.lesions import SCORE_FLOOR
from prostate_demo.ui.viewer import components

MAX_MARKS = 8
_STATES_KEY = "viewer_states"

type _Millimeters = Annotated[float, Field(ge=-5000, le=5000)]
type _Fraction = Annotated[float, Field(ge=0, le=1)]
type Point = tuple[_Millimeters, _Millimeters, _Millimeters]  # (z, y, x) from the T2's corner


class SliceEdit(BaseModel, frozen=True):
    """One axial slice of the editor's mask, as it was after a stroke."""

    index: NonNegativeInt
    runs: tuple[NonNegativeInt, ...]  # lengths of alternating runs of 0 and 1, in row-major order
    is_final: bool = False  # beyond the undo depth


@dataclass(frozen=True, slots=True)
class ViewerState:
    """A visitor's input to one viewer, for one case and round."""

    thresholds: Thresholds
    marks: tuple[Point, ...] = ()
    picked: Point | None = None
    edits: tuple[SliceEdit, ...] = ()  # oldest first
    overlay: str | None = None  # as last reported; the browser owns it, like the thresholds
    revision: str = ""  # of the last browser report that was applied


class _Report(BaseModel):
    """The browser's message. A threshold is None while it is at its default."""

    scope: str = ""
    revision: str = ""
    marks: Annotated[tuple[Point, ...], Field(max_length=MAX_MARKS)] = ()
    picked: Point | None = None
    edits: tuple[SliceEdit, ...] = ()
    overlay: str | None = None
    score: _Fraction | None = None
    uncertainty: _Fraction | None = None


def load_state(key: str, scope: str, defaults: Thresholds, marks: Sequence[Point]) -> ViewerState:
    """Return the state of `scope`, with the browser's latest report applied.

    Args:
        key: The viewer's component key.
        scope: Identifies the viewer, case and round.
        defaults: The thresholds to use where the visitor has moved no slider.
        marks: The initial marks, used only if this session has not seen `scope`.
    """
    states: dict[str, ViewerState] = st.session_state.setdefault(_STATES_KEY, {})
    states.setdefault(scope, ViewerState(defaults, normalize_marks(marks)))
    report = _parse_report(key)
    # The report names its own scope, so a click just before a case change stays with its case.
    if (target := states.get(report.scope)) and target.revision != report.revision:
        states[report.scope] = replace(
            target,
            marks=report.marks,
            picked=report.picked,
            edits=report.edits,
            revision=report.revision,
        )
    return replace(states[scope], thresholds=get_thresholds(key, defaults), overlay=report.overlay)


def update_state(scope: str, changes: Mapping[str, Any]) -> None:
    """Replace fields of the state that `load_state` created for `scope`."""
    states = st.session_state[_STATES_KEY]
    states[scope] = replace(states[scope], **changes)


def get_thresholds(key: str, defaults: Thresholds, min_score: float = SCORE_FLOOR) -> Thresholds:
    """Return `defaults`, overridden by the slider values that component `key` last reported."""
    overrides = _parse_report(key).model_dump(include={"score", "uncertainty"}, exclude_none=True)
    overrides["score"] = max(overrides.get("score", defaults.score), min_score)
    return defaults.model_copy(update=overrides)


def _parse_report(key: str) -> _Report:
    try:
        return _Report.model_validate(components.get_component_state(key, "reader") or {})
    except ValidationError:  # untrusted input, which the viewer itself never sends
        return _Report()


def normalize_marks(marks: Sequence[Point]) -> tuple[Point, ...]:
    """Return the first `MAX_MARKS` of `marks` as hashable tuples."""
    return tuple((float(z), float(y), float(x)) for z, y, x in marks[:MAX_MARKS])
