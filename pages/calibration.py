from typing import Literal

import streamlit as st

from prostate_demo.evaluation.experiments.confidence_tables import REQUIRED_DETECTORS
from prostate_demo.evaluation.metrics.calibration import BINS
from prostate_demo.evaluation.metrics.reliability import Reliability
from prostate_demo.evaluation.model_card.confidence import describe_signals, format_signal_table
from prostate_demo.ui import shell
from prostate_demo.ui.charts import calibration as charts
from prostate_demo.ui.charts import plotting
from prostate_demo.ui.state import catalog, stored_tables
from prostate_demo.ui.state.detections import get_detection
from prostate_demo.ui.uncertainty_bins import highlight_bin
from prostate_demo.ui.viewer import slice_viewer

TOPICS = ("Uncertainty", "Probabilities", "Added value")
DEFAULT_BIN = 2
METHOD_NOTES = {
    "detector": "**Evidential**: the network counts its own evidence.",
    "mc-dropout": "**MC dropout**: 20 passes, each with part of the network off.",
}
PANE_HEIGHT = "min(clamp(190px, 50vh - 195px, 480px), 26vw)"


def render_uncertainty() -> None:
    cohorts = stored_tables.list_cohorts()
    if not cohorts:
        stored_tables.explain_missing_table("error rates", "detector")
        return
    case = shell.render_case_picker()
    has_detection = case.analysis.detection is not None
    chart_column, side = st.columns([3.2, 1], gap="medium")
    with side, st.container(key="side"):
        cohort = stored_tables.render_cohort_picker(cohorts).cohort
        region = st.segmented_control(
            "Count voxels in the",
            ("gland", "whole volume"),
            default="gland",
            required=True,
            key="region",
            bind="query-params",
        )
        methods = {name: regions[region] for name, regions in cohort.calibration.items()}
        overall = charts.compute_error_rate(methods["detector"].overall_accuracy)
        st.markdown(
            f"Overall error rate: **{charts.format_percentage(overall)}**. "
            + (
                "A voxel (a 3D pixel) is wrong if it scores over 0.5 but is not cancer, "
                "or the reverse."
                if region == "gland"
                else "That flatters: nearly all of a scan is not prostate, and is right for free."
            )
        )
        st.markdown(" ".join(METHOD_NOTES[name] for name in methods))
        st.caption("A line is a bar's 95% interval, and a number above it is its count of voxels.")

    # The two lists own the selection. A click on the chart sets them, and the chart shows them.
    available = [name for name in methods if name in case.models.detector_names]

    def select_bar(method_index: int, bin_index: int) -> None:
        if (name := list(methods)[method_index]) in available:
            st.session_state["method"] = name
        st.session_state["bin"] = bin_index
        st.session_state["bin_clicks"] = st.session_state.get("bin_clicks", 0) + 1

    with chart_column:
        st.markdown(
            "The more **uncertain** a voxel, the more often it should be wrong."
            + " Click a bar to see such voxels in this case." * has_detection
        )
        chart_container = st.container()
        if shell.explain_missing_diffusion(case, "it has no uncertain voxels to show"):
            with chart_container:
                plotting.draw_chart(charts.plot_error_rate(methods, None, None), "error_rate")
            return
        with st.container(horizontal=True, vertical_alignment="center"):
            method = st.selectbox(
                "Method",
                available,
                format_func=lambda name: charts.METHOD_STYLES[name][0],
                label_visibility="collapsed",
                width=150,
                key="method",
                bind="query-params",
            )
            bin_index = st.selectbox(
                "Uncertainty",
                range(BINS),
                index=DEFAULT_BIN,
                format_func=charts.format_bin_range,
                label_visibility="collapsed",
                width=150,
                key="bin",
                bind="query-params",
            )
            summary = st.container(gap=None)
        with chart_container:
            chart = charts.plot_error_rate(methods, method, bin_index)
            plotting.draw_chart(chart, "error_rate", on_select=select_bar)
        with summary:
            with st.spinner("Running the network"):
                detection = get_detection(case, method)
            highlight = highlight_bin(case, detection, bin_index, whole_volume=region != "gland")
            st.markdown(
                f"In this case, **{highlight.voxel_count:,} voxels** are lit."
                if highlight.voxel_count
                else "This case has no voxel in that range."
            )
            st.caption(
                f"The cohort had {charts.describe_bin(methods[method].accuracy[bin_index])}."
            )
        slice_viewer.show_viewer(
            "bins",
            case,
            highlight.panes,
            start=highlight.peak_slice_mm,
            go_to=highlight.peak_slice_mm,
            go_to_id=st.session_state.get("bin_clicks", 0),
            height=PANE_HEIGHT,
        )
    shell.render_suggestion(
        "light up the most uncertain voxels. Are they in a lesion's middle, or at its edge?"
    )


