"""The `prostate-demo` entry point: command registration and top-level error handling."""

import logging
import sys

import typer

from prostate_demo.cli.analyze import analyze_cases
from prostate_demo.cli.app import DEFAULT_PORT, Cases, Port, Share, prepare_cases, serve_app
from prostate_demo.cli.evaluate import evaluate_cases
from prostate_demo.cli.fetch import fetch_cases
from prostate_demo.cli.options import EXIT_INVALID_INPUT
from prostate_demo.cli.process import skip_interpreter_teardown
from prostate_demo.cli.spaces import deploy_space
from prostate_demo.cli.tables import write_tables
from prostate_demo.cli.train import train_networks
from prostate_demo.cli.weights import weights_cli
from prostate_demo.errors import ProstateDemoError
from prostate_demo.threads import limit_process_blas_threads

cli = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
cli.command("app")(serve_app)
cli.command("analyze")(analyze_cases)
cli.command("evaluate")(evaluate_cases)
cli.command("train")(train_networks)
cli.command("tables")(write_tables)
cli.command("fetch")(fetch_cases)
cli.command("prepare")(prepare_cases)
cli.command("deploy")(deploy_space)
cli.add_typer(weights_cli, name="weights")


@cli.callback(invoke_without_command=True)
def run_default_command(
    context: typer.Context, cases: Cases = None, port: Port = DEFAULT_PORT, share: Share = None
) -> None:
    """See an AI read a prostate MRI. For teaching and research, never diagnosis."""
    if context.invoked_subcommand is None:
        serve_app(cases=cases, port=port, share=share)
    elif cases or share or port != DEFAULT_PORT:
        raise typer.BadParameter("Put --cases, --port and --share after the word app.")


def _configure_logging() -> None:
    # Not the root logger: Streamlit and the Hub's client have handlers of their own.
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(levelname)s: %(message)s"))
    logging.getLogger("prostate_demo").addHandler(handler)


def main() -> None:
    """Run the command line. A refusal is one line on stderr, with exit status 2."""
    limit_process_blas_threads()
    _configure_logging()
    with skip_interpreter_teardown():
        _run_command()


def _run_command() -> None:
    try:
        cli(prog_name="prostate-demo")
    except ProstateDemoError as error:
        typer.echo(error, err=True)
        sys.exit(EXIT_INVALID_INPUT)
    except OSError as error:
        typer.echo(
            f"{error.filename or 'A file'} can't be used: {error.strerror or error}.", err=True
        )
        sys.exit(EXIT_INVALID_INPUT)
