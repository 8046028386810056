"""What every page shares: navigation, the heading with its case picker, notices and the footer."""

import html
import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import NoReturn

import streamlit as st
from streamlit.delta_generator import DeltaGenerator
from streamlit.runtime.scriptrunner import get_script_run_ctx

from prostate_demo.errors import ProstateDemoError
from prostate_demo.paths import APP_ROOT
from prostate_demo.ui.lessons import store
from prostate_demo.ui.state import catalog, expiry, session
from prostate_demo.ui.state.catalog import AnalyzedCase
from prostate_demo.ui.viewer import components

# By menu group: the title of each file in pages/, whose stem is also its URL path.
PAGES = {
    "Learn": {
        "home": "Home",
        "read": "Read",
        "segment": "Segment",
        "thresholds": "Thresholds",
        "calibration": "Calibration",
        "break_the_model": "Break the model",
        "how_it_works": "How it works",
    },
    "Teach": {"lessons": "Lessons", "class": "Class", "lesson_builder": "Build a lesson"},
    "Research": {
        "your_scan": "Your scan",
        "compare": "Compare",
        "cohort": "Cohort",
        "correct": "Correct the outline",
    },
}
_HIDDEN_PAGES = {"lesson_builder"}
_PAGES_WITHOUT_CASE = {"", "cohort", *PAGES["Teach"]}  # URL paths that carry no `case` key
# A root URL with any of these keys is a link to Read.
_READ_KEYS = set(
    "case slice score uncertainty yourself plane zoom overlay pane center cursor".split()
)
_MAX_QUOTED_LENGTH = 60
_PICKER_WIDTH_PX = 260

_is_navigating = ContextVar("is_navigating", default=False)
_picker_container: ContextVar[DeltaGenerator] = ContextVar("picker_container")
_notice_container: ContextVar[DeltaGenerator] = ContextVar("notice_container")


def navigate() -> None:
    """Run the page that the URL names, inside the shell."""
    st.set_page_config(layout="wide", page_icon="\N{LEFT-POINTING MAGNIFYING GLASS}")
    page = st.navigation(_create_pages(), position="top")
    expiry.watch_session()
    session.release_replaced_upload()
    token = _is_navigating.set(True)
    try:
        context = get_script_run_ctx()
        is_link_followed = "url_path" not in st.session_state or bool(
            context and context.is_history_navigation
        )
        is_read_link = (
            is_link_followed and not page.url_path and not _READ_KEYS.isdisjoint(st.query_params)
        )
        if not is_read_link and (is_link_followed or st.session_state["url_path"] != page.url_path):
            _apply_linked_case(page.url_path)
        with st.container(key="shell"):
            st.html(components.get_page_style())
            st.html(_format_footer())
            link = {"redirect": "read"} if is_read_link else _build_link_data(page.url_path)
            components.mount_component("link", session.LINK, link)
        if not is_read_link:
            page.run()
    except ProstateDemoError as error:
        st.error(escape_markdown(str(error)))
    finally:
        _is_navigating.reset(token)


@contextmanager
def render_heading(question: str) -> Iterator[None]:
    """Draw the page's first line. Call `st.title` inside; `render_case_picker` may follow."""
    if not _is_navigating.get():  # after a restart, Streamlit runs a linked page without app.py
        navigate()
        st.stop()
    with st.container(horizontal=True, vertical_alignment="center", gap="medium", key="heading"):
        title_container = st.container(width="content", key="title")
        st.container(key="question").markdown(question)
        _picker_container.set(st.container(width=_PICKER_WIDTH_PX, key="picker"))
    # Always present, so that a notice does not shift, and thereby remount, the elements below.
    _notice_container.set(st.container(key="notices"))
    _render_session_notices()
    with title_container:
        yield


def render_case_picker(*, original: bool = False) -> AnalyzedCase:
    """Put the case list in the heading and return the selected case, once it is analyzed.

    Stops the page while the visitor's class is reading that case blind.

    Args:
        original: Return the model's own outline even if the visitor has corrected it.

    Raises:
        ProstateDemoError: The case was refused. `navigate` shows the message.
    """
    waiting_container = st.container(key="waiting")
    if session.get_case_id() == session.UPLOAD:  # its label is known only once it has been read
        with waiting_container, st.spinner("Analyzing your scan"):
            session.wait_for_upload()
    labels = session.get_case_labels()
    st.session_state["case_picker"] = case_id = session.get_case_id()
    _picker_container.get().selectbox(
        "Case",
        labels,
        format_func=labels.__getitem__,
        key="case_picker",
        on_change=_choose_picked_case,
        label_visibility="collapsed",
    )
    stop_if_blinded(case_id)
    with waiting_container, st.spinner("Analyzing this case"):
        case = session.get_original_case() if original else session.get_selected_case()
    _render_case_notices(case)
    return case


