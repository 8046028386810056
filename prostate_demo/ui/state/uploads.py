"""Reads and analyzes an upload, which is on disk only while it is being read."""

import logging
import re
import shutil
import tempfile
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import takewhile
from pathlib import Path

from prostate_demo.errors import CaseError
from prostate_demo.imaging.case import Case, Reference, Role
from prostate_demo.io import names
from prostate_demo.io.loading import OMIT_SERIES, open_study, read_study
from prostate_demo.io.series import Series
from prostate_demo.io.sources import (
    MAX_PACKED_BYTES,
    check_size,
    open_case_files,
    resolve_safe_path,
)
from prostate_demo.ui.state import catalog, worker
from prostate_demo.ui.state.catalog import AnalyzedCase, CatalogEntry

logger = logging.getLogger(__name__)

UPLOAD_ID = "/upload"  # no other case's id can contain a slash
_MAX_NAMED_ITEMS = 3
_SIDECAR_SUFFIXES = {".bval", ".bvec", ".json", ".raw", ".zraw"}
# Threads that no rerun interrupts. They only read: inference is queued on the worker.
_READERS = ThreadPoolExecutor(2, thread_name_prefix="upload")


@dataclass(frozen=True, slots=True, eq=False)
class UploadedFile:
    name: str  # with its relative path, for a directory
    content: bytes = field(repr=False)


@dataclass(frozen=True, slots=True, eq=False)
class Upload:
    """A visitor's files and the outcome of exactly those files: a case or an error."""

    files: tuple[UploadedFile, ...] = ()
    choices: Mapping[Role, str] = field(default_factory=dict)  # a series label, or OMIT_SERIES
    series_labels: tuple[str, ...] = ()  # known even if the case is then refused
    roles: frozenset[Role] = frozenset()  # the sequences that `files` hold
    analyzed_case: AnalyzedCase | None = None
    error_message: str = ""

    @property
    def name(self) -> str:
        """The words that all of `items` start with, or else the first few of their names."""
        stems = [names.get_stem(Path(item)) for item in self.items]
        words = zip(*(re.findall(r"[^_\-. ]+[_\-. ]*", stem) for stem in stems), strict=False)
        shared_words = takewhile(lambda column: len(set(column)) == 1, words)
        prefix = "".join(column[0] for column in shared_words).rstrip("_-. ")
        return prefix or ", ".join(stems[:_MAX_NAMED_ITEMS])

    @property
    def items(self) -> list[str]:
        """The top-level directories and files."""
        return list(dict.fromkeys(map(_get_item, self.files)))


def submit_change(
    previous: Future[Upload] | None, change: Callable[[Upload], Upload]
) -> Future[Upload]:
    """Apply `change` in the background to the result of `previous`, or to an empty upload."""
    return _READERS.submit(_apply_change, previous, change)


def add_files(upload: Upload, new_files: Sequence[UploadedFile]) -> Upload:
    """Analyze `new_files`, with the earlier files only where they complete the same scan.

    They complete it if they are sidecars, or hold only sequences that it lacks. Any other files
    replace it, so that two scans are never mixed.
    """
    if upload.files and _is_complement(upload, new_files):
        new_names = {file.name for file in new_files}
        kept_files = [file for file in upload.files if file.name not in new_names]
        return analyze_files([*kept_files, *new_files], upload.choices)
    return analyze_files(new_files, {})


def remove_item(upload: Upload, item: str) -> Upload:
    """Analyze the upload without one of `upload.items`."""
    return analyze_files([file for file in upload.files if _get_item(file) != item], upload.choices)


def choose_series(upload: Upload, role: Role, label: str | None) -> Upload:
    """Analyze the upload with the series `label` as `role`; None restores the automatic choice."""
    choices = {**upload.choices, role: label}
    return analyze_files(upload.files, {role: label for role, label in choices.items() if label})


