import os
from pathlib import Path

import pytest

from prostate_demo import analyze, load_case
from prostate_demo.teaching.cases import SYNTHETIC_CASES
from prostate_demo.threads import limit_blas_threads
from tests.support.writers import write_case

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Give each file to one xdist worker, and all browser tests to one, so fixtures are shared.

    A browser test races a real server, so it is retried once. The summary lists it as RERUN.
    """
    for item in items:
        is_browser_test = item.path.parent.name == "browser"
        item.add_marker(pytest.mark.xdist_group("browser" if is_browser_test else item.path.stem))
        if is_browser_test:
            item.add_marker(pytest.mark.flaky(reruns=1))


@pytest.fixture(scope="session", autouse=True)
def _isolated_home(tmp_path_factory):
    """No test reads or writes the user's cases, caches or choice of weights."""
    os.environ["PROSTATE_DEMO_HOME"] = str(tmp_path_factory.mktemp("home"))
    for name in ("PROSTATE_DEMO_WEIGHTS", "SPACE_HOST"):
        os.environ.pop(name, None)


@pytest.fixture(scope="session", autouse=True)
def _limited_blas_threads():
    """The same limit as the command line sets."""
    with limit_blas_threads():
        yield


@pytest.fixture(scope="session")
def shared_data():
    if not SHARED_DATA.is_dir():
        pytest.skip("the public scans are not beside this checkout")
    return SHARED_DATA


@pytest.fixture(scope="session")
def phantom():
    """The synthetic case with one clear cancer, on the patient's left, and its reference labels."""
    return SYNTHETIC_CASES["synthetic-1"][0].simulate_scan("phantom")


@pytest.fixture(scope="session")
def clean_directory(phantom, tmp_path_factory):
    return write_case(phantom[0], tmp_path_factory.mktemp("cases") / "clean")


@pytest.fixture(scope="session")
def clean(clean_directory):
    return load_case(clean_directory)


@pytest.fixture(scope="session")
def analysis(clean):
    return analyze(clean)
