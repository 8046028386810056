"""Downloads the real teaching cases in a thread of its own, which no page change interrupts."""

import logging
import threading
from dataclasses import dataclass

from prostate_demo.datasets.fetch import fetch_patients
from prostate_demo.datasets.teaching_cases import TEACHING_PATIENTS, list_unfetched_patients
from prostate_demo.errors import ProstateDemoError
from prostate_demo.paths import get_fetched_cases_directory
from prostate_demo.ui.state import catalog

logger = logging.getLogger(__name__)


@dataclass
class Fetch:
    """The server's one download, which all visitors share."""

    is_running: bool = False
    completed_count: int = 0  # of TEACHING_PATIENTS
    error_message: str = ""

    def start(self) -> None:
        """Download the missing cases, unless a download is running."""
        with _START_LOCK:
            if not self.is_running:
                self.is_running, self.completed_count, self.error_message = True, 0, ""
                threading.Thread(target=self._run, name="fetch", daemon=True).start()

    def _run(self) -> None:
        try:
            result = fetch_patients(
                TEACHING_PATIENTS, get_fetched_cases_directory(), self._record_progress
            )
            self.error_message = result.label_error or ""
        except ProstateDemoError as error:
            logger.warning("Fetching the real cases failed: %s", error)
            self.error_message = str(error)
        finally:
            self.is_running = False

    def _record_progress(self, _patient: str, completed_count: int, _total_count: int) -> None:
        self.completed_count = completed_count


_START_LOCK = threading.Lock()
FETCH = Fetch()


def list_unfetched_cases() -> list[str]:
    """Return the teaching cases that lack a scan or masks, unless the host's cases include them."""
    host_ids = {entry.id for entry in catalog.list_entries().values() if entry.source == "host"}
    unfetched = list_unfetched_patients(get_fetched_cases_directory())
    return [name for name in unfetched if name not in host_ids]
