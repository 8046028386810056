from functools import partial

import streamlit as st

from prostate_demo.datasets.teaching_cases import CREDIT
from prostate_demo.imaging.case import ROLE_NAMES, Role
from prostate_demo.io.loading import OMIT_SERIES
from prostate_demo.ui import case_details, server, shell
from prostate_demo.ui.downloads import render_result_download
from prostate_demo.ui.fetch_offer import render_fetch_offer
from prostate_demo.ui.state import fetching, session, uploads
from prostate_demo.ui.state.catalog import AnalyzedCase
from prostate_demo.ui.state.uploads import Upload, UploadedFile
from prostate_demo.ui.viewer import slice_viewer

VIEWER_KEY = "upload_viewer"
POLL_SECONDS = 0.4
MAX_LISTED_ITEMS = 6


def take_files(uploader_key: str) -> None:
    """Move the files from the uploader, which a page change would empty, into the session."""
    files = [UploadedFile(file.name, file.getvalue()) for file in st.session_state[uploader_key]]
    if files:
        session.change_upload(partial(uploads.add_files, new_files=files))
        session.release_uploader(uploader_key)


def choose_series(role: Role, selectbox_key: str) -> None:
    label = st.session_state[selectbox_key]
    session.change_upload(partial(uploads.choose_series, role=role, label=label))


def render_uploader() -> None:
    if server.is_on_space():
        st.warning("This is a public server. Do not send a scan that could identify anyone.")
    uploader_container = st.container()
    is_directory = st.toggle("Upload a whole folder")
    uploader_key = session.get_uploader_key()
    uploader_container.file_uploader(
        "NIfTI, MHA, NRRD or DICOM files, or a zip",
        accept_multiple_files="directory" if is_directory else True,
        key=uploader_key,
        on_change=take_files,
        args=(uploader_key,),
    )


def render_file_list(upload: Upload) -> None:
    items = upload.items
    if len(items) > MAX_LISTED_ITEMS:
        st.text(f"{items[0]} and {len(items) - 1:,} more files")
        return
    for item in items:
        remove_item = partial(session.change_upload, partial(uploads.remove_item, item=item))
        st.button(
            f"Remove {shell.escape_markdown(item)}",
            icon=":material/close:",
            type="tertiary",
            on_click=remove_item if len(items) > 1 else session.forget_upload,
        )


def render_series_pickers(upload: Upload) -> None:
    inputs = upload.analyzed_case.analysis.case.inputs if upload.analyzed_case else {}
    for role, role_name in ROLE_NAMES.items():
        selectbox_key = f"series {role}"
        st.session_state[selectbox_key] = upload.choices.get(role)
        st.selectbox(
            role_name,
            upload.series_labels if role == "t2" else [*upload.series_labels, OMIT_SERIES],
            index=None,
            placeholder=inputs.get(role, "Not found" if inputs else "Choose a series"),
            key=selectbox_key,
            on_change=choose_series,
            args=(role, selectbox_key),
        )


def render_result(case: AnalyzedCase) -> None:
    analysis = case.analysis
    with st.container():
        inputs = (f"{ROLE_NAMES[role]} is {label}" for role, label in analysis.case.inputs.items())
        st.subheader(shell.escape_markdown(analysis.case.name))
        st.text("; ".join(inputs) + "; with your corrected outline" * case.is_corrected)
        if analysis.cancer_probability is not None:
            st.markdown(case_details.format_cancer_probability(analysis))
        for warning in slice_viewer.list_unflagged_warnings(analysis):
            st.warning(shell.escape_markdown(warning))
    panes = slice_viewer.build_answer_panes(case)
    slice_viewer.show_viewer(
        VIEWER_KEY, case, panes, findings=analysis.detection is not None, reports=True
    )
    shell.render_suggestion("go to Break the model. Your scan is in the case list on every page.")


def render_introduction() -> None:
    st.markdown(
        "Give an axial **T2**, and for lesions an **ADC** map and a **high-b** diffusion image, "
        "at once or one by one. A whole DICOM study is fine: the right series are chosen, and "
        "you can change them."
    )
    st.subheader("No scan to hand?")
    render_fetch_offer()
    if not fetching.list_unfetched_cases():
        st.success("The real teaching cases are in the case list.")
    st.caption(CREDIT)
    shell.render_suggestion("upload a T2 alone. What can the model still tell you?")


@st.fragment(run_every=POLL_SECONDS)
def rerun_when_analyzed() -> None:
    """Poll, since a run that blocked would leave the earlier scan's result on the screen."""
    if not session.is_upload_pending():
        st.rerun()
    st.status("Reading and analyzing your scan. You can leave this page.")


with shell.render_heading("What does the model make of your own scan?"):
    st.title("Your scan")
with st.container(key="upload_layout"):
    upload_container = st.container(key="upload")
    result_container = st.container(key="upload_result")
    options_container = st.container(key="upload_options")
is_pending = session.is_upload_pending()
upload = Upload() if is_pending else session.wait_for_upload()
case = upload.analyzed_case and session.apply_correction(upload.analyzed_case)

with upload_container:
    render_uploader()
    render_file_list(upload)

with options_container:
    if len(upload.series_labels) > 1 or (upload.series_labels and not case):
        render_series_pickers(upload)
    if case:
        render_result_download(case, slice_viewer.get_viewer_state(VIEWER_KEY, case).thresholds)
    if session.has_upload():
        st.button("Forget this scan", icon=":material/delete:", on_click=session.forget_upload)
    st.caption(
        "Only you can see your scan. It is deleted from disk once read, and from memory "
        "two minutes after you close or reload this tab."
    )

with result_container:
    if is_pending:
        rerun_when_analyzed()
    elif case:
        render_result(case)
    else:
        if upload.error_message:
            st.error(shell.escape_markdown(upload.error_message))
        render_introduction()
