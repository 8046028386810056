"""A row of buttons that each show a case's middle T2 slice, and nothing of its answer."""

import base64
import io
import logging
import threading

import numpy as np
import PIL.Image
import streamlit as st

from prostate_demo.datasets.teaching_cases import TEACHING_PATIENTS
from prostate_demo.errors import ProstateDemoError
from prostate_demo.imaging.geometry import Box
from prostate_demo.ui import shell
from prostate_demo.ui.state import catalog
from prostate_demo.ui.state.catalog import CatalogEntry

logger = logging.getLogger(__name__)
MAX_REAL_THUMBNAILS = 6
FIELD_OF_VIEW_MM, SIZE_PIXELS = 80.0, 160
# Not on the inference thread, where each thumbnail would wait for an analysis on a cold server.
_THUMBNAIL_URLS: dict[tuple[str, str], str] = {}
_LOAD_LOCK = threading.Lock()


def list_thumbnail_entries() -> list[CatalogEntry]:
    """Return the first real cases, the teaching cases before others, and the synthetic ones."""
    entries = catalog.list_entries().values()
    real = [entry for entry in entries if entry.source != "synthetic"]
    real.sort(key=lambda entry: entry.id not in TEACHING_PATIENTS)
    return real[:MAX_REAL_THUMBNAILS] + [entry for entry in entries if entry.source == "synthetic"]


def render_thumbnail_buttons(selected_id: str, query_key: str) -> None:
    """Draw the buttons, which put their case's id in the URL under `query_key`."""
    with st.container(horizontal=True, key="thumbnails"):
        for index, entry in enumerate(list_thumbnail_entries()):
            st.button(
                shell.escape_markdown(
                    entry.label.replace(" case ", " ").replace("ProstateX-", "Real ")
                ),
                f"thumbnail_{index}",
                on_click=st.query_params.__setitem__,
                args=(query_key, entry.id),
                type="primary" if entry.id == selected_id else "secondary",
            )


def render_thumbnail_images() -> None:
    """Give the buttons their images. Call it last: on a cold server each must be loaded."""
    for index, entry in enumerate(list_thumbnail_entries()):
        if url := get_thumbnail_url(entry):
            selector = f".st-key-thumbnails .st-key-thumbnail_{index} button"
            st.html(f'<style>{selector} {{ background-image: url("{url}"); }}</style>')


def get_thumbnail_url(entry: CatalogEntry) -> str:
    """Return a JPEG as a data URL; empty for a case that can't be read."""
    key = (entry.id, entry.fingerprint)
    if key not in _THUMBNAIL_URLS:
        with _LOAD_LOCK:
            if key not in _THUMBNAIL_URLS:
                _THUMBNAIL_URLS[key] = _encode_thumbnail(entry)
    return _THUMBNAIL_URLS[key]


def _encode_thumbnail(entry: CatalogEntry) -> str:
    try:
        case, reference = entry.load()
    except ProstateDemoError as error:  # the page reports it if the case is chosen
        logger.warning("%s has no thumbnail: %s", entry.id, error)
        return ""
    grid, gland = case.t2.grid, reference.gland
    center_mm = (gland.box if gland and gland.data.any() else grid.box).center_mm
    box = Box.from_center(center_mm, (grid.spacing_mm[0], FIELD_OF_VIEW_MM, FIELD_OF_VIEW_MM))
    (pixels,) = case.t2.resample(grid.cover_box(box, (1, SIZE_PIXELS, SIZE_PIXELS))).data
    levels = np.clip(255 * pixels / max(np.percentile(pixels, 99.5), 1e-30), 0, 255)
    buffer = io.BytesIO()
    PIL.Image.fromarray(levels.astype(np.uint8)).save(buffer, "JPEG", quality=75)
    return f"data:image/jpeg;base64,{base64.b64encode(buffer.getvalue()).decode()}"
