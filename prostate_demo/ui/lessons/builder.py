"""The forms that edit one step of a lesson. Each returns the step's fields, not yet validated."""

from dataclasses import replace
from typing import Any, get_args

import streamlit as st

from prostate_demo.imaging.geometry import convert_corner_mm_to_lps
from prostate_demo.simulation.perturbations import ARTIFACTS
from prostate_demo.teaching import lesson as schema
from prostate_demo.teaching.lesson import CaseStep, NoteStep, QuestionStep, ReferencePoint
from prostate_demo.teaching.teaching_points import format_count
from prostate_demo.ui import shell
from prostate_demo.ui.lessons.flow import PAGE_TITLES
from prostate_demo.ui.lessons.reading_viewer import PANE_HEIGHT, convert_to_viewer_point
from prostate_demo.ui.state import catalog
from prostate_demo.ui.state.catalog import AnalyzedCase
from prostate_demo.ui.viewer import slice_viewer

_VIEWER_KEY = "builder_viewer"

type Fields = dict[str, Any]


def describe_step(step: schema.Step) -> str:
    """Return one line of plain text."""
    if isinstance(step, QuestionStep):
        return f"Question: {step.question}"
    if isinstance(step, NoteStep):
        return f"Note: {step.title or step.note}"
    parts = [" or ".join(step.case), step.corruption.kind if step.corruption else None]
    parts.append("planted lesion" if step.planted_lesion else None)
    if step.reference is not None:
        parts.append(format_count(len(step.reference), "reference mark"))
    return f"Case: {', '.join(filter(None, parts))}"


def render_note_form(key: str, step: NoteStep | None) -> Fields:
    title = st.text_input("Heading", step and step.title, schema.MAX_TITLE_LENGTH, f"title_{key}")
    note = _render_text_area("Note", step.note if step else None, key)
    pages = [None, *get_args(schema.PageName.__value__)]
    page = st.selectbox(
        "Link to a page",
        pages,
        pages.index(step.page if step else None),
        lambda name: PAGE_TITLES[name] if name else "None",
        f"page_{key}",
    )
    return {"title": (title or "").strip() or None, "note": note or "", "page": page}


def render_question_form(key: str, step: QuestionStep | None) -> Fields:
    question = _render_text_area("Question", step.question if step else None, key)
    lines = _render_text_area("Choices, one a line", "\n".join(step.choices) if step else None, key)
    choices = [line.strip() for line in (lines or "").splitlines() if line.strip()]
    options = [None, *choices]
    answer = st.selectbox(
        "Right answer",
        options,
        options.index(step.answer) if step and step.answer in options else 0,
        lambda choice: choice or "None: it is a poll",
        f"answer_{key}",
    )
    explanation = _render_text_area("Explanation", step.explanation if step else None, key)
    return {
        "question": question or "",
        "choices": choices,
        "answer": answer,
        "explanation": explanation,
    }


def render_case_form(key: str, step: CaseStep | None) -> Fields:
    entries = catalog.list_entries()
    initial_id = (step and step.find_case_id(entries)) or next(iter(entries))
    case_id = st.selectbox(
        "Case",
        entries,
        [*entries].index(initial_id),
        lambda name: entries[name].label,
        f"case_{key}",
    )
    shell.stop_if_blinded(case_id)
    with st.container(), st.spinner("Analyzing this case"):
        case = catalog.get_analyzed_case(entries[case_id])
    same_step = step if case_id == initial_id else None  # points belong to their scan
    reference = _render_reference_input(f"{key}_{case.key}", case, same_step)
    planted = _render_planted_lesion_input(key, step)
    if planted and same_step and same_step.planted_lesion:
        planted["point_lps"] = same_step.planted_lesion.point_lps
    return {
        "case": same_step.case if same_step and reference is None else (case_id,),
        "reference": reference,
        "planted_lesion": planted,
        "corruption": _render_corruption_input(key, step),
        "note": _render_text_area("Note, shown while reading", step.note if step else None, key),
        "debrief": _render_text_area(
            "Debrief, shown with the truth", step.debrief if step else None, key
        ),
    }


def _render_text_area(label: str, value: str | None, key: str) -> str | None:
    text = st.text_area(label, value or "", 68, schema.MAX_TEXT_LENGTH, f"{label}_{key}")
    return text.strip() or None


def _render_reference_input(
    key: str, case: AnalyzedCase, step: CaseStep | None
) -> list[Fields] | None:
    stored = step.reference if step else None
    has_labels = case.reference.lesions is not None
    is_own = st.toggle("Mark the reference myself", stored is not None, f"own_{key}")
    if is_own:
        st.caption("Click the center of each significant cancer. No mark means that there is none.")
    else:
        st.caption(
            "The case's own labels are used."
            if has_labels
            else "This case has no labels, so it is not scored without your marks."
        )
    stored_points = {
        convert_to_viewer_point(case, point.point_lps): point for point in stored or ()
    }
    outlines = slice_viewer.build_reference_outlines(case, ["lesions"])
    round_name, marks = f"{key}_{is_own}", list(stored_points) * is_own
    slice_viewer.show_viewer(
        _VIEWER_KEY,
        case,
        [replace(pane, outlines=outlines) for pane in slice_viewer.build_blind_panes(case)],
        clicks="mark" if is_own else None,
        round_name=round_name,
        marks=marks,
        minimal=True,
        height=PANE_HEIGHT,
    )
    if not is_own:
        return None
    fields: list[Fields] = []
    for point in slice_viewer.get_viewer_state(_VIEWER_KEY, case, round_name, marks).marks:
        x, y, z = convert_corner_mm_to_lps(case.analysis.case.t2.grid, point).round(1).tolist()
        initial = stored_points.get(point) or ReferencePoint(point_lps=(x, y, z))
        with st.container(horizontal=True):
            radius_mm = st.slider(
                f"Radius of cancer {len(fields) + 1}, mm",
                *(1.0, 30.0, float(initial.radius_mm), 0.5),
                key=f"radius_{key}_{point}",
            )
            isup = st.segmented_control(
                "ISUP grade", (2, 3, 4, 5), default=initial.isup, key=f"isup_{key}_{point}"
            )
        fields.append({"point_lps": initial.point_lps, "radius_mm": radius_mm, "isup": isup})
    return fields


def _render_planted_lesion_input(key: str, step: CaseStep | None) -> Fields | None:
    stored = step.planted_lesion if step else None
    if not st.toggle("Plant a simulated cancer", stored is not None, f"planted_{key}"):
        return None
    initial = stored or schema.PlantedLesion()
    with st.container(horizontal=True):
        return {
            "diameter_mm": st.slider(
                "Diameter, mm", 4.0, 30.0, float(initial.diameter_mm), 1.0, key=f"diameter_{key}"
            ),
            "strength": st.slider(
                "Decrease in ADC", 0.05, 0.7, initial.strength, 0.05, key=f"decrease_{key}"
            ),
        }


def _render_corruption_input(key: str, step: CaseStep | None) -> Fields | None:
    stored, kinds = step.corruption if step else None, [None, *ARTIFACTS]
    with st.container(horizontal=True):
        kind = st.selectbox(
            "Simulated artifact",
            kinds,
            kinds.index(stored.kind if stored else None),
            lambda name: (name or "none").capitalize(),
            f"artifact_{key}",
        )
        if kind is None:
            return None
        initial = stored or schema.Corruption(kind=kind)
        strength = st.slider("Strength", 0.05, 1.5, initial.strength, 0.05, key=f"strength_{key}")
    return {"kind": kind, "strength": strength}
