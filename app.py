"""Streamlit's entry point."""

from prostate_demo.ui.shell import navigate

navigate()
