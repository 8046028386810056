"""A student's marks, their PI-RADS scores and the confidence. The room store owns all three."""

import math

import streamlit as st

from prostate_demo.imaging.geometry import convert_corner_mm_to_lps
from prostate_demo.teaching.answer_key import create_mark
from prostate_demo.teaching.responses import Confidence, Mark, Response
from prostate_demo.ui.lessons.participant import Participant
from prostate_demo.ui.lessons.reading_viewer import (
    VIEWER_KEY,
    convert_to_viewer_point,
    render_go_to_button,
)
from prostate_demo.ui.lessons.step_cases import StepCase
from prostate_demo.ui.viewer import slice_viewer
from prostate_demo.ui.viewer.state import Point

CONFIDENCE_LABELS: dict[Confidence, str] = {
    "low": "Guessing",
    "medium": "Fairly sure",
    "high": "Certain",
}
_ROUNDING_MM = 0.01


def render_marking_controls(participant: Participant, step_case: StepCase) -> Response:
    """Apply the viewer's latest click, draw the controls, and save and return the response."""
    response = _apply_viewer_report(participant, step_case)
    marks: list[Mark] = []
    for number, mark in enumerate(response.marks, start=1):
        key = f"{participant.scope}_{hash(mark.point_lps)}"
        if st.session_state.get(f"remove_{key}"):
            continue
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            render_go_to_button(participant, f"**Mark {len(marks) + 1}**", "own", mark.point_lps)
            pirads = st.segmented_control(
                f"PI-RADS of mark {number}",
                (3, 4, 5),
                default=mark.pirads,
                key=f"pirads_{key}",
                label_visibility="collapsed",
            )
            st.button("Remove", f"remove_{key}", type="tertiary")
        marks.append(mark.model_copy(update={"pirads": pirads}))
    if marks:
        st.caption("Rate each mark by PI-RADS: 3 is equivocal, 4 likely cancer, 5 very likely.")
    confidence = st.segmented_control(
        "How sure are you of this case?",
        CONFIDENCE_LABELS,
        format_func=CONFIDENCE_LABELS.__getitem__,
        default=response.confidence,
        key=f"confidence_{participant.scope}",
    )
    response = response.model_copy(update={"marks": tuple(marks), "confidence": confidence})
    participant.save_response(response)
    points = [convert_to_viewer_point(step_case.case, mark.point_lps) for mark in marks]
    slice_viewer.set_marks(VIEWER_KEY, step_case.case, points, participant.scope)
    return response


def _apply_viewer_report(participant: Participant, step_case: StepCase) -> Response:
    """Take the viewer's marks only from a new report.

    After a server restart the browser sends its last report again, and a second tab keeps sending
    its own. Neither may undo a later change.
    """
    response, case = participant.get_response(), step_case.case
    state = slice_viewer.get_viewer_state(VIEWER_KEY, case, participant.scope)
    revision_key = f"revision_{participant.scope}"
    known_revisions = {"", response.viewer_revision, st.session_state.get(revision_key)}
    st.session_state[revision_key] = state.revision
    if state.revision in known_revisions:
        return response

    def find_or_create_mark(point: Point) -> Mark:
        point_lps = convert_corner_mm_to_lps(case.analysis.case.t2.grid, point)
        matches = (
            mark for mark in response.marks if math.dist(mark.point_lps, point_lps) < _ROUNDING_MM
        )
        return next(matches, None) or create_mark(point_lps, step_case.key.cancers)

    marks = tuple(map(find_or_create_mark, state.marks))
    return response.model_copy(update={"marks": marks, "viewer_revision": state.revision})
