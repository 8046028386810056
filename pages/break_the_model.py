import numpy as np
import streamlit as st

from prostate_demo.imaging.case import ROLE_NAMES, Role
from prostate_demo.simulation.perturbations import (
    MISSING_SEQUENCE,
    PLANTED_LESION,
    T2_ARTIFACTS,
    Perturbation,
)
from prostate_demo.ui import perturbations, shell
from prostate_demo.ui.verdict import MIN_RELATIVE_INCREASE, Verdict
from prostate_demo.ui.viewer import slice_viewer

VIEWER_KEY = "perturbation"
PANE_HEIGHT = "min(clamp(230px, 100vh - 440px, 700px), 36vw)"
EXPLANATIONS = {
    "noise": "Noise grows when a scan is shortened or the coil is weak.",
    "motion": "A patient who moves during the T2 smears it from side to side.",
    "coil shading": "Tissue near the receiving coil is brighter than tissue far from it.",
    "diffusion misalignment": "The patient has moved between the T2 and the diffusion scan.",
    "rectal gas": "Gas in the rectum distorts and erases diffusion at the back of the gland.",
    "hip implant": "A metal hip distorts and erases diffusion on its side of the gland.",
    "zero-filled slices": "A faulty export has left some diffusion slices empty.",
    MISSING_SEQUENCE: "The model must read the scan without one diffusion image.",
    PLANTED_LESION: "Tap or click the scan to move a simulated cancer.",
}
MIN_REPORTED_SHIFT_MM = 1.0


def render_verdict(verdict: Verdict, is_planted: bool) -> None:
    lines = [target.describe() for target in verdict.targets]
    if counts := verdict.other_marker_counts:
        name = "Other markers" if lines else "Markers"
        lines.append(f"{name}: {counts[0]} → {counts[1]}.")
    if verdict.outline_dice < 1:
        lines.append(f"The outline has Dice {verdict.outline_dice:.2f} with the first one.")
    if verdict.shift_mm >= MIN_REPORTED_SHIFT_MM and not is_planted:
        lines.append(f"Registration moved the diffusion by {verdict.shift_mm:.0f} mm.")
    st.markdown("#### What happened")
    st.markdown("\n".join(f"- {line}" for line in lines or ["The outline is unchanged."]))

    signals = {"Evidence": verdict.evidence, "Disagreement": verdict.disagreement}
    lines = [f"{name}: {signal.describe()}" for name, signal in signals.items() if signal]
    flag_names = ", ".join(f"`{code}`" for code in verdict.new_flags)
    lines.append(f"Quality control: {f'**noticed** ({flag_names})' if flag_names else 'silent'}")
    st.markdown("#### Which signal noticed")
    st.markdown("\n".join(f"- {line}" for line in lines))
    if verdict.is_silent_loss:
        st.error("A marker was lost, and nothing warned you.")
    if verdict.evidence:
        disagreement = (
            "Disagreement is the spread between the ensemble's networks."
            if verdict.disagreement
            else "This case is read by one network, so there is no disagreement."
        )
        st.caption(
            f"Evidence is the network's own uncertainty. {disagreement} To notice, a mean over "
            f"the {'planted lesion' if is_planted else 'gland'} must rise by "
            f"{MIN_RELATIVE_INCREASE:.0%}. Quality control measures the scan itself. "
            "Markers are counted at the default thresholds."
        )


with shell.render_heading("Choose a fault and drag its strength. Does the model notice?"):
    st.title("Break the model")
case = shell.render_case_picker()

with st.container(horizontal=True, vertical_alignment="bottom", gap="small", key="faults"):
    kind = st.selectbox(
        "Simulate",
        perturbations.list_kinds(case),
        format_func=str.capitalize,
        key="change",
        bind="query-params",
        filter_mode=None,
        width=190,
    )
    is_planted = kind == PLANTED_LESION
    if is_planted:
        perturbation = Perturbation(
            kind,
            diameter_mm=st.slider("Diameter (mm)", 4, 24, 12, 2, width=150),
            strength=st.slider("Fall in ADC (%)", 0, 60, 40, 5, width=150) / 100,
            point=slice_viewer.get_viewer_state(VIEWER_KEY, case).picked
            or perturbations.find_default_lesion_site(case),
        )
    elif kind == MISSING_SEQUENCE:
        diffusion_roles: list[Role] = ["hbv", "adc"]
        dropped = st.radio(
            "Leave out", diffusion_roles, format_func=ROLE_NAMES.get, horizontal=True
        )
        perturbation = Perturbation(kind, dropped=dropped)
    else:
        default_strength = perturbations.DEFAULT_PERTURBATION.strength
        strength = st.slider("Strength", 0.0, 1.5, default_strength, 0.1, "%.1f", width=150)
        perturbation = Perturbation(kind, strength)
    roles = [role for role in case.layers.images if role != perturbation.dropped]
    role = roles[0]
    if len(roles) > 1:
        role = st.segmented_control(
            "Show",
            roles,
            default=roles[0] if kind in T2_ARTIFACTS else roles[1],
            format_func=ROLE_NAMES.__getitem__,
            required=True,
            label_visibility="collapsed",
        )
    st.caption(EXPLANATIONS[kind], width="content")

result = perturbations.get_perturbation_result(case, perturbation)
images, side = st.columns([2.9, 1], gap="medium")
with images:
    before = slice_viewer.build_model_pane(
        case.layers,
        f"Before: {ROLE_NAMES[role]}",
        case.layers.images[role],
        slice_viewer.build_reference_outlines(case, ["lesions"]),
    )
    slice_viewer.show_viewer(
        VIEWER_KEY,
        case,
        [result.panes[role], before],  # a phone shows the first pane
        clicks="pick" if is_planted else None,
        go_to=np.array(perturbation.point) if is_planted else None,
        height=PANE_HEIGHT,
    )

with side, st.container(key="side"):
    if result.verdict:
        render_verdict(result.verdict, is_planted)
    else:
        st.markdown("#### What happened")
        st.markdown(f"**The scan was refused.** {shell.escape_markdown(result.refusal)}")
        st.markdown("#### Which signal noticed")
        st.markdown("Quality control **noticed**, so no result was given.")

if shell.explain_missing_diffusion(case, "only the gland's outline can be broken"):
    shell.render_suggestion("add motion until the outline fails. Are you warned in time?")
else:
    shell.render_suggestion(
        "add rectal gas until a marker is lost. Does the network's own uncertainty warn you?"
    )
