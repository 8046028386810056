"""`prostate-demo deploy`: publishes the app as a Docker Space on Hugging Face."""

__lazy_modules__ = [
    "huggingface_hub",
    "prostate_demo.paths",
    "prostate_demo.weights",
    "prostate_demo.weights.manifest",
]

import shutil
import tempfile
from pathlib import Path

from huggingface_hub import constants

from prostate_demo.cli.console import stdout_console
from prostate_demo.cli.options import Private, Repository
from prostate_demo.errors import ProstateDemoError
from prostate_demo.paths import APP_ROOT, BUNDLED_WEIGHTS
from prostate_demo.weights import hub
from prostate_demo.weights.manifest import Weights

# An allowlist, so that a scan or a secret in the checkout is never published.
_ROOT_FILES = (
    "Dockerfile .dockerignore LICENSE app.py pyproject.toml requirements.txt .streamlit/config.toml"
).split()
_SOURCE_DIRECTORIES = ("pages", "prostate_demo")
_SOURCE_SUFFIXES = {".py", ".typed", ".js", ".css", ".html", ".svg", ".yaml", ".sql"}
_DATA_FILES = ("prostate_demo/quality/anatomy.npz",)
_THUMBNAIL = "docs/read.png"  # a screenshot of a synthetic case
_CARD = """---
title: prostate-demo
emoji: \N{LEFT-POINTING MAGNIFYING GLASS}
colorFrom: blue
colorTo: gray
sdk: docker
app_port: 8501
short_description: See an AI read a prostate MRI. Never for diagnosis.
thumbnail: {url}/resolve/main/thumbnail.png
tags: [medical-imaging, education, uncertainty]
---

# prostate-demo

See an AI read a prostate MRI, and learn when not to trust it. The app outlines the gland, marks
suspected cancer and shows how sure it is of each. **For teaching and research, never diagnosis.**
This is a public server: upload no scan that could identify a patient.

![The app, on a synthetic case](thumbnail.png)

The [model card](weights/README.md) gives the training data, the accuracy and the limits. The code
is under the MIT license, and the weights are for non-commercial use (CC BY-NC 4.0).
"""


def deploy_space(repository: Repository, private: Private = False) -> None:
    """Publish the app as a Docker Space."""
    url = f"{constants.ENDPOINT}/spaces/{repository}"
    # Files that the owner has added elsewhere in the Space are kept.
    stale_patterns = [f"{name}/*" for name in (*_SOURCE_DIRECTORIES, "weights")]
    with tempfile.TemporaryDirectory() as name:
        stage_space(directory := Path(name), url)
        hub.upload_directory(
            directory, repository, "space", private, delete_patterns=stale_patterns
        )
    stdout_console.print(f"Building at {url}")


def stage_space(directory: Path, url: str) -> None:
    """Write the Space's files: the Docker build context, the card and its thumbnail.

    Args:
        directory: An empty directory.
        url: The Space's page on the Hub.

    Raises:
        ProstateDemoError: If the package was installed from a wheel, which has no Dockerfile.
    """
    if not (APP_ROOT / "Dockerfile").is_file():
        raise ProstateDemoError(
            f"{APP_ROOT} has no Dockerfile: run deploy from a checkout, installed with "
            "`pip install --editable .`."
        )
    paths = [APP_ROOT / name for name in (*_ROOT_FILES, *_DATA_FILES)]
    paths += [
        BUNDLED_WEIGHTS / name for name in hub.list_weights_files(Weights.open(BUNDLED_WEIGHTS))
    ]
    for name in _SOURCE_DIRECTORIES:
        paths += (path for path in (APP_ROOT / name).rglob("*") if path.suffix in _SOURCE_SUFFIXES)
    for path in paths:
        target = directory / path.relative_to(APP_ROOT)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, target)
    shutil.copyfile(APP_ROOT / _THUMBNAIL, directory / "thumbnail.png")
    (directory / "README.md").write_text(_CARD.format(url=url), "utf-8")
