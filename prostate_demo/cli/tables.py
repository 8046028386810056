"""`prostate-demo tables`."""

__lazy_modules__ = [
    "prostate_demo.cli.console",
    "prostate_demo.datasets.layouts",
    "prostate_demo.evaluation.experiments.stored_tables",
    "prostate_demo.pipeline",
]

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from prostate_demo.cli.console import create_progress_bar, print_tables
from prostate_demo.cli.options import DataDirectory, Device
from prostate_demo.datasets.layouts import find_cases
from prostate_demo.evaluation.experiments.stored_tables import Experiment
from prostate_demo.pipeline import load_models


def write_tables(
    section: Literal["segmenter", "detector", "confidence", "quality"],
    data: DataDirectory,
    weights: Annotated[Path, Option(help="The weights directory, where the tables are stored.")],
    device: Device = "auto",
) -> None:
    """Measure the weights on patients that they did not train on, and store the tables."""
    with create_progress_bar() as progress:
        bar = progress.add_task("Measuring", note="")
        experiment = Experiment(
            load_models(weights, device),
            find_cases(data),
            lambda results, count: progress.track(results, count, task_id=bar),
        )
        markdown = experiment.store_tables(section)
    print_tables(markdown)