def explain_missing_diffusion(case: AnalyzedCase, consequence: str) -> bool:
    """For a case with a T2 alone, say why there is nothing to show and return True.

    Args:
        case: The selected case.
        consequence: A clause such as "there is no lesion score to calibrate".
    """
    if case.analysis.detection is not None:
        return False
    st.info(
        f"This case has a T2 alone, so {consequence}. "
        "The detector needs an ADC map or a high-b diffusion image."
    )
    if case.entry.source == "upload":
        render_page_link("your_scan", "Add an ADC map or a high-b image")
    return True


def require_diffusion(case: AnalyzedCase, consequence: str) -> None:
    """Like `explain_missing_diffusion`, and stop the page if the case has a T2 alone."""
    if explain_missing_diffusion(case, consequence):
        st.stop()


def get_blinded_case_id() -> str | None:
    """Return the id of the case whose answer this visitor's class must not see yet."""
    return store.get_blinded_case_id(session.get_visitor_key())


def stop_if_blinded(case_id: str) -> None:
    """Stop the page, saying why, if the visitor's class is reading `case_id` blind."""
    if case_id == get_blinded_case_id():
        st.info(
            "Your class is reading this case, so its answer stays hidden until your teacher "
            "reveals it. Choose another case, or go back to the class."
        )
        render_page_link("class", "Back to the class")
        st.stop()


def switch_page(name: str, case_id: str | None = None, **query: str) -> NoReturn:
    """Go to `pages/<name>.py` with the URL keys in `query`, selecting `case_id` if given."""
    if case_id is not None:
        session.choose_case(case_id)
    st.switch_page(_get_page_path(name), query_params=query)


def render_page_link(name: str, label: str, **query: str) -> None:
    """Draw a link to `pages/<name>.py` with the URL keys in `query`."""
    st.page_link(
        _get_page_path(name), label=label, icon=":material/arrow_forward:", query_params=query
    )


def render_suggestion(suggestion: str) -> None:
    """Draw the "Try this" line that ends each page."""
    st.markdown(f"**Try this:** {suggestion}")


def escape_markdown(text: str) -> str:
    """Return `text` with its punctuation escaped, so that Markdown shows it literally."""
    return re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", text)


def _get_page_path(name: str) -> Path:
    return APP_ROOT / "pages" / f"{name}.py"


def _create_pages() -> dict[str, list[st.Page]]:
    return {
        group: [
            st.Page(
                _get_page_path(name),
                title=title,
                default=name == "home",
                visibility="hidden" if name in _HIDDEN_PAGES else "visible",
            )
            for name, title in titles.items()
        ]
        for group, titles in PAGES.items()
    }


def _apply_linked_case(url_path: str) -> None:
    """Select the URL's case on arriving at a page. While on a page, the server owns the choice."""
    case_id = st.query_params.get("case")
    is_known = case_id in session.get_case_labels()
    if case_id and is_known:
        session.choose_case(case_id)
    st.session_state.update(url_path=url_path, unknown_case=None if is_known else case_id)


def _choose_picked_case() -> None:
    session.choose_case(st.session_state["case_picker"])
    st.session_state["unknown_case"] = None


def _build_link_data(url_path: str) -> dict[str, object]:
    case_id = session.get_case_id()
    return {
        "page": url_path,  # so that the component runs again on each page
        "staleKeys": [] if url_path else sorted(_READ_KEYS),
        "showsCase": url_path not in _PAGES_WITHOUT_CASE,
        "case": None if case_id == session.UPLOAD else case_id,
        "visitorKey": session.get_visitor_key(),
        "sessionToken": session.get_session_token(),
        "hasUpload": session.has_upload(),
    }


def _render_session_notices() -> None:
    notices = _notice_container.get()
    if case_id := st.session_state.get("unknown_case"):
        quoted = escape_markdown(case_id[:_MAX_QUOTED_LENGTH])
        notices.warning(
            f'The link names the case "{quoted}", which this server does not have, '
            "so another case is selected. Choose one from the case list."
        )
    if session.is_upload_lost():
        notices.warning(
            "Your upload was forgotten when this page reloaded or lost its connection. "
            "Upload it again on Your scan."
        )


def _render_case_notices(case: AnalyzedCase) -> None:
    notices = _notice_container.get()
    if case.is_corrected:
        notices.caption("**Edited:** these results use your corrected outline.")
    if case.entry.is_out_of_fold:
        notices.caption(
            "**Out of fold:** the weights trained on this patient, so only the ensemble members "
            "that did not are used here."
        )
    if case.entry.trained_on:
        notices.caption("**Trained on:** the model learned from this patient, so this is no test.")
    elif case.entry.segmenter_trained_on:
        notices.caption("**Outline trained on:** the segmenter learned from this patient's gland.")


def _format_footer() -> str:
    details = f"{catalog.get_models().training_summary} Weights: {catalog.get_weights_name()}."
    return (
        '<div class="notice"><strong>Not for diagnosis.</strong> For teaching and research. '
        f'<span class="notice-details">{html.escape(details)}</span></div>'
    )
