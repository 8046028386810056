import streamlit as st

from prostate_demo.evaluation.experiments.detector_tables import CUT_OFFS
from prostate_demo.evaluation.metrics.froc import OperatingPoint
from prostate_demo.evaluation.metrics.patient_outcomes import count_patient_outcomes
from prostate_demo.ui import shell
from prostate_demo.ui.charts import plotting
from prostate_demo.ui.charts.froc import plot_froc
from prostate_demo.ui.charts.icon_array import format_icon_array
from prostate_demo.ui.state import catalog, stored_tables
from prostate_demo.ui.viewer import slice_viewer

with shell.render_heading("How many false alarms would you accept, to miss one cancer fewer?"):
    st.title("Thresholds")
plotting.load_figure_styles()
cohorts = stored_tables.list_cohorts()
if not cohorts:
    stored_tables.explain_missing_table("results on a cohort", "detector")
    st.stop()
side, icons, chart = st.columns([1.05, 1.05, 2], gap="medium")

with side, st.container(key="side"):
    st.markdown(
        "**Score** is how much a place looks like cancer, and **uncertainty** is how little "
        "evidence the model has. It marks what passes both sliders: drag them."
    )
    sliders = st.container()
    selected = stored_tables.render_cohort_picker(cohorts)
    with_high_b, without_high_b = map(catalog.get_models().get_thresholds, (True, False))
    defaults = with_high_b if selected.has_high_b else without_high_b
    with sliders:
        thresholds = slice_viewer.show_threshold_sliders("sliders", defaults)

readings = tuple(selected.cohort.readings["detector"])
point = OperatingPoint.from_readings(readings, thresholds)

with icons:
    st.markdown("**Of 100 men like these** (95% interval)")
    st.html(format_icon_array(count_patient_outcomes(readings, thresholds)))

with chart:
    st.markdown(
        f"Cancers found: **{point.sensitivity.value:.0%}** ({point.sensitivity.low:.0%} to "
        f"{point.sensitivity.high:.0%}). False alarms per man: "
        f"**{point.false_positives.value:.2f}** ({point.false_positives.low:.2f} to "
        f"{point.false_positives.high:.2f})."
    )
    froc = st.container()
    cut_offs = st.pills(
        "Add the curve for an uncertainty cut-off, which hides whatever is more uncertain",
        CUT_OFFS,
        selection_mode="multi",
        format_func="{:.1f}".format,
        key="cut_off",
        bind="query-params",
    )
    with froc:
        baseline_readings = tuple(selected.cohort.readings.get("baseline", ()))
        plotting.draw_chart(
            plot_froc(readings, baseline_readings, thresholds, point, cut_offs), "froc"
        )

default_scores = f"{with_high_b.score:.2f}"
if with_high_b != without_high_b:
    default_scores += f" with high-b and {without_high_b.score:.2f} without"
st.caption(
    "Each point on this **FROC curve** is one score threshold. It counts every cancer and every "
    "false alarm, whereas a man is drawn as found if any of his cancers is marked. Cut-offs of 0.7 "
    "and up touch only scores from 0.35 to 0.65, so their curves may coincide. Read uses these "
    f"sliders too; until you move them, its score threshold is {default_scores}."
)
shell.render_suggestion(
    "set the score that you would want for a screening test. What does it cost?"
)
