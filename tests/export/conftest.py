import zipfile
from pathlib import Path

import pytest

from prostate_demo import write_result


@pytest.fixture(scope="module")
def result_directory(analysis, tmp_path_factory):
    return write_result(analysis, tmp_path_factory.mktemp("output"))


@pytest.fixture
def version_1_batch(tmp_path):
    """The output of `analyze synthetic empty` at commit b707b1b: a phantom and a refused case."""
    with zipfile.ZipFile(Path(__file__).with_name("fixtures") / "batch-v1.zip") as archive:
        archive.extractall(tmp_path / "version-1")
    return tmp_path / "version-1"
