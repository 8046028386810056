"""The button that downloads the real teaching cases, and the download's progress."""

import streamlit as st

from prostate_demo.datasets.teaching_cases import TEACHING_PATIENTS
from prostate_demo.ui.shell import escape_markdown
from prostate_demo.ui.state.fetching import FETCH, list_unfetched_cases

POLL_SECONDS = 1


def render_fetch_offer() -> None:
    """Draw the button, the progress or the error, and nothing once every case is on disk."""
    if FETCH.is_running:
        _render_progress()
    elif unfetched_count := len(list_unfetched_cases()):
        if FETCH.error_message:
            st.error(escape_markdown(FETCH.error_message))
        st.button(
            f"Download {unfetched_count} real teaching case{'s' * (unfetched_count > 1)}",
            icon=":material/download:",
            on_click=FETCH.start,
        )


@st.fragment(run_every=POLL_SECONDS)
def _render_progress() -> None:
    if not FETCH.is_running:
        st.rerun()
    completed_count, total_count = FETCH.completed_count, len(TEACHING_PATIENTS)
    st.progress(
        completed_count / total_count,
        f"Downloading real cases: {completed_count} of {total_count}. You can leave this page.",
    )
