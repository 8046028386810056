"""Times a whole analysis: `python -m benchmarks.analysis --help`."""

# Only `ratio` needs nnU-Net's package.
__lazy_modules__ = ["benchmarks.nnunet"]

import compileall
import math
import resource
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from statistics import median
from typing import Annotated

import typer

import prostate_demo
from benchmarks.inputs import TYPICAL_SCAN, CasePath, load_typical_case, write_inputs
from benchmarks.nnunet import time_nnunet_pair
from benchmarks.timing import format_spread, measure_seconds, print_row
from prostate_demo import analyze, load_case, write_result
from prostate_demo.evaluation.experiments.segmenter_trial import REDUCED_PASS_COUNTS
from prostate_demo.pipeline import load_models
from prostate_demo.segmentation.passes import PASS_COUNT
from prostate_demo.threads import limit_blas_threads
from tests.support.checks import build_command
from tests.support.writers import write_case

cli = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
Repeats = Annotated[int, typer.Option(min=1)]


@cli.command("ratio")
def compare_with_nnunet(
    data: Annotated[Path, typer.Argument(help="A directory of cases.", exists=True)],
    count: Annotated[int, typer.Option(min=1, help="The cases with the widest T2.")] = 12,
    repeats: Repeats = 3,
) -> None:
    """A whole analysis of each scan, beside the nnU-Net pair."""
    paths = sorted(path for path in data.iterdir() if path.is_dir())
    paths = sorted(paths, key=_measure_t2_area_mm2, reverse=True)[:count]
    run_full_analysis(paths[0])  # loads the networks
    seconds = [median(time_full_analysis(path, repeats)) for path in paths]
    print_row("A whole analysis", format_spread(seconds))
    baseline_seconds = time_nnunet_pair()
    print_row("The nnU-Net pair", f"{baseline_seconds:.1f} s")
    ratios = [baseline_seconds / value for value in seconds]
    print_row("Speedup", format_spread(ratios, "times", digits=1))


@cli.command("sizes")
def compare_input_sizes(case: CasePath = None, repeats: Repeats = 5) -> None:
    """A whole analysis of one scan as NIfTI, as DICOM, cropped and with ten times the voxels."""
    with tempfile.TemporaryDirectory() as directory:
        paths = write_inputs(load_typical_case(case), Path(directory))
        seconds = {}
        for name, path in paths.items():
            run_full_analysis(path)
            seconds[name] = time_full_analysis(path, repeats)
            ratio = median(seconds[name]) / median(seconds[TYPICAL_SCAN])
            print_row(name, format_spread(seconds[name]), f"{ratio:.1f} times the typical scan")


@cli.command("passes")
def compare_pass_counts(case: CasePath = None, repeats: Repeats = 9) -> None:
    """The segmenter alone, with 20, 10 and 4 passes."""
    t2, segmenter = load_typical_case(case).t2, load_models(device="cpu").segmenter
    for pass_count in (PASS_COUNT, *REDUCED_PASS_COUNTS):
        job = partial(segmenter.segment, t2, pass_count=pass_count)
        with limit_blas_threads():
            seconds = [measure_seconds(job) for _ in range(repeats + 1)]
        print_row(f"{pass_count} passes", format_spread(seconds[1:]))


@cli.command("cold")
def compare_cold_start(case: CasePath = None, repeats: Repeats = 5) -> None:
    """One case from a cold command line, alternating with `import torch`."""
    compileall.compile_dir(Path(prostate_demo.__file__).parent, quiet=1)  # as an install does
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        path = case or write_case(load_typical_case(None), directory / "case")
        seconds: dict[str, list[float]] = {}
        for index in range(repeats + 1):  # the first round fills the operating system's file cache
            # A new output directory each time, since `analyze` skips a finished case.
            options = ("--out", directory / str(index), "--device", "cpu")
            commands = {
                "import torch": [sys.executable, "-c", "import torch"],
                "analyze": build_command("analyze", path, *options),
                "--help": build_command("--help"),
            }
            for label, command in commands.items():
                job = partial(subprocess.run, command, check=True, capture_output=True)
                seconds.setdefault(label, []).append(measure_seconds(job))
    for label, values in seconds.items():
        ratio = median(values[1:]) / median(seconds["import torch"][1:])
        print_row(f"`{label}`", format_spread(values[1:]), f"{ratio:.2f} times `import torch`")
    peak_gb = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e9  # KiB on Linux
    print_row("Peak memory of `analyze`", f"{peak_gb:.1f} GB", "")


def run_full_analysis(path: Path) -> None:
    """Read, analyze and write one case."""
    with tempfile.TemporaryDirectory() as output_directory:
        write_result(analyze(load_case(path), device="cpu"), output_directory)


def time_full_analysis(path: Path, repeats: int) -> list[float]:
    """Return the seconds of each run of `run_full_analysis`."""
    return [measure_seconds(partial(run_full_analysis, path)) for _ in range(repeats)]


def _measure_t2_area_mm2(path: Path) -> float:
    image = load_case(path).t2
    return math.prod(image.data.shape[1:]) * math.prod(image.grid.spacing_mm[1:])


if __name__ == "__main__":
    cli()
