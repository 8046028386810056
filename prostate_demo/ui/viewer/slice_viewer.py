"""The slice viewer's Python interface."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
import streamlit as st

from prostate_demo.detection.candidates import Thresholds
from prostate_demo.detection.lesions import SCORE_FLOOR
from prostate_demo.imaging.geometry import Floats
from prostate_demo.ui.state import session
from prostate_demo.ui.state.catalog import AnalyzedCase
from prostate_demo.ui.viewer import components, state
from prostate_demo.ui.viewer.panes import (
    Annotation,
    BoxOverlay,
    Heatmap,
    Outline,
    Pane,
    Tint,
    build_answer_panes,
    build_blind_panes,
    build_detection_pane,
    build_image_pane,
    build_model_pane,
    build_reference_outlines,
    list_unflagged_warnings,
)
from prostate_demo.ui.viewer.payload import encode_scene
from prostate_demo.ui.viewer.sectors import SECTORS
from prostate_demo.ui.viewer.state import Point, ViewerState

__all__ = [
    "Annotation",
    "BoxOverlay",
    "Heatmap",
    "Outline",
    "Pane",
    "Tint",
    "build_answer_panes",
    "build_blind_panes",
    "build_detection_pane",
    "build_image_pane",
    "build_model_pane",
    "build_reference_outlines",
    "get_viewer_state",
    "list_unflagged_warnings",
    "set_marks",
    "show_threshold_sliders",
    "show_viewer",
    "update_viewer_state",
]

VIEW_MARGIN_MM = 48.0  # the initial field of view is this much wider than the gland
EDITOR_VIEW_MARGIN_MM = 30.0


def get_viewer_state(
    key: str, case: AnalyzedCase, round_name: str = "", marks: Sequence[Point] = ()
) -> ViewerState:
    """Return the visitor's input to viewer `key` for this case and round.

    Args:
        key: The viewer's key.
        case: The case that the viewer shows.
        round_name: Separates the marks of several readings of one case.
        marks: The initial marks, used only when the session first sees this round.
    """
    scope = _format_scope(key, case, round_name)
    return state.load_state(key, scope, case.analysis.thresholds, marks)


def update_viewer_state(
    key: str, case: AnalyzedCase, round_name: str = "", **changes: object
) -> None:
    """Replace fields of the state from the server, for example in a button's callback."""
    get_viewer_state(key, case, round_name)  # applies a pending report first
    state.update_state(_format_scope(key, case, round_name), changes)


def set_marks(key: str, case: AnalyzedCase, marks: Sequence[Point], round_name: str = "") -> None:
    """Replace the marks of this case and round."""
    update_viewer_state(key, case, round_name, marks=state.normalize_marks(marks))