def analyze_files(files: Sequence[UploadedFile], choices: Mapping[Role, str]) -> Upload:
    """Return the analysis of `files`, or the reason why they were refused."""
    upload = Upload(tuple(files))
    if not files:
        return replace(upload, error_message="The upload has no files: upload a scan.")
    try:
        with _open_series(files) as series:
            labels = tuple(item.label for item in series if item.kind != "label")
            # Only a label can be chosen here, never a path on the server.
            allowed = {*labels, OMIT_SERIES}
            choices = {role: label for role, label in choices.items() if label in allowed}
            upload = Upload(upload.files, choices, labels, _get_roles(series))
            case = read_study(upload.name, series, choices)
        return replace(upload, analyzed_case=worker.run_job(lambda: _analyze_case(case)))
    except CaseError as error:
        return replace(upload, error_message=f'Your upload "{upload.name}" was refused. {error}')


def _apply_change(previous: Future[Upload] | None, change: Callable[[Upload], Upload]) -> Upload:
    try:
        return change(previous.result() if previous else Upload())
    except Exception as error:  # noqa: BLE001 - a failed future would break all the visitor's pages
        # The exception's message is not logged, since it may quote the upload.
        frames = "".join(traceback.format_tb(error.__traceback__))
        logger.error("An upload failed with %s:\n%s", type(error).__name__, frames)
        return Upload(
            error_message=f"The upload failed with an internal error ({type(error).__name__}), "
            "which the server has logged: upload it again, or in another format."
        )


def _is_complement(upload: Upload, new_files: Sequence[UploadedFile]) -> bool:
    if all(Path(file.name).suffix.lower() in _SIDECAR_SUFFIXES for file in new_files):
        return True
    try:
        with _open_series(new_files) as series:
            new_roles = _get_roles(series)
    except CaseError:  # reported when the files are analyzed on their own
        return False
    return bool(upload.roles and new_roles) and upload.roles.isdisjoint(new_roles)


def _get_roles(series: Sequence[Series]) -> frozenset[Role]:
    """An image of unknown kind counts as a T2, since it may be another scan's."""
    roles: dict[str, Role] = {"adc": "adc", "hbv": "hbv", "dwi": "hbv"}
    return frozenset(roles.get(item.kind or "", "t2") for item in series if item.kind != "label")


def _get_item(file: UploadedFile) -> str:
    return file.name.partition("/")[0]


@contextmanager
def _open_series(files: Sequence[UploadedFile]) -> Iterator[list[Series]]:
    check_size(len(files), sum(len(file.content) for file in files), MAX_PACKED_BYTES)
    with (
        tempfile.TemporaryDirectory() as directory,
        open_study(_write_files(files, Path(directory))) as series,
    ):
        yield series


def _write_files(files: Sequence[UploadedFile], directory: Path) -> Path:
    """Write the files, unpack any zip among several, and return the path to read."""
    for index, file in enumerate(files):
        path = resolve_safe_path(directory, file.name)
        try:
            if path.exists():  # two DICOM series often use the same file names
                path = resolve_safe_path(directory / str(index), file.name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(file.content)
        except (OSError, ValueError) as error:
            reason = getattr(error, "strerror", None) or "invalid name"
            raise CaseError(f"{file.name} can't be saved ({reason}): rename it.") from error
        if len(files) > 1 and path.suffix.lower() == ".zip":
            _unpack_zip(path, directory)
    return path if len(files) == 1 else directory


def _unpack_zip(path: Path, directory: Path) -> None:
    """Replace the zip with a directory of the same name, within the limits of `directory`."""
    with open_case_files(path) as (unpacked_directory, _):
        path.unlink()
        shutil.copytree(unpacked_directory, path)
    with open_case_files(directory):  # raises once the zips together exceed the limits
        pass


def _analyze_case(case: Case) -> AnalyzedCase:
    entry = CatalogEntry(UPLOAD_ID, f"Your scan: {case.name}", lambda: (case, Reference()))
    return AnalyzedCase(entry, catalog.get_models().analyze(case), Reference())
