"""The cohorts that the Cohort page offers. Only the host names their directories."""

import threading
from functools import lru_cache
from pathlib import Path
from typing import Literal

from prostate_demo.errors import DataError
from prostate_demo.evaluation.experiments.detector_tables import Cohort
from prostate_demo.export.summary import list_results
from prostate_demo.ui.state import catalog
from prostate_demo.ui.state.triage import Triage, TriageRow

type CohortSource = catalog.Source | Literal["batch"]

# Real and synthetic cases are separate cohorts, and so are never pooled.
SOURCE_NAMES: dict[CohortSource, str] = {
    "host": "Your cases",
    "batch": "Batch results",
    "fetched": "Real teaching cases",
    "synthetic": "Synthetic cases",
}
_LOCK = threading.Lock()
# By source: the fingerprints of its entries, and their triage.
_TRIAGES: dict[CohortSource, tuple[list[str], Triage]] = {}
_results_directory: Path | None = None


def set_results_directory(results_directory: Path | None) -> None:
    """Offer the batch that `analyze --out results_directory` wrote.

    Raises:
        DataError: The directory holds no result.
    """
    global _results_directory  # noqa: PLW0603
    if results_directory and not list_results(results_directory):
        raise DataError(
            f"--results {results_directory} holds no result: give the directory that you passed "
            "to `analyze --out`, or use --cases for a directory of scans."
        )
    _results_directory = results_directory and results_directory.resolve()


def list_sources() -> list[CohortSource]:
    """Return the sources that have cases, in the order of `SOURCE_NAMES`."""
    present: set[CohortSource] = {entry.source for entry in catalog.list_entries().values()}
    return [s for s in SOURCE_NAMES if s in present or (s == "batch" and _results_directory)]


def get_triage(source: CohortSource) -> Triage:
    """Return the triage of a catalog source, starting it on the first call or if it has changed."""
    entries = [entry for entry in catalog.list_entries().values() if entry.source == source]
    fingerprints = [entry.fingerprint for entry in entries]
    with _LOCK:
        if source not in _TRIAGES or _TRIAGES[source][0] != fingerprints:
            _TRIAGES[source] = (fingerprints, Triage(entries))
            _TRIAGES[source][1].start()
        return _TRIAGES[source][1]


def get_host_cohort() -> Cohort | None:
    """Return the detector's out-of-fold readings of the host's labelled cases.

    None until the Cohort page has analyzed them all, and if none of them has a cancer.
    """
    scores = _TRIAGES["host"][1].scores if "host" in _TRIAGES else None
    return scores.cohort if scores else None


def list_batch_rows() -> list[TriageRow]:
    """Return the batch's rows as they are now, since the batch may still be running."""
    if _results_directory is None or not _results_directory.is_dir():
        return []
    return _read_batch_rows(_results_directory, _results_directory.stat().st_mtime_ns)


def find_result_directory(row_id: str) -> Path | None:
    """Return the directory of a listed row. `row_id` may be a visitor's, so is never a path."""
    names = {row.summary.directory_name for row in list_batch_rows() if row.summary}
    return _results_directory / row_id if _results_directory and row_id in names else None


@lru_cache(maxsize=1)
def _read_batch_rows(results_directory: Path, _mtime_ns: int) -> list[TriageRow]:
    return [
        TriageRow(row.directory_name or row.case, row) for row in list_results(results_directory)
    ]
