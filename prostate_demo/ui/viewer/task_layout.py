"""The page layout with the task above the viewer on a phone, and beside it otherwise."""

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from prostate_demo.ui.viewer.components import FRONTEND_DIRECTORY


def create_task_layout() -> tuple[DeltaGenerator, DeltaGenerator, DeltaGenerator]:
    """Return the containers for the task, the viewer and the details, in a phone's order."""
    st.html(FRONTEND_DIRECTORY / "task_layout.css")
    layout = st.container(key="task_layout")
    return (
        layout.container(key="task"),
        layout.container(key="images"),
        layout.container(key="side"),
    )
