import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from prostate_demo.ui.state import worker
from tests.support.browser import wait_until


def test_visitor_job_overtakes_a_waiting_background_job():
    release, order = threading.Event(), []
    with ThreadPoolExecutor(3) as pool:
        pool.submit(worker.run_job, release.wait)
        wait_until(lambda: len(worker._PENDING_JOBS) == 1)
        pool.submit(worker.run_background_job, lambda: order.append("background"))
        pool.submit(worker.run_job, lambda: order.append("visitor"))
        wait_until(lambda: len(worker._PENDING_JOBS) >= 2)
        release.set()
    assert order == ["visitor", "background"]


def test_cache_evicts_the_least_recently_used_and_retries_a_failure():
    cache = worker.ResultCache(2)
    assert [cache.get(key, lambda key=key: key) for key in "abac"] == list("abac")
    assert (cache.get("a", lambda: "new"), cache.get("b", lambda: "new")) == ("a", "new")
    with pytest.raises(ZeroDivisionError):
        cache.get("d", lambda: 1 / 0)
    assert cache.get("d", lambda: 1) == 1


def test_job_can_use_the_cache_and_the_worker():
    cache = worker.ResultCache(2)
    assert cache.get("outer", lambda: cache.get("inner", lambda: worker.run_job(lambda: 7))) == 7
    assert cache.get("inner", lambda: 0) == 7