def render_probabilities() -> None:
    cohorts = stored_tables.list_cohorts()
    if not cohorts:
        stored_tables.explain_missing_table("results on a cohort", "detector")
        return
    st.markdown(
        "A probability is **calibrated** if, of 100 marks that are each given 30%, about 30 are "
        "cancer. Then the points lie on the dotted line."
    )
    choice = stored_tables.render_cohort_picker(cohorts)
    reliability = stored_tables.get_reliability(choice)
    if reliability:
        marks_column, men_column, score_column = st.columns(3, gap="medium")
        with marks_column:
            render_reliability("Is this mark cancer?", reliability.lesions, "marks")
        with men_column:
            render_reliability("Does this man have cancer?", reliability.patients, "men")
    else:
        stored_tables.explain_missing_table("tests of calibrated probabilities", "confidence")
        score_column, _ = st.columns(2)
    with score_column:
        st.subheader("The raw score, for comparison")
        methods = {name: regions["gland"] for name, regions in choice.cohort.calibration.items()}
        plotting.draw_chart(charts.plot_voxel_reliability(methods), "voxel_reliability")
        st.markdown(
            "This counts voxels in the gland. Training makes a cancer voxel count more than a "
            "normal one, so a score is not a probability until it has been calibrated."
        )
        if reliability and (calibration := catalog.get_models().detector.calibration):
            st.caption(
                f"The calibration was fitted to {calibration.cohort.describe()}. It holds only "
                "where cancer is about as common. "
                + (
                    "Any of these men who are among those flatter it slightly."
                    if choice.name == stored_tables.HOST
                    else "Here, each man is tested with a fit that left him out."
                )
            )
    shell.render_suggestion("find the point with the widest interval. How many are in its group?")


def render_reliability(
    question: str, reliability: Reliability | None, unit: Literal["marks", "men"]
) -> None:
    st.subheader(question)
    if reliability is None:
        st.markdown(f"This cohort has no {unit} to test.")
        return
    plotting.draw_chart(charts.plot_reliability(reliability, unit), f"{unit}_reliability")
    st.markdown(charts.format_reliability(reliability, unit))


def render_added_value() -> None:
    st.markdown(
        "Once you know a mark's score, does a measure of uncertainty help to tell a cancer from a "
        "false alarm?"
    )
    tables = stored_tables.load_confidence_tables()
    if tables is None:
        stored_tables.explain_missing_table("comparisons of the uncertainties", "confidence")
        return
    if not tables.signals:
        st.info(
            "These weights can't answer that. The comparison needs these networks: "
            f"{', '.join(REQUIRED_DETECTORS)}."
        )
        return
    st.markdown(f"**{describe_signals(tables.signals)}**")
    chart_column, side = st.columns([2, 1], gap="medium")
    with chart_column:
        plotting.draw_chart(charts.plot_signal_gains(tables.signals), "signal_gains")
    with side, st.container(key="side"):
        st.markdown(
            "**AUROC** is how often a cancer is ranked above a false alarm. A measure adds to the "
            "score if its whole 95% interval lies above the dashed line."
        )
        st.markdown(
            "**Evidential uncertainty**: how little evidence the network counted.  \n"
            "**Disagreement**: how far networks that were trained apart differ.  \n"
            "**MC dropout**: how unsure 20 passes are, each with part of a network off."
        )
        st.markdown(
            "**Corrupted scans** are real scans with a simulated artifact. For **left-out "
            "hospitals**, the networks trained on one hospital and read the others."
        )
    st.markdown(format_signal_table(tables.signals))
    shell.render_suggestion(
        "find the measure that correlates most with the score. Can it tell you anything new?"
    )


with shell.render_heading("When the model says that it is unsure, is it wrong more often?"):
    st.title("Calibration")
topic = st.segmented_control(
    "Topic",
    TOPICS,
    default=TOPICS[0],
    required=True,
    label_visibility="collapsed",
    key="view",  # not "topic", which How it works binds to other options
    bind="query-params",
)
match topic:
    case "Uncertainty":
        render_uncertainty()
    case "Probabilities":
        render_probabilities()
    case _:
        render_added_value()
