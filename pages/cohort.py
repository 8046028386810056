from collections.abc import Sequence
from functools import partial

import streamlit as st

from prostate_demo.evaluation.metrics.referral import REFERRED_FRACTIONS
from prostate_demo.export.report import read_report
from prostate_demo.export.summary import encode_summary_csv
from prostate_demo.ui import cohort_table, shell
from prostate_demo.ui.charts import plotting
from prostate_demo.ui.charts.referral import plot_referral_curves
from prostate_demo.ui.state import catalog, cohorts, stored_tables
from prostate_demo.ui.state.cohorts import CohortSource
from prostate_demo.ui.state.triage import MIN_CURVE_CASES, ReferralCurves, Triage, TriageRow

POLL_SECONDS = 2
QUOTED_FRACTION = 0.2
DESTINATIONS = {"Read": "read", "Segment": "segment", "Correct": "correct"}


def render_rows(source: CohortSource, rows: Sequence[TriageRow], destination: str) -> None:
    blinded_case_id = shell.get_blinded_case_id()
    rows = [row for row in rows if row.id != blinded_case_id]
    clicked_id = cohort_table.render_table(rows)
    if row := next((row for row in rows if row.id == clicked_id), None):
        if source == "batch" and not is_in_catalog(row):
            show_stored_result(row)
        else:
            shell.switch_page(destination, row.id)
    if source != "batch" and (calibration := catalog.get_models().detector.calibration):
        st.caption(f"Probabilities are calibrated on {calibration.cohort.describe()}.")
    if summaries := [row.summary for row in rows if row.summary]:
        st.download_button(
            "Download summary.csv",
            partial(encode_summary_csv, summaries),
            f"{source}-summary.csv",
            "text/csv",
            on_click="ignore",
            type="tertiary",
            icon=":material/download:",
        )


def is_in_catalog(row: TriageRow) -> bool:
    """A batch's row opens a listed case only if its images, and not just its name, are the same."""
    entry, directory = catalog.list_entries().get(row.id), cohorts.find_result_directory(row.id)
    if entry is None or directory is None:
        return False
    return entry.load()[0].digest == read_report(directory).input_sha256


@st.dialog("Stored result", width="large")
def show_stored_result(row: TriageRow) -> None:
    st.subheader(shell.escape_markdown(row.id))
    directory = cohorts.find_result_directory(row.id)
    if directory and (directory / "report.html").is_file():
        st.caption("To open a batch's cases in the viewer, also pass their scans with `--cases`.")
        st.iframe(directory / "report.html", height=560)
    elif row.summary and row.summary.status == "refused":
        st.error(shell.escape_markdown(row.summary.message))
    else:
        st.error("This result has no report.html: run the batch again to restore it.")


@st.fragment(run_every=POLL_SECONDS)
def render_progress(source: CohortSource, triage: Triage, destination: str) -> None:
    if triage.scores is not None:
        st.rerun()
    rows = list(triage.rows)
    analyzed_count = sum(row.summary is not None for row in rows)
    st.progress(
        analyzed_count / len(rows),
        f"Analyzed {analyzed_count:,} of {len(rows):,} cases. You can leave this page.",
    )
    render_rows(source, rows, destination)


def render_referral(title: str, error_name: str, referral: ReferralCurves, key: str) -> None:
    st.markdown(f"**{title}**")
    plotting.draw_chart(plot_referral_curves(referral, error_name), key)
    ranking, curve = next(iter(referral.curves.items()))
    quoted = curve[REFERRED_FRACTIONS.index(QUOTED_FRACTION)]
    st.caption(
        f"{referral.case_count:,} cases of {curve[0].n:,} patients, with 95% intervals. "
        f"The error is {curve[0].to_text()} over all, and {quoted.to_text()} once "
        f"{QUOTED_FRACTION:.0%} are referred, {ranking[0].lower()}{ranking[1:]}."
    )


def render_scores(source: CohortSource, triage: Triage) -> None:
    if (scores := triage.scores) is None:
        return
    charts = [
        (title, error_name, referral, key)
        for title, error_name, referral, key in (
            ("Outlines", "1 - Dice of the rest", scores.outline_referral, "outline_referral"),
            ("Cancer or not", "Error rate of the rest", scores.cancer_referral, "cancer_referral"),
        )
        if referral
    ]
    st.subheader("Does referring the least trusted cases remove the errors?")
    if not charts:
        st.caption(
            f"This needs at least {MIN_CURVE_CASES} cases that have `gland` or `lesions` labels "
            "and that the model did not train on."
        )
    for column, chart in zip(st.columns(len(charts) or 1), charts, strict=False):
        with column:
            render_referral(*chart)
    if source == "synthetic":
        st.caption("These cases are **synthetic**: they are no evidence of accuracy in patients.")
    if charts:
        st.caption(describe_scoring(triage.rows))
    if source == "host" and scores.cohort:
        shell.render_page_link(
            "thresholds", "Use this cohort on Thresholds", cohort=stored_tables.HOST
        )


def describe_scoring(rows: Sequence[TriageRow]) -> str:
    counts = {
        "Analyzed out of fold, without the ensemble members that trained on them": sum(
            row.is_out_of_fold for row in rows
        ),
        "Left out, since every member trained on them": sum(row.trained_on for row in rows),
        "Left out of Outlines, since the segmenter trained on them": sum(
            row.segmenter_trained_on and row.dice is not None for row in rows
        ),
        "Left out of Outlines, since their gland is model-labelled": sum(
            row.gland_is_model_labelled and row.dice is not None for row in rows
        ),
    }
    return "Any marker counts as a yes, and a refused case as an error. " + " ".join(
        f"{description}: {count:,}." for description, count in counts.items() if count
    )


with shell.render_heading("Which cases need a reader most?"):
    st.title("Cohort")
sources = cohorts.list_sources()
with st.container(horizontal=True, vertical_alignment="bottom", horizontal_alignment="distribute"):
    source = st.segmented_control(
        "Cases",
        sources,
        default=sources[0],
        format_func=cohorts.SOURCE_NAMES.__getitem__,
        required=True,
        key="cohort_source",
        persist_state="session",
    )
    destination_title = st.segmented_control(
        "Click a case to open it in",
        list(DESTINATIONS),
        default="Read",
        required=True,
        key="cohort_destination",
        persist_state="session",
    )
destination = DESTINATIONS[destination_title]

if source == "batch":
    render_rows(source, cohorts.list_batch_rows(), destination)
elif (triage := cohorts.get_triage(source)).scores is None:
    render_progress(source, triage, destination)
else:
    render_rows(source, triage.rows, destination)
    render_scores(source, triage)
if not {"host", "batch"} & set(sources):
    st.caption("For your own cohort, start the app with `--cases DIR` or `--results DIR`.")
shell.render_suggestion(
    "click a heading to sort. Open the lowest predicted Dice: would you correct that outline?"
)
