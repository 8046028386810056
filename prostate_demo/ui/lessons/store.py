"""The server's one room store."""

import logging
import sqlite3
import threading
from functools import cache
from pathlib import Path

from prostate_demo.paths import get_rooms_database_path
from prostate_demo.teaching.room_store import RoomStore

logger = logging.getLogger(__name__)
_LOCK = threading.Lock()


def get_store() -> RoomStore:
    with _LOCK:
        return _open_store(get_rooms_database_path())


def get_blinded_case_id(visitor_key: str) -> str | None:
    """Return the case that the visitor's class is reading, whose answer other pages must hide."""
    store = get_store()
    room = store.find_joined_room(visitor_key)
    if room is None or room.blinded_case_id is None:
        return None
    taught_room = store.find_taught_room(visitor_key)
    return None if taught_room and taught_room.code == room.code else room.blinded_case_id


@cache
def _open_store(path: Path) -> RoomStore:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        return RoomStore(path)
    except (OSError, sqlite3.Error) as error:
        logger.warning(
            "Rooms will not survive a restart, because %s can't be opened (%s). "
            "Delete it, or set PROSTATE_DEMO_HOME to a writable directory.",
            *(path, error),
        )
        return RoomStore(":memory:")
