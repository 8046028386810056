"""Shortens the start and the exit of a process that imports torch."""

import atexit
import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def suspend_garbage_collection() -> Iterator[None]:
    """Run a block of imports without collections, and exempt its objects from later ones."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


@contextmanager
def skip_interpreter_teardown() -> Iterator[None]:
    """If the block raises `SystemExit`, end the process without finalizing modules and objects.

    Non-daemon threads are still joined, and the block's own `atexit` handlers still run first.
    """
    exit_status = None

    @atexit.register
    def exit_immediately() -> None:
        if isinstance(exit_status, int):
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(exit_status)

    try:
        yield
    except SystemExit as error:
        exit_status = error.code
        raise
