from functools import partial

import streamlit as st

from prostate_demo.errors import CaseError
from prostate_demo.ui import case_details, downloads, shell
from prostate_demo.ui.state import session, worker
from prostate_demo.ui.viewer import outline_editor, slice_viewer
from prostate_demo.ui.viewer.task_layout import create_task_layout

with shell.render_heading("Where is the outline wrong, and does fixing it change the answer?"):
    st.title("Correct the outline")
case = shell.render_case_picker(original=True)
task, images, side = create_task_layout()
edits = slice_viewer.get_viewer_state("editor", case).edits
gland = outline_editor.apply_edits(case, edits)


def discard_edits() -> None:
    slice_viewer.update_viewer_state("editor", case, edits=())
    session.store_correction(case, None)


def rerun_analysis() -> None:
    """Analyze and store in one step, since any Streamlit call in between may end the run."""
    analysis = case.analysis
    job = partial(
        case.models.analyze, analysis.case, gland=gland, segmentation=analysis.segmentation
    )
    is_changed = not outline_editor.is_same_outline(gland, analysis.gland)
    session.store_correction(case, worker.run_job(job) if is_changed else None)


with task:
    st.markdown("Worst slice first. **Brush** adds gland and fills a loop; **Eraser** removes it.")
    button_container = st.container(horizontal=True)
    is_current = outline_editor.is_same_outline(
        gland, session.apply_correction(case).analysis.gland
    )
    if button_container.button("Rerun the analysis", type="primary", disabled=is_current):
        try:
            with st.spinner("Analyzing your outline"):
                rerun_analysis()
            st.rerun()
        except CaseError as error:
            st.error(shell.escape_markdown(str(error)))
    corrected = session.apply_correction(case)
    with button_container.popover("Discard", disabled=not edits and not corrected.is_corrected):
        st.button("Discard all edits to this case", on_click=discard_edits)

with side:
    if not is_current:
        st.markdown(
            f"Your outline holds **{gland.volume_ml:.1f} ml**, and has not been analyzed yet."
        )
    if corrected.is_corrected:
        st.markdown(case_details.format_correction_table(case, corrected))
        for warning in corrected.analysis.warnings:
            st.warning(shell.escape_markdown(warning))
    else:
        st.markdown(f"The model's outline holds **{case.analysis.gland_volume_ml:.1f} ml**.")
    if corrected.is_corrected and is_current:
        downloads.render_result_download(corrected)
        shell.render_page_link("read", "See it on Read")
    shows_reference = case.reference.gland is not None and st.toggle("Show the reference gland")
    st.caption(
        "**Dice** is overlap with the true outline, from 0 to 1. The model predicts it for each "
        "slice from how much its own passes differ. Only you see your edits, and reloading the "
        "page forgets them."
    )
    shell.render_suggestion("fix only the three worst slices. How much does the volume change?")

with images:
    outlines = slice_viewer.build_reference_outlines(case, ["gland"] if shows_reference else [])
    slice_viewer.show_viewer(
        "editor",
        case,
        outline_editor.build_editor_panes(case, outlines),
        start=outline_editor.find_worst_slice_center(case),
        single_pane=True,
        height="clamp(280px, 100vh - 315px, 800px)",
        editor=outline_editor.build_editor(case),
    )
