"""Mounts the JavaScript in `frontend/` as Streamlit components."""

import re
from functools import cache
from pathlib import Path
from typing import Any, Literal

import streamlit as st

FRONTEND_DIRECTORY = Path(__file__).with_name("frontend")
_IMPORT_PATTERN = re.compile(r'^import \{[^}]*\} from "([^"]+)";$', re.MULTILINE)
_NAMED_EXPORT_PATTERN = re.compile(r"^export (?!default)", re.MULTILINE)


def mount_component(
    name: Literal["viewer", "layers", "thresholds", "link"], key: str, data: object
) -> None:
    """Mount `frontend/{name}.js` with `data`. Read its reports with `get_component_state`."""
    css = _read_asset("viewer.css") if name in {"viewer", "thresholds"} else None
    component = st.components.v2.component(
        f"prostate_{name}", css=css, js=build_module(FRONTEND_DIRECTORY / f"{name}.js")
    )
    component(key=key, data=data, on_reader_change=lambda: None, on_visitor_change=lambda: None)


def get_component_state(key: str, field: Literal["reader", "visitor"]) -> Any:  # noqa: ANN401
    """Return the last value that the browser reported, unvalidated, or None."""
    return (st.session_state.get(key) or {}).get(field)


def get_page_style() -> str:
    """Return `page.css` as a style element."""
    return f"<style>{_read_asset('page.css')}</style>"


@cache
def build_module(path: Path) -> str:
    """Concatenate a JavaScript module and its imports, since a component takes one string.

    The files share one scope, so imports must be named and without `as`, and top-level names
    must be unique.
    """
    sources: dict[Path, str] = {}

    def add_source(source_path: Path) -> None:
        if source_path not in sources:
            source = source_path.read_text("utf-8")
            for relative_path in _IMPORT_PATTERN.findall(source):
                add_source((source_path.parent / relative_path).resolve())
            sources[source_path] = _NAMED_EXPORT_PATTERN.sub("", _IMPORT_PATTERN.sub("", source))

    add_source(path)
    return "\n".join(sources.values())


@cache
def _read_asset(name: str) -> str:
    return (FRONTEND_DIRECTORY / name).read_text("utf-8")