def show_viewer(
    key: str,
    case: AnalyzedCase,
    panes: Sequence[Pane],
    *,
    clicks: Literal["pick", "mark"] | None = None,
    round_name: str = "",
    marks: Sequence[Point] = (),
    mark_labels: Mapping[Point, str] | None = None,
    annotations: Sequence[Annotation] = (),
    start: Point | Floats | None = None,
    go_to: Point | Floats | None = None,
    go_to_id: int = 0,
    findings: bool = False,
    reports: bool = False,
    single_pane: bool = False,
    minimal: bool = False,
    height: str | None = None,
    url_keys: Mapping[str, str | None] | None = None,
    lazy_overlays: Sequence[str] = (),
    editor: Mapping[str, Any] | None = None,
) -> None:
    """Draw linked panes. Only what is passed here reaches the browser.

    Args:
        key: Identifies the viewer, and must be stable between reruns.
        case: Gives the geometry and the default thresholds.
        panes: One to four. A narrow screen shows one at a time.
        clicks: Whether a click toggles a mark, picks a voxel, or only moves the cursor.
        round_name: See `get_viewer_state`. A new round moves the cursor back to `start`.
        marks: See `get_viewer_state`.
        mark_labels: Text to draw beside a mark's number.
        annotations: Points to draw in every pane.
        start: The initial cursor, unless the link names a slice. By default, the best reported
            marker in `panes`, or else the gland's center.
        go_to: Moves the cursor whenever this value or `go_to_id` changes.
        go_to_id: Increment it to repeat a `go_to`.
        findings: Show the first pane's lesion table and sector map.
        reports: Rerun the script with the new thresholds when a slider is released.
        single_pane: Start with only the first pane.
        minimal: Offer only the sequence, slice and zoom, and ignore the URL and the sliders.
        height: The panes' height on a wide screen, as a CSS length.
        url_keys: Page state to mirror in the URL beside the view. None removes a key.
        lazy_overlays: Overlays to offer that `panes` lack until `ViewerState.overlay` names them.
        editor: From `outline_editor.build_editor`, to enable the brush.
    """
    analysis, gland_box = case.analysis, case.layers.gland_box
    scan = analysis.case.t2.grid
    viewer_state = get_viewer_state(key, case, round_name, marks)
    reported_points = (
        marker["point"] for pane in panes for marker in pane.markers if marker["reported"]
    )
    start_mm = next(reported_points, gland_box.center_mm) if start is None else np.asarray(start)
    margin_mm = EDITOR_VIEW_MARGIN_MM if editor else VIEW_MARGIN_MM
    scene = {
        "id": case.key,
        "case": None if case.entry.id == session.UPLOAD else case.entry.id,
        "scope": _format_scope(key, case, round_name),
        "revision": viewer_state.revision,
        "input": {
            "marks": viewer_state.marks,
            "picked": viewer_state.picked,
            "edits": viewer_state.edits,
        },
        "spacing": scan.spacing_mm,
        "slice_numbers": analysis.case.layout.slice_numbers,
        "center": gland_box.center_mm,
        "field_mm": min(gland_box.size_mm[1:].max() + margin_mm, scan.box.size_mm[1:].max()),
        "start": (np.floor(start_mm / scan.spacing_mm) + 0.5) * scan.spacing_mm,
        # While marking, a slice carried over from another page might be the answer's.
        "has_start": start is not None or clicks == "mark",
        "go_to": go_to,
        "go_to_id": go_to_id,
        "sliders": _build_sliders(analysis.thresholds, viewer_state.thresholds, SCORE_FLOOR),
        "reports": reports,
        "overlay": viewer_state.overlay,
        "lazy_overlays": lazy_overlays,
        "url_keys": url_keys or {},
        "panes": panes,
        "clicks": clicks,
        "max_marks": state.MAX_MARKS,
        "mark_labels": [
            {"point": point, "label": label} for point, label in (mark_labels or {}).items()
        ],
        "annotations": annotations,
        "sectors": SECTORS if findings else None,
        "single_pane": single_pane,
        "minimal": minimal,
        "height": height,
        "editor": editor,
    }
    scene_text, layer_bytes = encode_scene(key, scene)
    with st.container(gap=None):
        components.mount_component("viewer", key, {"scene": scene_text})
        components.mount_component("layers", f"{key}_layers", layer_bytes)


def show_threshold_sliders(
    key: str, defaults: Thresholds, min_score: float = SCORE_FLOOR
) -> Thresholds:
    """Draw the sliders that every viewer shares, and return their values."""
    thresholds = state.get_thresholds(key, defaults, min_score)
    components.mount_component("thresholds", key, _build_sliders(defaults, thresholds, min_score))
    return thresholds


def _build_sliders(defaults: Thresholds, reported: Thresholds, min_score: float) -> dict[str, Any]:
    return {
        "defaults": defaults.model_dump(),
        "reported": reported.model_dump(),
        "min_score": min_score,
    }


def _format_scope(key: str, case: AnalyzedCase, round_name: str) -> str:
    return f"{key}/{case.key}/{round_name}"
