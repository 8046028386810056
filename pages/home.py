import streamlit as st

from prostate_demo.datasets.teaching_cases import CREDIT
from prostate_demo.errors import ProstateDemoError
from prostate_demo.teaching import challenge
from prostate_demo.ui import shell
from prostate_demo.ui.fetch_offer import render_fetch_offer
from prostate_demo.ui.lessons import case_text, markup, thumbnails
from prostate_demo.ui.lessons.challenge import render_challenge
from prostate_demo.ui.state import catalog
from prostate_demo.ui.viewer import slice_viewer

PAPERS = (
    "The methods are those of [Pan et al. 2019](https://arxiv.org/abs/1903.02500), for the gland, "
    "and [Hung et al. 2024](https://arxiv.org/abs/2407.01146), for cancer."
)


def render_showcase(case_id: str) -> None:
    shell.stop_if_blinded(case_id)
    with st.container(), st.spinner("Analyzing this case"):
        case = catalog.get_analyzed_case(entries[case_id])
    panes = slice_viewer.build_answer_panes(case)
    slice_viewer.show_viewer(
        "showcase", case, panes, single_pane=True, minimal=True, height="var(--lesson-pane-height)"
    )
    markup.render_text(case_text.get_teaching_point(case), heading=f"{case.entry.label}.")
    shell.render_page_link("read", "Open it in the full viewer", case=case_id)
    if case_id.startswith("ProstateX"):
        markup.render_text(CREDIT, "lesson-small")


def render_first_screen() -> None:
    blinded_id = shell.get_blinded_case_id()
    default_ids = [*challenge.list_showcase_ids(entries), *entries]
    shown_id = st.query_params.get("show") or next(
        case_id for case_id in default_ids if case_id != blinded_id
    )
    if shown_id not in entries:
        message = f'This server has no case "{shown_id[:60]}": choose one of the thumbnails.'
        st.warning(shell.escape_markdown(message))
        shown_id = default_ids[0]
    with st.container(key="home"):
        pitch, showcase, more = st.container(), st.container(key="hero"), st.container()
    with pitch:
        markup.render_text(
            "See an AI read a prostate MRI, and learn when not to trust it.", "home-pitch"
        )
        case_ids = ",".join(challenge.choose_challenge_cases(entries))
        st.button(
            challenge.TITLE,
            "challenge_start",
            on_click=st.query_params.from_dict,
            args=({"challenge": case_ids},),
            type="primary",
        )
        markup.render_text("Three cases, about three minutes, no medical training.", "lesson-small")
    with more:
        markup.render_text("", heading="Or see what it makes of another case")
        thumbnails.render_thumbnail_buttons(shown_id, "show")
        render_fetch_offer()
        with st.container(horizontal=True):
            shell.render_page_link("lessons", "Teach a class")
            shell.render_page_link("your_scan", "Analyze your own scan")
        st.caption(PAPERS)
        shell.render_suggestion("find the case on which the AI is most wrong.")
    with showcase:
        try:
            render_showcase(shown_id)
        except ProstateDemoError as error:
            st.error(shell.escape_markdown(str(error)))
    thumbnails.render_thumbnail_images()


entries, lesson = catalog.list_entries(), None
with shell.render_heading(""):
    title = st.empty()
markup.render_style()
with st.container():
    try:
        if "challenge" in st.query_params:
            lesson = challenge.parse_challenge(st.query_params["challenge"], entries)
    except ProstateDemoError as error:
        st.warning(shell.escape_markdown(str(error)))
title.title(lesson.title if lesson else "prostate-demo")
if lesson:
    render_challenge(lesson)
else:
    render_first_screen()
