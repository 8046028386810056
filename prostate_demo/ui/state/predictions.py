"""A visitor's uploaded predictions. They are kept in that visitor's session alone, by case."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from prostate_demo.detection.result import Detection
from prostate_demo.errors import CaseError
from prostate_demo.evaluation.predictions import read_prediction
from prostate_demo.imaging.volume import LabelMap
from prostate_demo.io.sources import resolve_safe_path
from prostate_demo.ui.state import worker
from prostate_demo.ui.state.catalog import AnalyzedCase

SESSION_KEY = "predictions"
MAX_STORED_PREDICTIONS = 8


@dataclass(frozen=True, slots=True)
class UploadedPrediction:
    """Each source is the names of the files that were uploaded together with that part."""

    detection: Detection | None = None
    detection_source: str = ""
    gland: LabelMap | None = None
    gland_source: str = ""

    @property
    def filenames(self) -> str:
        return ", ".join(filter(None, dict.fromkeys((self.detection_source, self.gland_source))))


def get_prediction(case: AnalyzedCase) -> UploadedPrediction | None:
    """Return what this visitor uploaded for `case`, and never for another scan."""
    return _get_store().get(case.key)


def store_prediction(case: AnalyzedCase, files: Sequence[UploadedFile]) -> None:
    """Read `files` as the prediction for `case`.

    A gland mask or a lesion map replaces an earlier one of its kind, and leaves the other.

    The files are on disk only while they are read. Past `MAX_STORED_PREDICTIONS` cases, the
    oldest upload is dropped.

    Raises:
        CaseError: A file is unreadable or does not lie on the scan. The earlier upload stays.
    """
    with tempfile.TemporaryDirectory() as directory:
        paths = [_write_file(file, Path(directory)) for file in files]
        prediction = worker.run_job(partial(read_prediction, paths, case.analysis))
    store, label = _get_store(), ", ".join(file.name for file in files)
    uploaded = store.pop(case.key, UploadedPrediction())
    if prediction.gland:
        uploaded = replace(uploaded, gland=prediction.gland, gland_source=label)
    if prediction.detection:
        uploaded = replace(uploaded, detection=prediction.detection, detection_source=label)
    store[case.key] = uploaded
    if len(store) > MAX_STORED_PREDICTIONS:
        del store[next(iter(store))]


def remove_prediction(case: AnalyzedCase) -> None:
    _get_store().pop(case.key, None)


def _write_file(file: UploadedFile, directory: Path) -> Path:
    path = resolve_safe_path(directory, file.name)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as stream:
            stream.write(file.getbuffer())
    except (OSError, ValueError) as error:
        raise CaseError(
            f"{file.name} has an invalid name, or the same as another file: rename it."
        ) from error
    return path


def _get_store() -> dict[str, UploadedPrediction]:
    store: dict[str, UploadedPrediction] = st.session_state.setdefault(SESSION_KEY, {})
    return store
