import pytest

from prostate_demo.errors import ProstateDemoError
from prostate_demo.ui.server import build_server_options, parse_hostname


def test_default_is_loopback_only_without_telemetry():
    options = build_server_options(8501)
    assert options["server.address"] == "localhost"
    assert options["server.allowedHosts"] == ["localhost", "127.0.0.1"]
    assert options["browser.gatherUsageStats"] is False
    assert options["client.showErrorDetails"] == "none"
    assert {"server.xsrfCookieSameSite", "server.corsAllowedOrigins"}.isdisjoint(options)


def test_share_listens_on_every_interface_unless_address_is_given():
    options = build_server_options(8501, ["lectern"])
    assert options["server.address"] == "0.0.0.0"
    assert options["server.allowedHosts"] == ["localhost", "127.0.0.1", "lectern"]
    assert build_server_options(8501, ["lectern"], "127.0.0.1")["server.address"] == "127.0.0.1"


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("Lectern.example.edu ", "lectern.example.edu"),
        ("https://lectern.example.edu/demo", "lectern.example.edu"),
        ("192.0.2.7:8501", "192.0.2.7"),
        ("2001:db8::7", "2001:db8::7"),
        ("http://[2001:db8::7]:8501", "2001:db8::7"),
    ],
)
def test_parse_hostname_strips_scheme_port_and_path(value, expected):
    assert parse_hostname(value) == expected


@pytest.mark.parametrize("value", ["", "http://", "[lectern"])
def test_parse_hostname_refuses_value_without_host(value):
    with pytest.raises(ProstateDemoError, match="has no host name"):
        parse_hostname(value)
