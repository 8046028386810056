"""Analyzes a lesson's cases before a reader reaches them."""

import logging
import threading
from functools import partial

from prostate_demo.errors import ProstateDemoError
from prostate_demo.teaching.lesson import Lesson
from prostate_demo.teaching.lesson_file import load_bundled_lessons
from prostate_demo.ui.lessons.step_cases import open_step_case
from prostate_demo.ui.lessons.thumbnails import get_thumbnail_url, list_thumbnail_entries
from prostate_demo.ui.state import worker

logger = logging.getLogger(__name__)
MAX_PREPARED_STEPS = 8  # more would evict the first from the caches


def prepare_lessons() -> None:
    """Prepare the thumbnails and the bundled lessons. Blocks, and yields to visitors' jobs."""
    for entry in list_thumbnail_entries():
        get_thumbnail_url(entry)
    for lesson in load_bundled_lessons().values():
        _prepare_lesson(lesson)


def prepare_in_background(lesson: Lesson) -> None:
    threading.Thread(target=_prepare_lesson, args=(lesson,), daemon=True).start()


def _prepare_lesson(lesson: Lesson) -> None:
    for step in list(lesson.case_steps.values())[:MAX_PREPARED_STEPS]:
        try:
            worker.run_background_job(partial(open_step_case, step))
        except ProstateDemoError as error:
            logger.warning("The lesson's case %s can't be shown: %s", step.case[0], error)
