"""HTML fragments. Every function escapes its text, so a lesson's text is never markup."""

import zlib
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from html import escape
from pathlib import Path
from urllib.parse import urlencode, urlsplit

import segno
import streamlit as st

type Bar = tuple[str, float, str, str]  # label, fraction from 0 to 1, value text, CSS color


def render_style() -> None:
    """Load the style sheet. Each teaching page calls this once."""
    st.html(_read_style())


def render_text(text: str, *css_classes: str, heading: str = "") -> None:
    """Draw plain text, with a paragraph for each blank line and `heading` in bold before it."""
    paragraphs = [escape(paragraph) for paragraph in text.split("\n\n")]
    if heading:
        paragraphs[0] = f"<strong>{escape(heading)}</strong> {paragraphs[0]}"
    classes = " ".join(["lesson-text", *css_classes])
    st.html(f'<div class="{classes}"><p>{"</p><p>".join(paragraphs)}</p></div>')


def render_progress(
    title: str, facts: Sequence[str], phases: Sequence[str], current_phase: str, fraction: float
) -> None:
    """Draw a step's title, its facts and phases as chips, and a meter. A new stage scrolls up."""

    def format_chip(text: str, is_current: bool = False) -> str:
        return f'<span class="lesson-chip"{" aria-current=step" * is_current}>{escape(text)}</span>'

    stage_id = zlib.crc32(f"{title} {fraction}".encode())
    phase_chips = "".join(format_chip(phase, phase == current_phase) for phase in phases)
    st.html(
        f'<div class="lesson-progress"><strong>{escape(title)}</strong>'
        f'{"".join(map(format_chip, facts))}<span class="lesson-phases">{phase_chips}</span>'
        f'<div class="lesson-meter"><i style="width:{fraction:.0%}"></i></div></div>'
        f"<script>if (window.lessonStage !== '{stage_id}') {{ window.lessonStage = '{stage_id}'; "
        "document.querySelector('[data-testid=stMain]').scrollTo(0, 0); }</script>",
        unsafe_allow_javascript=True,
    )


def render_bars(groups: Mapping[str, Sequence[Bar]], *css_classes: str) -> None:
    """Draw horizontal bars, in groups under their titles. An empty title is omitted."""
    cells = []
    for title, bars in groups.items():
        cells += [f"<h4>{escape(title)}</h4>"] * bool(title)
        cells += [
            f'<span>{escape(label)}</span><div class="lesson-track" style="--color:{color}">'
            f'<i style="width:{fraction:.0%}"></i></div><b>{escape(value)}</b>'
            for label, fraction, value, color in bars
        ]
    st.html(f'<div class="lesson-bars {" ".join(css_classes)}">{"".join(cells)}</div>')


def render_qr_card(url: str, code: str = "") -> None:
    """Draw the QR code of `url`, with a room's `code` and the URL beside it if `code` is given."""
    address = escape(url.partition("://")[2])
    caption = (
        f'<div><div class="lesson-small">Room code</div><div class="lesson-code">{escape(code)}'
        f'</div><div class="lesson-small">{address}</div></div>'
    )
    st.html(
        f'<div class="lesson-join lesson-card"><img alt="QR code of {address}" '
        f'src="{_encode_qr_code(url)}">{caption * bool(code)}</div>'
    )
    if urlsplit(url).hostname in {"localhost", "127.0.0.1", "::1"}:
        render_text(
            "Only this computer can open localhost. For others, start the app with --share.",
            "lesson-small",
        )


def build_page_url(**query: str) -> str:
    """Return the current page's absolute URL with `query` as its only keys."""
    parts = urlsplit(st.context.url or "")
    return parts._replace(path=parts.path or "/", query=urlencode(query, safe=",")).geturl()


@cache
def _read_style() -> str:
    return f"<style>{Path(__file__).with_name('style.css').read_text('utf-8')}</style>"


@lru_cache(maxsize=64)
def _encode_qr_code(url: str) -> str:
    return segno.make_qr(url).png_data_uri(scale=4)
