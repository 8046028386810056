"""`prostate-demo weights`."""

__lazy_modules__ = [
    "prostate_demo.cli.console",
    "prostate_demo.weights",
]

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from prostate_demo.cli.console import stdout_console
from prostate_demo.cli.options import Private, Repository, WeightsSource
from prostate_demo.weights import hub

weights_cli = typer.Typer(help="Show, publish or download weights.", no_args_is_help=True)


@weights_cli.command("show")
def show_weights(weights: WeightsSource = None) -> None:
    """Check the weights in use, and list them."""
    verified = hub.find_weights(weights).verify_checksums()
    stdout_console.print(
        f"{hub.describe_weights(verified)}, in {verified.directory}. Every checksum matches."
    )
    for name, checksum in verified.manifest.sha256.items():
        stdout_console.print(f"{checksum}  {name}")


@weights_cli.command("push")
def push_weights(
    repository: Repository, weights: WeightsSource = None, private: Private = False
) -> None:
    """Publish weights with their model card."""
    commit = hub.publish_weights(hub.find_weights(weights), repository, private)
    stdout_console.print(f"Published as {repository}@{commit}")


@weights_cli.command("pull")
def pull_weights(
    repository: Annotated[str, Argument(help="owner/name, or owner/name@revision.")],
    out: Annotated[Path | None, Option(show_default="the Hub's cache")] = None,
) -> None:
    """Download weights and check them."""
    weights = hub.download_weights(repository, out)
    stdout_console.print(f"{hub.describe_weights(weights)} is in {weights.directory}.")
    stdout_console.print(f"To use it, set {hub.WEIGHTS_VARIABLE}={out or repository}")
