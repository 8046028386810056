"""Computes what the pages open with, before the first visitor asks."""

import gc
import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from prostate_demo.errors import ProstateDemoError
from prostate_demo.ui import perturbations, stages
from prostate_demo.ui.lessons.warm_up import prepare_lessons
from prostate_demo.ui.state import catalog, stored_tables

MAX_WARMED_CASES = 12

logger = logging.getLogger(__name__)


@contextmanager
def warm_up_in_background() -> Iterator[None]:
    """Run the warm-up in a thread. On exit, its remaining jobs are skipped."""
    stop_requested = threading.Event()
    threading.Thread(target=_run_jobs, args=(stop_requested,), name="warm-up", daemon=True).start()
    try:
        yield
    finally:
        stop_requested.set()


def _run_jobs(stop_requested: threading.Event) -> None:
    for description, job in _list_jobs():
        if stop_requested.is_set():
            return
        try:
            job()
        except ProstateDemoError as error:
            logger.warning("Could not prepare %s: %s", description, error)
        except Exception:
            # At exit, the inference thread's executor refuses new jobs with a RuntimeError.
            if not stop_requested.is_set():
                logger.exception("Could not prepare %s.", description)


def _list_jobs() -> Iterator[tuple[str, Callable[[], object]]]:
    entries = list(catalog.list_entries().values())[:MAX_WARMED_CASES]
    for index, entry in enumerate(entries):
        yield entry.label, partial(catalog.get_analyzed_case, entry)
        if index == 0:  # the networks are now loaded
            yield "the heap", _freeze_heap
    yield "the lessons", prepare_lessons
    yield "the stored tables", stored_tables.list_cohorts
    for entry in entries:
        yield f"the pages of {entry.label}", partial(_prepare_pages, entry)
    yield "the heap", _freeze_heap


def _prepare_pages(entry: catalog.CatalogEntry) -> None:
    case = catalog.get_analyzed_case(entry)
    stages.warm_up(case)
    perturbations.get_perturbation_result(case, perturbations.DEFAULT_PERTURBATION)


def _freeze_heap() -> None:
    """A garbage collection holds the GIL, and is slow if it traverses torch's objects."""
    gc.collect()
    gc.freeze()
