"""The button that downloads a case's result directory as a zip."""

from functools import partial

import streamlit as st

from prostate_demo.detection.candidates import Thresholds
from prostate_demo.export.download import build_download, get_download_filename
from prostate_demo.ui.shell import escape_markdown
from prostate_demo.ui.state.catalog import AnalyzedCase


def render_result_download(case: AnalyzedCase, thresholds: Thresholds | None = None) -> None:
    """Draw the button. If a requested DICOM SEG can't be written, say why and offer the rest.

    Args:
        case: The result to download.
        thresholds: Those on the screen, which decide the reported lesions; by default, the case's.
    """
    with_dicom_seg = bool(case.analysis.case.dicom_headers) and st.checkbox(
        "Add a DICOM SEG, which names the patient"
    )
    build = partial(
        build_download, case.analysis, with_dicom_seg=with_dicom_seg, thresholds=thresholds
    )
    # Only a SEG can fail, so only then is the zip built before the click.
    download = (
        case.extras.get(f"download with SEG at {thresholds}", build) if with_dicom_seg else None
    )
    if download and download.dicom_seg_error:
        reason = escape_markdown(download.dicom_seg_error)
        st.warning(f"The download has every file but the DICOM SEG. {reason}")
    st.download_button(
        "Download the results",
        lambda: (download or build()).content,
        get_download_filename(case.analysis),
        "application/zip",
        on_click="ignore",
        type="primary",
        icon=":material/download:",
    )
