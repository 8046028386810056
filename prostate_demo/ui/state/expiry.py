"""Frees a visitor's state on a timer once their tab has closed.

Streamlit evicts a disconnected session only when another visitor connects or disconnects, so on an
idle server an upload would stay in memory indefinitely. The timer also replaces Streamlit's garbage
collection after every run, which holds the GIL for longer than the run itself.
"""

import gc
import threading
import time
import weakref
from functools import cache

import streamlit as st
from streamlit import runtime
from streamlit.runtime.app_session import AppSession
from streamlit.runtime.scriptrunner import get_script_run_ctx

POLL_SECONDS = 1.0
COLLECTION_INTERVAL_SECONDS = 5.0
# By session id: the session, and the `time.monotonic()` at which it was last connected.
_SESSIONS: dict[str, tuple[weakref.ref[AppSession], float]] = {}


def watch_session() -> None:
    """Clear this session once it has been disconnected for `server.disconnectedSessionTTL`."""
    context = get_script_run_ctx()
    if context and (app_session := runtime.get_instance().get_app_session(context.session_id)):
        _SESSIONS[context.session_id] = (weakref.ref(app_session), time.monotonic())
        _start_timer()


def release_widget_callbacks() -> None:
    """Drop the callbacks of earlier runs. Call it before the run draws any widget.

    Streamlit keeps every widget's callback until the session ends. Through its page's globals, a
    callback references the case of that run, which would keep a forgotten upload in memory.
    """
    if context := get_script_run_ctx():
        context.session_state._state._new_widget_state.widget_metadata.clear()


@cache
def _start_timer() -> None:
    threading.Thread(target=_run_timer, name="session-expiry", daemon=True).start()


def _run_timer() -> None:
    has_expired, collected_at = False, time.monotonic()
    while True:
        time.sleep(POLL_SECONDS)
        # A page's globals form a reference cycle, which holds its case until a collection.
        is_due = _SESSIONS and time.monotonic() - collected_at >= COLLECTION_INTERVAL_SECONDS
        if is_due or has_expired:  # one poll after the expiry: the event loop closes the session
            gc.collect()
            collected_at = time.monotonic()
        has_expired = _expire_sessions(st.get_option("server.disconnectedSessionTTL"))


def _expire_sessions(timeout_seconds: float) -> bool:
    """Return whether any session expired."""
    server, now, has_expired = runtime.get_instance(), time.monotonic(), False
    for session_id, (reference, connected_at) in _SESSIONS.copy().items():
        if server.is_active_session(session_id):
            _SESSIONS[session_id] = (reference, now)
        elif now - connected_at >= timeout_seconds:
            _SESSIONS.pop(session_id, None)
            server.clear_user_info_for_session(session_id)  # the only thread-safe way to close it
            if app_session := reference():
                _clear_session(app_session)
            has_expired = True
    return has_expired


def _clear_session(app_session: AppSession) -> None:
    """Empty it, since Streamlit's event loop still references the session that it served last."""
    app_session.shutdown()  # drops its uploaded files and pending downloads
    app_session.session_state.clear()
    app_session.session_state._new_widget_state.widget_metadata.clear()
    app_session._fragment_storage.clear()
