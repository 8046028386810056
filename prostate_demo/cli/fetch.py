"""`prostate-demo fetch`."""

__lazy_modules__ = [
    "prostate_demo.cli.console",
    "prostate_demo.datasets.fetch",
    "prostate_demo.datasets.teaching_cases",
    "prostate_demo.paths",
]

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from prostate_demo.cli.console import create_progress_bar, stderr_console, stdout_console
from prostate_demo.datasets.fetch import fetch_patients
from prostate_demo.datasets.teaching_cases import CREDIT, TEACHING_PATIENTS
from prostate_demo.errors import DataError
from prostate_demo.paths import get_fetched_cases_directory


def fetch_cases(
    patients: Annotated[
        list[str] | None,
        Argument(help="Such as ProstateX-0002.", show_default="six teaching cases"),
    ] = None,
    all_patients: Annotated[bool, Option("--all", help="All 346 patients, about 2.9 GB.")] = False,
    output_directory: Annotated[
        Path | None, Option("--out", show_default="where the app looks")
    ] = None,
) -> None:
    """Download PROSTATEx scans from the Imaging Data Commons, with experts' masks."""
    directory = output_directory or get_fetched_cases_directory()
    with create_progress_bar() as progress:
        task = progress.add_task("Downloading", total=None, note="")

        def show_progress(patient: str, completed_count: int, total_count: int) -> None:
            progress.update(task, completed=completed_count, total=total_count, note=patient)

        names = None if all_patients else patients or TEACHING_PATIENTS
        result = fetch_patients(names, directory, show_progress)
        show_progress("", len(result.patients), len(result.patients))
    stdout_console.print(f"Patients in {directory}: {len(result.patients)} fetched.\n{CREDIT}")
    # Scans without masks can be viewed and analyzed, but --all is for training and evaluation.
    if result.label_error and all_patients:
        raise DataError(result.label_error)
    if result.label_error:
        stderr_console.print(result.label_error)
