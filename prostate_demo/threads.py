"""Limits on the thread pools of BLAS and OpenMP.

Our NumPy products are small, and after each one OpenBLAS's threads busy-wait on the cores that the
networks need.
"""

__lazy_modules__ = ["threadpoolctl"]

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import threadpoolctl

BLAS_THREAD_COUNT = 1


def limit_process_blas_threads() -> None:
    """Apply the limit to this process and its children. Call it before NumPy is imported."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", str(BLAS_THREAD_COUNT))


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Apply the limit to one block, for library code that must leave its caller's setting alone."""
    with _get_controller().limit(limits=BLAS_THREAD_COUNT, user_api="blas"):
        yield


def disable_openmp_threads() -> None:
    """Run the calling thread's OpenMP regions serially. Other threads keep their setting."""
    _get_controller().limit(limits=1, user_api="openmp")


@cache
def _get_controller() -> threadpoolctl.ThreadpoolController:
    return threadpoolctl.ThreadpoolController()
