"""Exclusive access to an output directory, which several batches may share."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from prostate_demo.errors import ProstateDemoError

_LOCK_FILE = ".prostate-demo.lock"


class DiskFullError(ProstateDemoError, OSError):
    """The output directory's file system, or the user's quota on it, is full."""


@contextmanager
def lock_output_directory(output_directory: Path) -> Iterator[None]:
    """Create the directory and hold its lock. Every write into it happens under this lock.

    Raises:
        DiskFullError: A write in the `with` block ran out of space.
    """
    lock_path = output_directory / _LOCK_FILE
    try:
        output_directory.mkdir(parents=True, exist_ok=True)
        with FileLock(lock_path):
            try:
                yield
            finally:
                # A waiter that locks the unlinked file notices and retries. Windows refuses.
                with suppress(PermissionError):
                    lock_path.unlink(missing_ok=True)
    except OSError as error:
        if error.errno not in {errno.ENOSPC, errno.EDQUOT}:
            raise
        raise DiskFullError(
            f"The disk that holds {output_directory} is full ({error.strerror}): "
            "free some space and run the command again. Finished results are kept."
        ) from error
