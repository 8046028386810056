"""Writes a result directory atomically, and never over another case, an input or an edit."""

import hashlib
import itertools
import logging
import re
import shutil
import tempfile
from collections.abc import Iterator
from os import PathLike
from pathlib import Path

from prostate_demo.analysis import Analysis
from prostate_demo.export.output_lock import lock_output_directory
from prostate_demo.export.report import REPORT, Report, find_report
from prostate_demo.export.result_files import ResultFiles, encode_result_files
from prostate_demo.imaging.case import Case

logger = logging.getLogger(__name__)

_PARTIAL_PREFIX = ".partial-"


def write_result(
    analysis: Analysis, out: str | PathLike[str], *, with_dicom_seg: bool = False
) -> Path:
    """Write `out/<name>/`, or `<name>-2` and so on if that belongs to something else.

    Args:
        out: The parent of the result directory. It is created if necessary.
        with_dicom_seg: Also write a DICOM SEG. If that is impossible, the reason is logged and
            stored in report.json, and the other files are written.

    Returns:
        The result directory.

    Raises:
        OSError: `out` is not writable, or its disk is full. No partial result remains.
    """
    files = encode_result_files(analysis, with_dicom_seg=with_dicom_seg)
    if files.report.dicom_seg_error:
        logger.warning("%s: %s", analysis.case.name, files.report.dicom_seg_error)
    return store_result_files(analysis.case, files, Path(out))


def store_result_files(case: Case, files: ResultFiles, output_directory: Path) -> Path:
    """Write encoded files as `write_result` does, and return the result directory."""
    with lock_output_directory(output_directory):
        directory, previous = resolve_result_directory(case, output_directory, files.report.edited)
        try:
            partial = Path(tempfile.mkdtemp(prefix=_PARTIAL_PREFIX, dir=output_directory))
            (staged := partial / "new").mkdir()
            for name, content in files.contents.items():
                (staged / name).write_bytes(content)
            if previous:
                # Files that the user added are copied, not moved, so that a kill loses none.
                generated = {REPORT, *previous.files, *files.contents}
                for path in directory.iterdir():
                    if path.name not in generated:
                        _copy_entry(path, staged / path.name)
            if directory.exists():
                directory.rename(partial / "old")
            staged.rename(directory)
        finally:
            _remove_partial_directories(output_directory)
    return directory


def resolve_result_directory(
    case: Case, output_directory: Path, is_edited: bool = False
) -> tuple[Path, Report | None]:
    """Return the directory for a case, and the report in it if the case was written before.

    The model's own outline never replaces an edited one (`is_edited`), and a result in which a
    file was modified, in 3D Slicer for example, is never replaced.
    """
    for directory in _iterate_directory_names(output_directory, case.name):
        if _is_vacant(directory):
            break
        report = find_report(directory)
        if (
            report
            and report.case_key == case.key
            and (is_edited or not report.edited)
            and _is_unmodified(directory, report)
        ):
            return directory, report
    return directory, None


def clean_output_directory(output_directory: Path) -> None:
    """Remove the `.partial-*` directories that a killed process left."""
    if any(output_directory.glob(f"{_PARTIAL_PREFIX}*")):
        with lock_output_directory(output_directory):
            _remove_partial_directories(output_directory)


def _remove_partial_directories(output_directory: Path) -> None:
    """The caller holds the lock, so no partial directory belongs to another live process."""
    for partial in list(output_directory.glob(f"{_PARTIAL_PREFIX}*/")):
        if (partial / "old").exists() and (staged := partial / "new").exists():
            # Interrupted between the two renames: `staged` is complete, and has the user's files.
            report = find_report(staged)
            name = report.case if report and report.case else "recovered"
            directories = _iterate_directory_names(output_directory, name)
            staged.rename(next(path for path in directories if not path.exists()))
        shutil.rmtree(partial)


def _iterate_directory_names(output_directory: Path, case_name: str) -> Iterator[Path]:
    name = re.sub(r"[/\\]", "_", case_name.lstrip(".")) or "case"
    yield output_directory / name
    yield from (output_directory / f"{name}-{number}" for number in itertools.count(2))


def _copy_entry(source: Path, target: Path) -> None:
    if source.is_dir() and not source.is_symlink():
        target.mkdir()
        for child in source.iterdir():  # not copytree, whose combined error hides ENOSPC
            _copy_entry(child, target / child.name)
    else:
        shutil.copy2(source, target, follow_symlinks=False)


def _is_vacant(directory: Path) -> bool:
    return not directory.exists() or (directory.is_dir() and not any(directory.iterdir()))


def _is_unmodified(directory: Path, report: Report) -> bool:
    return all(
        hashlib.sha256((directory / name).read_bytes()).hexdigest() == checksum
        for name, checksum in report.files.items()
        if (directory / name).exists()
    )
