"""`prostate-demo app` and `prostate-demo prepare`."""

__lazy_modules__ = [
    "prostate_demo.ui",
    "prostate_demo.ui.state",
    "prostate_demo.ui.state.fetching",
]

from pathlib import Path
from typing import Annotated

from typer import Option

from prostate_demo.cli.console import stdout_console
from prostate_demo.ui import server, warm_up
from prostate_demo.ui.state import catalog, cohorts
from prostate_demo.ui.state.fetching import FETCH, list_unfetched_cases

DEFAULT_PORT = 8501

Cases = Annotated[
    Path | None,
    Option(help="A directory of cases to add to the list.", exists=True, file_okay=False),
]
Port = Annotated[int, Option(min=1, max=65535)]
Share = Annotated[
    list[str] | None,
    Option(help="Accept other machines that connect to this host name or address.", metavar="HOST"),
]


def serve_app(
    cases: Cases = None,
    port: Port = DEFAULT_PORT,
    share: Share = None,
    results: Annotated[
        Path | None,
        Option(
            help="The output directory of `analyze`, to list on the Cohort page.",
            exists=True,
            file_okay=False,
        ),
    ] = None,
    address: Annotated[
        str | None,
        Option(
            help="Listen on this address, such as 127.0.0.1 behind a reverse proxy.",
            show_default="loopback, or every interface with --share",
        ),
    ] = None,
    fetch: Annotated[
        bool, Option("--fetch", help="Download missing real teaching cases in the background.")
    ] = False,
) -> None:
    """Start the app. This is also what happens with no command."""
    hostnames = [server.parse_hostname(value) for value in share or ()]
    catalog.set_host_directory(cases)
    cohorts.set_results_directory(results)
    catalog.get_models()  # so that invalid weights are refused before the server starts
    for hostname in dict.fromkeys([address] if address else ["localhost", *hostnames]):
        stdout_console.print(f"Starting at {server.format_url(hostname, port)}")
    if fetch and (patients := list_unfetched_cases()):
        stdout_console.print(f"Fetching the missing real cases: {', '.join(patients)}")
        FETCH.start()
    with warm_up.warm_up_in_background():
        server.run_server(server.build_server_options(port, hostnames, address))


def prepare_cases() -> None:
    """Analyze the built-in and fetched cases now, so that the app's first visitor need not wait."""
    for entry in catalog.list_entries().values():
        catalog.get_analyzed_case(entry)
        stdout_console.print(f"{entry.label} is ready.")
