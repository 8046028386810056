"""Timers, and the Markdown rows that the benchmarks print."""

import statistics
import time
from collections.abc import Callable, Sequence


def measure_seconds(job: Callable[[], object]) -> float:
    """Return the wall time of one call."""
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def format_spread(values: Sequence[float], unit: str = "s", digits: int = 2) -> str:
    """Return the median of `values`, with their range and count."""
    median, low, high = (f"{f(values):.{digits}f}" for f in (statistics.median, min, max))
    return f"{median} {unit} ({low} to {high}, n = {len(values)})"


def print_row(*cells: str) -> None:
    """Print one row of a Markdown table."""
    print("|", " | ".join(cells), "|", flush=True)
