"""`prostate-demo train`."""

__lazy_modules__ = [
    "prostate_demo",
    "prostate_demo.cli.console",
    "prostate_demo.devices",
    "prostate_demo.training.recipes",
    "prostate_demo.training.run",
    "prostate_demo.weights.hub",
    "prostate_demo.weights.manifest",
]

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from prostate_demo import distributed
from prostate_demo.cli.console import create_progress_bar, stdout_console
from prostate_demo.cli.options import (
    DataDirectory,
    Device,
)
from prostate_demo.devices import choose_device
from prostate_demo.errors import ProstateDemoError
from prostate_demo.training.recipes import NETWORK_NAMES, RECIPES
from prostate_demo.training.run import Run, train
from prostate_demo.weights.hub import find_weights
from prostate_demo.weights.manifest import STAGES


def train_networks(
    data: DataDirectory,
    out: Annotated[Path, Option(help="The weights directory to fill. Run again to resume.")],
    networks: Annotated[
        list[str] | None,
        Option(
            "--network", help="Repeat it for several.", show_default="stage1, stage2 and detector"
        ),
    ] = None,
    recipe: Annotated[
        Literal["cpu", "ensemble", "paper", "paper-zones"],
        Option(help="Sizes and schedules: see docs/training.md."),
    ] = "cpu",
    steps: Annotated[int | None, Option(min=1, show_default="the recipe's")] = None,
    seed: Annotated[int, Option(min=0)] = 0,
    fold: Annotated[
        int | None, Option(min=0, max=4, help="Train only the member that holds out this fold.")
    ] = None,
    batches: Annotated[int, Option(min=1, help="Batches a step, shared between processes.")] = 1,
    initial_weights: Annotated[
        str | None,
        Option(help="Continue from this weights directory or Hub repository.", show_default=False),
    ] = None,
    device: Device = "auto",
) -> None:
    """Train networks on the training split."""
    if unknown := set(networks or ()) - set(NETWORK_NAMES):
        raise ProstateDemoError(
            f"There is no network {min(unknown)}: choose from {', '.join(NETWORK_NAMES)}."
        )
    initial = find_weights(initial_weights) if initial_weights else None
    run = Run(
        data, out, RECIPES[recipe], choose_device(device), steps, seed, batches, fold, initial
    )
    with create_progress_bar() as progress:
        refusals = train(run, networks or (*STAGES, "detector"), progress)
    distributed.destroy_process_group()
    if refusals:
        stdout_console.print(f"{len(refusals)} refused and left out: {', '.join(refusals)}")
    stdout_console.print(f"The weights are in {out}.")
