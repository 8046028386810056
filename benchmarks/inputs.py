"""The benchmarks' inputs: scans, and a warm server. Nothing was tuned on these synthetic scans."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import numpy as np
import psutil
from typer import Argument

from prostate_demo import load_case
from prostate_demo.imaging.case import Case
from prostate_demo.imaging.geometry import Box
from prostate_demo.simulation.phantom import FindingSpec, Phantom
from tests.support.browser import start_app
from tests.support.writers import write_case, write_study

TYPICAL_SCAN, LARGE_SCAN = "Typical scan", "Ten times the voxels"
IDLE_TIMEOUT_SECONDS = 120
IDLE_CPU_PERCENT = 25  # of one core

CasePath = Annotated[Path | None, Argument(exists=True, show_default="a synthetic scan")]


@contextmanager
def start_warm_app(*arguments: object) -> Iterator[tuple[str, psutil.Process]]:
    """Run `prostate-demo app` with `arguments`, and yield its URL and process once it is idle."""
    with start_app(*arguments) as (url, process):
        wait_until_idle(1)
        yield url, psutil.Process(process.pid)


def wait_until_idle(interval_seconds: float = 0.3) -> None:
    """Return once the machine's processors have been idle for `interval_seconds`."""
    for _ in range(round(IDLE_TIMEOUT_SECONDS / interval_seconds)):
        if sum(psutil.cpu_percent(interval_seconds, percpu=True)) < IDLE_CPU_PERCENT:
            return
    raise TimeoutError(f"The machine was still busy after {IDLE_TIMEOUT_SECONDS} s.")


def load_typical_case(path: Path | None) -> Case:
    """Return the case at `path`, or a synthetic one of PROSTATEx's size, 384 x 384 x 19."""
    if path:
        return load_case(path)
    case, _ = Phantom(77, findings=[FindingSpec((-12, 11, 2), (6, 5, 7), 800, 0.7)]).simulate_scan()
    box = Box.from_center(case.t2.grid.box.center_mm, (57, 172.8, 172.8))
    return replace(case, t2=case.t2.resample(case.t2.grid.cover_box(box, (19, 384, 384))))


def write_inputs(case: Case, directory: Path) -> dict[str, Path]:
    """Write `case` as NIfTI, as DICOM, cropped and upsampled, and return the paths by name."""
    grid = case.t2.grid
    cropped = case.t2.crop(grid.get_region(Box.from_center(grid.box.center_mm, 80)))
    upsampled = case.t2.resample(grid.with_spacing(grid.spacing_mm / np.array([2.5, 2, 2])))
    write_study(case, directory / "dicom")
    return {
        TYPICAL_SCAN: write_case(case, directory / "typical"),
        "The same, as DICOM": directory / "dicom",
        "Tight crop": write_case(replace(case, t2=cropped), directory / "cropped"),
        LARGE_SCAN: write_case(replace(case, t2=upsampled), directory / "upsampled"),
    }
