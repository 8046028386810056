from dataclasses import replace

import streamlit as st

from prostate_demo.errors import CaseError
from prostate_demo.teaching.scoring import format_scoreboard
from prostate_demo.ui import case_details, shell
from prostate_demo.ui.charts import plotting
from prostate_demo.ui.charts.evidence import plot_beta_density
from prostate_demo.ui.lessons import case_text
from prostate_demo.ui.viewer import slice_viewer
from prostate_demo.ui.viewer.task_layout import create_task_layout

with shell.render_heading("Where does the model suspect cancer, and how sure is it?"):
    st.title("Read")
case = shell.render_case_picker()
analysis = case.analysis
task, images, side = create_task_layout()

# Each blind attempt at a case is one round, with its own marks.
attempts: dict[str, int] = st.session_state.setdefault("read_attempts", {})
revealed_cases: set[str] = st.session_state.setdefault("read_revealed_cases", set())


def start_new_attempt() -> None:
    if case.key in revealed_cases:
        revealed_cases.remove(case.key)
        attempts[case.key] = attempts.get(case.key, 0) + 1


with task:
    has_detection = not shell.explain_missing_diffusion(case, "only the gland is outlined")
    task_row = st.container(horizontal=True, vertical_alignment="center")
    # The session owns blind mode, because a widget that is bound to the URL resets on Back.
    if "blind_toggle" not in st.session_state:
        is_linked = st.query_params.get("yourself", "").lower() == "true"
        st.session_state["blind_toggle"] = is_linked or st.session_state.get("is_reading", False)
    if has_detection:
        task_row.toggle("Read it yourself first", key="blind_toggle", on_change=start_new_attempt)
    st.session_state["is_reading"] = st.session_state["blind_toggle"]
    is_reading = has_detection and st.session_state["is_reading"]
    is_blind = is_reading and case.key not in revealed_cases
    round_name = f"attempt {attempts.get(case.key, 0)}" if is_reading else ""
    state = slice_viewer.get_viewer_state("viewer", case, round_name)
    if is_blind:
        task_row.button("Reveal", type="primary", on_click=revealed_cases.add, args=(case.key,))
        st.markdown("Click each suspect location. Click a mark to remove it.")
    elif is_reading:
        task_row.button("Read it again", on_click=start_new_attempt)
        st.markdown(format_scoreboard(analysis, case.cancers, state.marks, state.thresholds))

# Before the side column, whose widgets would delay the first image.
with images:
    shows_detection = has_detection and not is_blind
    offers_dropout = shows_detection and case_details.MC_DROPOUT in case.models.detector_names
    panes = (
        slice_viewer.build_blind_panes(case) if is_blind else slice_viewer.build_answer_panes(case)
    )
    if offers_dropout and state.overlay == "dropout" and panes[0].overlay:
        overlay = panes[0].overlay | {"dropout": case_details.get_dropout_layer(case)}
        panes[0] = replace(panes[0], overlay=overlay)
    slice_viewer.show_viewer(
        "viewer",
        case,
        panes,
        clicks="mark" if is_blind else "pick" if has_detection else None,
        round_name=round_name,
        go_to=case_details.find_reveal_point(case) if is_reading and not is_blind else None,
        findings=shows_detection,
        reports=is_reading and not is_blind,
        height=f"clamp(260px, 100vh - {445 if shows_detection else 290}px, 29vw)",
        url_keys={"yourself": "true" if is_reading else None},
        lazy_overlays=["dropout"] if offers_dropout else [],
    )

with side:
    if is_blind:
        st.markdown(
            "**T2** shows anatomy. **ADC** is dark, and **high-b** is bright, where water moves "
            "less freely. Cancer tends to be dark, dark and bright."
        )
    else:
        for warning in slice_viewer.list_unflagged_warnings(analysis):
            if not warning.startswith("No ADC or high-b"):  # already explained above
                st.warning(shell.escape_markdown(warning))
        if has_detection:
            st.markdown(case_details.format_cancer_probability(analysis))
        if state.picked and (voxel := case_details.get_voxel_evidence(case, state.picked)):
            st.markdown(
                f"**This voxel** has evidence {voxel.lesion_evidence:.1f} for cancer and "
                f"{voxel.background_evidence:.1f} against. "
                "The wider its Beta curve, the less the model knows."
            )
            chart = plot_beta_density(voxel.background_evidence, voxel.lesion_evidence, height=120)
            plotting.draw_chart(chart, "beta")
        elif state.picked:
            st.markdown("**This voxel** was not searched or not assessed, so it has no evidence.")
        else:
            st.markdown(case_text.get_teaching_point(case))
        st.markdown(case_details.format_gland_volume(case))

    known_psa = case.entry.psa_ng_ml
    psa_text = st.container(key="psa").text_input(
        "PSA, a blood test, in ng/ml",
        "" if known_psa is None else f"{known_psa:g}",
        max_chars=16,
        key=f"psa {case.key}",
        persist_state="session",
    )
    try:
        if (psa := case_details.parse_psa(psa_text)) is not None and not is_blind:
            st.markdown(case_details.format_psa_density(analysis, psa))
    except CaseError as error:
        st.error(shell.escape_markdown(str(error)))

    if has_detection and not is_blind:
        with st.container(horizontal=True):
            if findings := case_text.format_findings(case):
                st.popover("Reference").markdown(findings)
            st.popover("Terms").markdown(
                "- **Score**: how much a location looks like cancer. It is not a probability.\n"
                "- **Probability**: how often such a marker was significant cancer.\n"
                "- **Uncertainty**: how little evidence the network has, for or against.\n"
                "- **Disagreement**: how much the scores of several networks differ.\n"
                "- **MC dropout**: the uncertainty of another network, run 20 times.\n"
                "- **Ellipsoid formula**: length &times; width &times; height &times; 0.52.\n\n"
                "Each uncertainty map is colored over the upper half of this case's own values, "
                "so compare cases by the legend's numbers."
            )
        st.caption(case_details.format_diffusion_shift(analysis))
    shell.render_suggestion(
        "scroll through every slice before you reveal: there may be two cancers, or none."
        if is_blind
        else "click inside the gland to see the evidence there, then lower the score threshold."
        if has_detection
        else "scroll to each end of the gland. Would you have stopped the outline there?"
    )
