"""Option types and exit statuses that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

EXIT_INVALID_INPUT = 2

Device = Annotated[Literal["auto", "cpu", "cuda", "mps"], Option(help="Where the networks run.")]
WeightsSource = Annotated[
    str | None, Option(help="A weights directory, or a Hub repository.", show_default="bundled")
]
DataDirectory = Annotated[
    Path, Argument(help="A directory of labeled cases: see docs/training.md.")
]
Repository = Annotated[str, Argument(help="owner/name on the Hugging Face Hub.")]
Private = Annotated[bool, Option("--private", help="If the repository is new, make it private.")]
