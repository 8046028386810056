"""What the viewer shows in each phase of a case, and the buttons that move its cursor."""

from collections.abc import Sequence

import streamlit as st
from numpy.typing import ArrayLike

from prostate_demo.imaging.geometry import convert_lps_to_corner_mm
from prostate_demo.teaching.lesson import Phase
from prostate_demo.teaching.responses import Mark, Response
from prostate_demo.ui import colors
from prostate_demo.ui.lessons import case_text, markup
from prostate_demo.ui.lessons.participant import Participant
from prostate_demo.ui.lessons.step_cases import StepCase
from prostate_demo.ui.state.catalog import AnalyzedCase
from prostate_demo.ui.viewer import slice_viewer
from prostate_demo.ui.viewer.state import Point

VIEWER_KEY = "lesson_viewer"
PANE_HEIGHT = "var(--lesson-pane-height)"
_TARGET_KEY = "lesson_viewer_target"


def convert_to_viewer_point(case: AnalyzedCase, point_lps: ArrayLike) -> Point:
    z, y, x = convert_lps_to_corner_mm(case.analysis.case.t2.grid, point_lps).round(3).tolist()
    return z, y, x


def render_point_row(
    participant: Participant, heading: str, text: str, point_lps: ArrayLike
) -> None:
    """Draw a line of text, with a button that takes the viewer to `point_lps`."""
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        markup.render_text(text, heading=heading)
        render_go_to_button(participant, "Show", heading, point_lps)


def render_go_to_button(
    participant: Participant, label: str, name: str, point_lps: ArrayLike
) -> None:
    """Draw a button that takes the viewer to `point_lps`. `name` separates equal points' keys."""
    key = f"go_to_{participant.scope}_{name}_{point_lps!s}"
    if st.button(label, key, type="tertiary", icon=":material/my_location:"):
        *_, request_count = st.session_state.get(_TARGET_KEY, (0,))
        st.session_state[_TARGET_KEY] = (participant.scope, point_lps, request_count + 1)


def render_viewer(participant: Participant, step_case: StepCase, response: Response | None) -> None:
    """Draw the case. With a `response`, the visitor can change its marks."""
    case, phase = step_case.case, participant.room.stage.phase
    marks = response.marks if response else participant.get_marks(Phase.ASSISTED) or ()
    points = [convert_to_viewer_point(case, mark.point_lps) for mark in marks]
    start_lps = _choose_start_point(participant, step_case)
    scope, target_lps, request_count = st.session_state.get(_TARGET_KEY, ("", None, 0))
    slice_viewer.show_viewer(
        VIEWER_KEY,
        case,
        slice_viewer.build_blind_panes(case)
        if phase == Phase.BLIND
        else slice_viewer.build_answer_panes(case, reference=phase == Phase.TRUTH),
        clicks="mark" if response else None,
        round_name=participant.scope,
        marks=points,
        mark_labels={
            point: f"PI-RADS {mark.pirads}"
            for point, mark in zip(points, marks, strict=True)
            if mark.pirads
        },
        annotations=_build_annotations(participant, step_case),
        start=case.layers.gland_box.center_mm
        if start_lps is None
        else convert_to_viewer_point(case, start_lps),
        go_to=convert_to_viewer_point(case, target_lps) if scope == participant.scope else None,
        go_to_id=request_count,
        minimal=True,
        height=PANE_HEIGHT,
    )


def _choose_start_point(participant: Participant, step_case: StepCase) -> ArrayLike | None:
    """Return what this phase reveals first, or else the reader's own first mark."""
    key, phase = step_case.key, participant.room.stage.phase
    if phase == Phase.BLIND:
        return None
    if phase == Phase.TRUTH and key.cancers:
        return key.findings[0].point_lps
    marks: Sequence[Mark] = key.result.marks or participant.get_marks(Phase.BLIND) or ()
    return marks[0].point_lps if marks else None


def _build_annotations(
    participant: Participant, step_case: StepCase
) -> list[slice_viewer.Annotation]:
    case, is_revealed = step_case.case, participant.room.stage.phase == Phase.TRUTH
    class_marks = [
        slice_viewer.Annotation(
            convert_to_viewer_point(case, mark.point_lps),
            legend="The class's marks",
            color=colors.PINK,
            symbol="dot",
        )
        for marks in participant.list_class_marks()
        for mark in marks
    ]
    return class_marks + [
        slice_viewer.Annotation(
            convert_to_viewer_point(case, finding.point_lps),
            case_text.format_finding_label(finding),
            "Cancer's center" if finding.is_cancer else "Radiologist's finding",
            colors.REFERENCE if finding.is_cancer else colors.REFERENCE_GLAND,
        )
        for finding in (step_case.key.findings if is_revealed else ())
    ]
