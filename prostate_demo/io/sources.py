"""Lists the files of a case (a directory, a zip or one file) and enforces the size limits."""

import itertools
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePath, PureWindowsPath

from prostate_demo.errors import CaseError
from prostate_demo.io.series import create_unreadable_error

MAX_PACKED_BYTES = 2**30
MAX_UNPACKED_BYTES = 4 * 2**30
MAX_FILES = 20_000


@contextmanager
def open_case_files(path: Path) -> Iterator[tuple[Path, list[Path]]]:
    """Yield a case's root directory and its files. An extracted zip is deleted on exit.

    Raises:
        CaseError: If `path` does not exist, exceeds a size limit, or is an unreadable zip.
    """
    if path.is_dir():
        yield path, _list_files(path)
    elif not path.is_file():
        raise CaseError(f"There is no file or directory at {path}: check the path.")
    elif path.suffix.lower() == ".zip":
        with tempfile.TemporaryDirectory() as directory:
            _extract_zip(path, Path(directory))
            yield Path(directory), _list_files(Path(directory))
    else:
        yield path.parent, [path]


def resolve_safe_path(directory: Path, name: str) -> Path:
    """Return the path under `directory` for a zip member or an uploaded file called `name`.

    Raises:
        CaseError: If `name` is empty or absolute, or contains "..".
    """
    relative_path = PureWindowsPath(name)  # accepts both "/" and "\\" as separators
    if relative_path.anchor or ".." in relative_path.parts or not relative_path.parts:
        raise CaseError(
            f"The path {name} is outside the case's directory: zip the directory again."
        )
    return directory.joinpath(*relative_path.parts)


def check_size(file_count: int, total_bytes: int, limit_bytes: int) -> None:
    """Raise `CaseError` if `file_count` exceeds `MAX_FILES` or `total_bytes` `limit_bytes`."""
    remedy = "keep only one patient's T2 and diffusion"
    if file_count > MAX_FILES:
        raise CaseError(f"The case has over {MAX_FILES:,} files, which is the limit: {remedy}.")
    if total_bytes > limit_bytes:
        raise CaseError(
            f"The case is {total_bytes / 2**30:.2f} GB, over the limit of "
            f"{limit_bytes // 2**30} GB: {remedy}."
        )


def _is_hidden(relative_path: PurePath) -> bool:
    """Match dotfiles and macOS resource forks."""
    return any(part.startswith(".") or part == "__MACOSX" for part in relative_path.parts)


def _list_files(directory: Path) -> list[Path]:
    paths = (
        path
        for path in directory.rglob("*")
        # A broken symlink is listed, so that it raises an error instead of being skipped.
        if (path.is_file() or not path.exists()) and not _is_hidden(path.relative_to(directory))
    )
    files = sorted(itertools.islice(paths, MAX_FILES + 1))
    check_size(len(files), sum(path.lstat().st_size for path in files), MAX_UNPACKED_BYTES)
    return files


def _extract_zip(path: Path, directory: Path) -> None:
    check_size(1, path.stat().st_size, MAX_PACKED_BYTES)
    try:
        with zipfile.ZipFile(path) as archive:
            members = [member for member in archive.infolist() if not member.is_dir()]
            total_bytes = sum(member.file_size for member in members)
            check_size(len(members), total_bytes, MAX_UNPACKED_BYTES)
            if any(member.flag_bits & 1 for member in members):
                raise CaseError(f"{path.name} has a password: unzip it first.")
            targets = [resolve_safe_path(directory, member.filename) for member in members]
            for member, target in zip(members, targets, strict=True):
                member.filename = target.relative_to(directory).as_posix()
                archive.extract(member, directory)
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
        raise create_unreadable_error(path.name) from error
