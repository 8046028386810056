"""One thread runs every network, so that peak memory does not grow with the number of visitors."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

_THREAD_NAME = "inference"
_EXECUTOR = ThreadPoolExecutor(1, thread_name_prefix=_THREAD_NAME)
_PENDING_JOBS: set[Future[Any]] = set()
_QUEUE_CHANGED = threading.Condition()


def run_job[Result](job: Callable[[], Result]) -> Result:
    """Run `job` on the inference thread and return its result, or raise its exception."""
    return job() if _is_inference_thread() else _submit_job(job).result()


def run_background_job[Result](job: Callable[[], Result]) -> Result:
    """Like `run_job`, but queued only when the queue is empty.

    A visitor's job therefore waits for at most one background job.
    """
    if _is_inference_thread():
        return job()
    with _QUEUE_CHANGED:
        _QUEUE_CHANGED.wait_for(lambda: not _PENDING_JOBS)
        future = _submit_job(job)
    return future.result()


class ResultCache:
    """A least-recently-used cache of jobs. Concurrent requests for one key share one job."""

    def __init__(self, max_entries: int) -> None:
        self._max_entries = max_entries
        self._lock = threading.Lock()
        self._futures: OrderedDict[Hashable, Future[Any]] = OrderedDict()

    def get[Result](self, key: Hashable, job: Callable[[], Result]) -> Result:
        """Return the result for `key`, running `job` if it is absent or its last run failed."""
        is_nested = _is_inference_thread()
        with self._lock:
            future: Future[Result] | None = self._futures.pop(key, None)
            if future is None or (future.done() and future.exception()):
                future = None if is_nested else _submit_job(job)
            if future is not None:
                self._store_future(key, future)
        # The inference thread would deadlock if it waited for a job in its own queue.
        if future is None or (is_nested and not future.done()):
            future = Future()
            future.set_result(job())
            with self._lock:
                self._store_future(key, future)
        return future.result()

    def _store_future(self, key: Hashable, future: Future[Any]) -> None:
        self._futures[key] = future
        if len(self._futures) > self._max_entries:
            self._futures.popitem(last=False)


def _is_inference_thread() -> bool:
    return threading.current_thread().name.startswith(_THREAD_NAME)


def _submit_job[Result](job: Callable[[], Result]) -> Future[Result]:
    with _QUEUE_CHANGED:
        future = _EXECUTOR.submit(job)
        _PENDING_JOBS.add(future)
    future.add_done_callback(_remove_pending_job)
    return future


def _remove_pending_job(future: Future[Any]) -> None:
    with _QUEUE_CHANGED:
        _PENDING_JOBS.discard(future)
        _QUEUE_CHANGED.notify_all()
