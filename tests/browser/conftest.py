import dataclasses
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from prostate_demo import write_result
from tests.support.browser import (
    PROJECTOR_VIEWPORT,
    TIMEOUT_SECONDS,
    WATCH_SOCKET,
    launch_chromium,
    start_app,
    wait_for_idle,
)
from tests.support.checks import find_free_port
from tests.support.gated_bucket import serve_gated_bucket
from tests.support.writers import write_case

LAUNCH_COMMAND = [sys.executable, Path(__file__).parents[1] / "support/instrumented_app.py"]


@pytest.fixture(scope="session")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("chromium is not on the PATH")
    with launch_chromium() as chromium:
        yield chromium


@pytest.fixture(scope="session")
def app(phantom, tmp_path_factory):
    """The URL of the server that all browser tests share."""
    cases_directory = tmp_path_factory.mktemp("host")
    write_case(phantom[0], cases_directory / "Case01", reference=phantom[1])
    (cases_directory / "cases.csv").write_text(
        "case,psa,lesion_PIRADS,lesion_ISUP\nCase01,9.5,4,3\n"
    )
    (cases_directory / "<b>broken").mkdir()
    unused_endpoint = {"PROSTATE_DEMO_S3_ENDPOINT": f"http://127.0.0.1:{find_free_port()}"}
    with start_app("--cases", cases_directory, env=unused_endpoint, launch=LAUNCH_COMMAND) as (
        url,
        _,
    ):
        yield url


@pytest.fixture(scope="session")
def instrumented_app(phantom, analysis, tmp_path_factory):
    """A second server, for tests that would disturb the shared one: see instrumented_app.py.

    Its cases are five labelled copies of the phantom and an empty directory. Its batch has a result
    for the case "clean", and another under the name "p1" that is from different images.
    """
    root = tmp_path_factory.mktemp("instrumented")
    write_case(phantom[0], root / "cases/clean", reference=phantom[1])
    for index in range(1, 5):
        (root / f"cases/p{index}").symlink_to(root / "cases/clean")
    (root / "cases/empty").mkdir()
    write_result(analysis, root / "results")
    other_case = dataclasses.replace(analysis.case, name="p1", hbv=None)
    write_result(dataclasses.replace(analysis, case=other_case), root / "results")
    log_path, hold_path = root / "log.txt", root / "hold"
    with (
        serve_gated_bucket() as (endpoint, bucket_gate),
        log_path.open("w") as log,
        start_app(
            *("--cases", root / "cases", "--results", root / "results"),
            launch=LAUNCH_COMMAND,
            env={
                "HOLD_PATH": str(hold_path),
                "PROSTATE_DEMO_HOME": str(root / "home"),
                "PROSTATE_DEMO_S3_ENDPOINT": endpoint,
            },
            stderr=log,
        ) as (url, _),
    ):
        yield SimpleNamespace(
            url=url, log_path=log_path, hold_path=hold_path, bucket_gate=bucket_gate
        )


@pytest.fixture
def visit(browser, request):
    """Open a page as a new visitor. No page may raise an error or contact another host."""
    contexts, problems = [], []

    def open_url(path="read?case=synthetic-1", until="Try this", url=None, **options):
        url = url or request.getfixturevalue("app")
        context = browser.new_context(**({"viewport": PROJECTOR_VIEWPORT} | options))
        contexts.append(context)
        context.set_default_timeout(1000 * TIMEOUT_SECONDS)
        context.add_init_script(WATCH_SOCKET)
        page = context.new_page()
        page.on("pageerror", lambda error: problems.append(error.message))
        page.on(
            "request", lambda r: r.url.startswith((url, "data:", "blob:")) or problems.append(r.url)
        )
        page.goto(f"{url}/{path}")
        expect(page.get_by_text(until).first).to_be_attached()
        wait_for_idle(page)
        expect(page.locator(".viewer:not([data-drawn])")).to_have_count(0)
        return page

    yield open_url
    for context in contexts:
        problems += [
            page.url for page in context.pages if page.get_by_test_id("stException").count()
        ]
        context.close()
    assert problems == []
