"""Terminal output. Names and messages are printed verbatim, never as Rich markup."""

__lazy_modules__ = ["rich.markdown", "rich.progress"]

import os

from rich.console import Console
from rich.markdown import Markdown
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    TextColumn,
    TimeRemainingColumn,
)

stdout_console, stderr_console = (
    Console(stderr=stderr, markup=False, highlight=False, emoji=False, soft_wrap=True)
    for stderr in (False, True)
)


def create_progress_bar() -> Progress:
    """Return a progress bar whose tasks need a `note` field. Under torchrun, only rank 0 draws."""
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
        TextColumn("{task.fields[note]}", markup=False),
        console=stderr_console,
        refresh_per_second=2,
        disable=os.environ.get("RANK", "0") != "0",
    )


def print_tables(markdown: str) -> None:
    """Render Markdown on a terminal, and print its source when stdout is redirected."""
    if stdout_console.is_terminal:
        stdout_console.print(Markdown(markdown), soft_wrap=False)
    else:
        stdout_console.print(markdown)
