"""The visitor plants a simulated cancer, and the model looks for it."""

from dataclasses import replace

import numpy as np
import streamlit as st

from prostate_demo.imaging.geometry import Floats, convert_corner_mm_to_lps
from prostate_demo.teaching.challenge import CANCER_FREE_IDS
from prostate_demo.teaching.lesson import CaseStep, PlantedLesion
from prostate_demo.teaching.teaching_points import generate_teaching_point
from prostate_demo.ui import colors, shell
from prostate_demo.ui.lessons import markup
from prostate_demo.ui.lessons.flow import StageLayout
from prostate_demo.ui.lessons.participant import create_action_container
from prostate_demo.ui.lessons.reading_viewer import PANE_HEIGHT, convert_to_viewer_point
from prostate_demo.ui.lessons.step_cases import open_step_case
from prostate_demo.ui.perturbations import find_default_lesion_site
from prostate_demo.ui.state import worker
from prostate_demo.ui.state.catalog import AnalyzedCase
from prostate_demo.ui.viewer import slice_viewer

STRENGTHS = {"Faint": 0.15, "Moderate": 0.3, "Obvious": 0.5}  # fractional decreases in ADC
_VIEWER_KEY, _ATTEMPT_KEY = "hide_viewer", "hidden_tumor"
# Separate from the lessons' cache, so that visitors' attempts do not evict a class's cases.
_ATTEMPTS = worker.ResultCache(4)


def render_hide_tumor(layout: StageLayout) -> None:
    """Draw the choice of a lesion, or the model's answer to the last one."""
    original = open_step_case(CaseStep(case=CANCER_FREE_IDS)).case
    with layout.progress:
        shell.stop_if_blinded(original.entry.id)
        origin = "Synthetic patient" if original.analysis.case.synthetic else "Real scan"
        markup.render_progress("Hide a tumor from the AI", [origin, "Simulated tumor"], [], "", 1)
    if attempt := st.session_state.get(_ATTEMPT_KEY):
        _render_outcome(layout, attempt)
    else:
        _render_choice(layout, original)


def _render_choice(layout: StageLayout, case: AnalyzedCase) -> None:
    picked = slice_viewer.get_viewer_state(_VIEWER_KEY, case).picked
    default_point = find_default_lesion_site(case)
    point_lps = convert_corner_mm_to_lps(case.analysis.case.t2.grid, picked or default_point)
    is_in_gland = _is_in_gland(case, point_lps)
    with layout.details:
        diameter_mm = st.slider("Diameter, mm", 6, 20, 12, key="tumor_mm", persist_state="session")
        contrast = st.segmented_control(
            "Contrast",
            STRENGTHS,
            default="Moderate",
            required=True,
            key="tumor_contrast",
            persist_state="session",
        )
        st.caption("How large and how obvious can it be before the AI finds it?")
    with layout.action_bar, create_action_container():
        if is_in_gland:
            text = "Tap a place in the gland, and choose its size and contrast."
        else:
            text = "That is outside the gland. Tap inside the blue outline."
        markup.render_text(text, "lesson-instruction", heading="Where will you hide it?")
        if st.button("Plant it and run the AI", type="primary", disabled=not is_in_gland):
            x, y, z = point_lps.round(1).tolist()
            lesion = PlantedLesion(
                point_lps=(x, y, z), diameter_mm=diameter_mm, strength=STRENGTHS[contrast]
            )
            st.session_state[_ATTEMPT_KEY] = CaseStep(case=(case.entry.id,), planted_lesion=lesion)
            st.rerun()
    outlines = [slice_viewer.Outline(case.layers.gland, "Gland (model)", colors.GLAND)]
    point = convert_to_viewer_point(case, point_lps)
    with layout.main:
        slice_viewer.show_viewer(
            _VIEWER_KEY,
            case,
            [replace(pane, outlines=outlines) for pane in slice_viewer.build_blind_panes(case)],
            clicks="pick",
            annotations=[slice_viewer.Annotation(point, f"{diameter_mm} mm", "Your tumor")],
            go_to=point,
            minimal=True,
            height=PANE_HEIGHT,
        )


def _render_outcome(layout: StageLayout, attempt: CaseStep) -> None:
    with layout.action_bar, st.spinner("The AI is reading your scan"):
        step_case = open_step_case(attempt, _ATTEMPTS)
    case, tumor = step_case.case, step_case.key.findings[0]
    with layout.action_bar, create_action_container():
        if tumor.model_marks:
            heading, text = "The AI found it.", "Try a smaller or fainter one."
        else:
            heading, text = "You hid it.", "The AI did not mark your tumor."
        markup.render_text(text, "lesson-instruction", heading=heading)
        st.button("Try again", on_click=st.session_state.pop, args=(_ATTEMPT_KEY, None))
        st.button(
            "Challenge someone",
            type="primary",
            on_click=st.query_params.__setitem__,
            args=("part", "share"),
        )
    with layout.details:
        markup.render_text(generate_teaching_point(step_case.key), "lesson-card", "lesson-point")
    with layout.main:
        slice_viewer.show_viewer(
            _VIEWER_KEY,
            case,
            slice_viewer.build_answer_panes(case),
            go_to=convert_to_viewer_point(case, tumor.point_lps),
            minimal=True,
            height=PANE_HEIGHT,
        )


def _is_in_gland(case: AnalyzedCase, point_lps: Floats) -> bool:
    gland = case.analysis.segmentation.gland
    index = np.rint(gland.grid.to_index(point_lps)).astype(int)
    return bool((index >= 0).all() and (index < gland.grid.shape).all() and gland.data[*index])
