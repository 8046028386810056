"""One visitor's state: the selected case, the upload and the corrected outlines. None is shared."""

import re
import secrets
from collections.abc import Callable
from concurrent.futures import Future
from typing import cast

import numpy as np
import streamlit as st
from streamlit.runtime.memory_uploaded_file_manager import MemoryUploadedFileManager
from streamlit.runtime.scriptrunner import get_script_run_ctx

from prostate_demo.analysis import Analysis
from prostate_demo.errors import CaseError
from prostate_demo.ui.state import catalog, expiry, uploads, worker
from prostate_demo.ui.state.catalog import AnalyzedCase
from prostate_demo.ui.state.uploads import Upload
from prostate_demo.ui.viewer import components

LINK = "link"  # the key of the component in link.js
UPLOAD = uploads.UPLOAD_ID
VISITOR_COOKIE = "prostate-demo-visitor"
MAX_CORRECTIONS = 8  # per visitor; each holds a whole analysis
_VISITOR_KEY_PATTERN = re.compile(r"[\w-]{16,64}", re.ASCII)


def get_visitor_key() -> str:
    """Return the random key that identifies this browser across tabs and server restarts.

    The cookie gives it on a session's first run. link.js reports it where the cookie is missing.
    """
    for key in (_get_link_report().get("key"), st.context.cookies.get(VISITOR_COOKIE)):
        if isinstance(key, str) and _VISITOR_KEY_PATTERN.fullmatch(key):
            return key
    return get_session_token()


def get_session_token() -> str:
    """Return a random value that changes on a reload, which starts a new session."""
    return str(st.session_state.setdefault("session_token", secrets.token_hex(16)))


def is_upload_lost() -> bool:
    """Return whether this tab had an upload in an earlier session, and has had none since."""
    return bool(_get_link_report().get("isUploadLost")) and "upload" not in st.session_state


def get_case_labels() -> dict[str, str]:
    """Return the label of each case that this visitor can open, by case id."""
    labels = {case_id: entry.label for case_id, entry in catalog.list_entries().items()}
    if (future := st.session_state.get("upload")) is None:
        return labels
    name = future.result().name if future.done() else ""
    return {UPLOAD: f"Your scan: {name}" if name else "Your scan"} | labels


def get_case_id() -> str:
    """Return the id of the selected case, which is the first one until another is chosen."""
    labels = get_case_labels()
    if st.session_state.get("case") not in labels:
        choose_case(next(iter(labels)))
    return str(st.session_state["case"])


def choose_case(case_id: str) -> None:
    """Select a case on every page."""
    st.session_state["case"] = case_id


def get_original_case() -> AnalyzedCase:
    """Return the selected case with the model's own outline, waiting for its analysis.

    Raises:
        ProstateDemoError: The case was refused.
    """
    if (case_id := get_case_id()) != UPLOAD:
        return catalog.get_analyzed_case(catalog.list_entries()[case_id])
    upload = wait_for_upload()
    if upload.analyzed_case is None:
        raise CaseError(upload.error_message)
    return upload.analyzed_case


def get_selected_case() -> AnalyzedCase:
    """Like `get_original_case`, but with this visitor's corrected outline if there is one."""
    return apply_correction(get_original_case())


def apply_correction(original: AnalyzedCase) -> AnalyzedCase:
    """Return this visitor's corrected version of `original`, or `original` if there is none.

    If an upload has changed since, the outline is kept only if its T2 is still the same.
    """
    corrected = _get_corrections().get(original.entry.id)
    if corrected is None or corrected.key == original.key:
        return corrected or original
    case, old_t2, analysis = original.analysis.case, corrected.analysis.case.t2, None
    if np.array_equal(case.t2.data, old_t2.data) and np.array_equal(
        case.t2.grid.affine, old_t2.grid.affine
    ):
        segmentation = corrected.analysis.segmentation
        analysis = worker.run_job(lambda: original.models.analyze(case, segmentation=segmentation))
    store_correction(original, analysis)
    return apply_correction(original)


def store_correction(original: AnalyzedCase, analysis: Analysis | None) -> None:
    """Show `analysis` in place of `original`'s, to this visitor only. None reverts it.

    Raises:
        CaseError: The visitor already has `MAX_CORRECTIONS` other corrected cases.
    """
    corrections, entry = _get_corrections(), original.entry
    if analysis is None:
        corrections.pop(entry.id, None)
    elif entry.id in corrections or len(corrections) < MAX_CORRECTIONS:
        corrections[entry.id] = AnalyzedCase(entry, analysis, original.reference, True)
    else:
        raise CaseError(
            f"You have corrected {len(corrections)} cases ({', '.join(corrections)}), and the "
            f"limit is {MAX_CORRECTIONS}: download one of them and revert it, then try again."
        )


def has_upload() -> bool:
    """Return whether the visitor has an upload: pending, analyzed or refused."""
    return st.session_state.get("upload") is not None


def is_upload_pending() -> bool:
    """Return whether the latest change to the upload is still being read or analyzed."""
    return has_upload() and not st.session_state["upload"].done()


def wait_for_upload() -> Upload:
    """Return the outcome of the latest change to the upload, or an empty one if there is none."""
    future: Future[Upload] | None = st.session_state.get("upload")
    return future.result() if future else Upload()


def change_upload(change: Callable[[Upload], Upload]) -> None:
    """Select the upload and apply `change` to it in the background.

    The future replaces the earlier result at once, so no page can show that result again.
    """
    st.session_state["upload"] = uploads.submit_change(st.session_state.get("upload"), change)
    st.session_state["is_upload_replaced"] = True
    choose_case(UPLOAD)


def get_uploader_key() -> str:
    """Return the file uploader's widget key, which changes each time it is released."""
    return f"uploader {st.session_state.get('released_uploader_count', 0)}"


def release_uploader(uploader_key: str) -> None:
    """Empty the file uploader, and drop Streamlit's copy of its files."""
    if context := get_script_run_ctx():
        manager = cast("MemoryUploadedFileManager", context.uploaded_file_mgr)
        for file in st.session_state[uploader_key]:
            manager.remove_file(context.session_id, file.file_id)
    st.session_state["released_uploader_count"] = (
        st.session_state.get("released_uploader_count", 0) + 1
    )


def forget_upload() -> None:
    """Drop the upload and everything that was derived from it."""
    st.session_state.update(upload=None, is_upload_replaced=True)
    st.session_state.pop("predictions", None)
    _get_corrections().pop(UPLOAD, None)


def release_replaced_upload() -> None:
    """At the start of a run, drop the last references to a replaced or forgotten upload."""
    if st.session_state.pop("is_upload_replaced", False):
        expiry.release_widget_callbacks()


def _get_corrections() -> dict[str, AnalyzedCase]:
    corrections: dict[str, AnalyzedCase] = st.session_state.setdefault("corrections", {})
    return corrections


def _get_link_report() -> dict[str, object]:
    report = components.get_component_state(LINK, "visitor")
    return report if isinstance(report, dict) else {}
