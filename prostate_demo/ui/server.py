"""Starts Streamlit with our configuration, from any working directory and any kind of install."""

import logging
import os
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from urllib.parse import urlsplit

from streamlit.web import bootstrap

from prostate_demo.errors import ProstateDemoError
from prostate_demo.paths import APP_ROOT

_WEBSOCKET_LOGGER = "streamlit.web.server.starlette.starlette_websocket"


def is_on_space() -> bool:
    """Return whether this process runs on Hugging Face Spaces."""
    return "SPACE_HOST" in os.environ


def parse_hostname(value: str) -> str:
    """Return the host name in `value`, which may also have a scheme, a port and a path.

    Raises:
        ProstateDemoError: If `value` has no host name.
    """
    message = f'--share "{value}" has no host name: write one such as lectern.example.edu.'
    value = value.strip()
    if value.count(":") > 1 and not set(value) & set("/["):  # a bare IPv6 address
        value = f"[{value}]"
    try:
        hostname = urlsplit(value if "//" in value else f"//{value}").hostname
    except ValueError as error:
        raise ProstateDemoError(message) from error
    if not hostname:
        raise ProstateDemoError(message)
    return hostname


def build_server_options(
    port: int, hostnames: Sequence[str] = (), address: str | None = None
) -> dict[str, object]:
    """Return Streamlit's options. By default, only this machine can connect.

    Args:
        port: The TCP port to listen on.
        hostnames: The names by which other machines reach the app, directly or through a proxy.
        address: The address to listen on. The default is every IPv4 interface if there are
            `hostnames` or this is a Space, and loopback otherwise.
    """
    config = tomllib.loads((APP_ROOT / ".streamlit/config.toml").read_text("utf-8"))
    options = dict(_flatten_options(config)) | {"server.port": port}
    if hostnames := [*hostnames, *filter(None, os.environ.get("SPACE_HOST", "").split(","))]:
        options |= {
            "server.address": "0.0.0.0",
            "server.allowedHosts": [*config["server"]["allowedHosts"], *hostnames],
            # A proxy may rewrite Host, which then no longer matches the websocket's Origin.
            "server.corsAllowedOrigins": [f"https://{_format_host(name)}" for name in hostnames],
        }
    if is_on_space():
        options |= {
            # Only Spaces' proxy reaches the container, and it may send an internal name as Host.
            # Origin is still checked.
            "server.allowedHosts": ["*"],
            # The Space's page embeds the app in a cross-site iframe.
            "server.xsrfCookieSameSite": "none",
            "server.xsrfCookiePartitioned": True,
        }
    if address:
        options["server.address"] = address
    return options


def format_url(hostname: str, port: int) -> str:
    """Return the app's URL for a direct connection."""
    return f"http://{_format_host(hostname)}:{port}"


def run_server(options: dict[str, object]) -> None:
    """Serve the app with `build_server_options`'s result, until SIGINT or SIGTERM."""
    logging.getLogger(_WEBSOCKET_LOGGER).addFilter(_append_share_remedy)
    bootstrap.load_config_options(options)
    bootstrap.run(str(APP_ROOT / "app.py"), False, [], options)


def _append_share_remedy(record: logging.LogRecord) -> bool:
    """A rejected browser only shows a page that never loads, so the log gives the remedy."""
    if str(record.msg).startswith("Rejecting WebSocket connection"):
        record.msg += ". If that host name is yours, restart with --share and that name."
    return True


def _format_host(hostname: str) -> str:
    return f"[{hostname}]" if ":" in hostname else hostname


def _flatten_options(table: Mapping[str, object], prefix: str = "") -> Iterator[tuple[str, object]]:
    for name, value in table.items():
        if isinstance(value, dict):
            yield from _flatten_options(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value
