"""The wheel, outside the checkout, as it runs in Docker: behind a reverse proxy, and on a Space."""

import os
import shutil
import subprocess
import sys
import threading
from functools import partial
from http import HTTPStatus
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import httpx2
import pytest
from playwright.sync_api import expect

from prostate_demo.cli.spaces import stage_space
from tests.support.browser import start_app, wait_until
from tests.support.checks import find_free_port
from tests.support.nginx import start_nginx

pytestmark = pytest.mark.slow

PUBLIC_HOST = "mri.example.test"
SPACE_HOST, SPACES_INTERNAL_HOST = "owner-demo.hf.space", "proxy.spaces.internal.huggingface.tech"


@pytest.fixture(scope="module")
def source_directory(tmp_path_factory):
    stage_space(directory := tmp_path_factory.mktemp("source"), "http://localhost")
    return directory


@pytest.fixture(scope="module")
def site_directory(source_directory, tmp_path_factory):
    directory = tmp_path_factory.mktemp("site")
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-build-isolation"]
    subprocess.run([*pip, "--no-index", "--target", directory, source_directory], check=True)
    return directory


@pytest.fixture
def start_installed_app(site_directory):
    def start(*arguments, env, **options):
        command = [str(site_directory / "bin/prostate-demo"), "app", "--address", "127.0.0.1"]
        environment = env | {"PYTHONPATH": str(site_directory)}
        return start_app(*arguments, launch=command, env=environment, **options)

    return start


def get_websocket_status(port, host, origin):
    """Return the HTTP status of a websocket handshake with a port on loopback."""
    headers = {"Host": host, "Origin": origin, "Connection": "Upgrade", "Upgrade": "websocket"}
    headers |= {"Sec-WebSocket-Version": "13", "Sec-WebSocket-Key": "A" * 22 + "=="}
    url = f"http://127.0.0.1:{port}/_stcore/stream"
    with httpx2.stream("GET", url, headers=headers, trust_env=False, timeout=60) as response:
        return response.status_code


def list_files(directory):
    return {path.relative_to(directory) for path in directory.rglob("*") if path.is_file()}


def test_wheel_holds_every_staged_file(source_directory, site_directory):
    package = site_directory / "prostate_demo"
    assert list_files(source_directory / "prostate_demo") <= list_files(package)
    for name in ("pages", "weights", ".streamlit"):
        assert list_files(source_directory / name) <= list_files(package / "bundled" / name)


def test_analyze_uses_wheel_weights(site_directory, clean_directory, tmp_path):
    environment = os.environ | {"PYTHONPATH": str(site_directory)}
    run = partial(subprocess.check_output, env=environment, cwd=tmp_path, text=True)
    command = site_directory / "bin/prostate-demo"
    assert "prostate_demo/bundled/weights" in run([command, "weights", "show"])
    run([command, "analyze", clean_directory, "--out", "."])
    assert (tmp_path / "clean/lesions.csv").is_file()


def test_upload_behind_nginx_after_failed_fetch(
    start_installed_app, browser, clean_directory, tmp_path
):
    log_path, origin = tmp_path / "stderr.log", f"https://{PUBLIC_HOST}"
    environment = {"PROSTATE_DEMO_S3_ENDPOINT": f"http://127.0.0.1:{find_free_port()}"}
    resolver_flag = f"--host-resolver-rules=MAP {PUBLIC_HOST} 127.0.0.1, MAP * ~NOTFOUND"
    launch_options = {"executable_path": shutil.which("chromium"), "args": [resolver_flag]}
    with (
        log_path.open("w") as log,
        start_installed_app("--share", origin, "--fetch", env=environment, stderr=log) as (url, _),
        start_nginx(urlsplit(url).port) as port,
        start_nginx(urlsplit(url).port, host_header="$proxy_host") as rewriting_port,
        browser.browser_type.launch(**launch_options) as chromium,
    ):
        assert get_websocket_status(port, PUBLIC_HOST, origin) == HTTPStatus.SWITCHING_PROTOCOLS
        status = get_websocket_status(rewriting_port, PUBLIC_HOST, origin)
        assert status == HTTPStatus.SWITCHING_PROTOCOLS
        status = get_websocket_status(port, "other.test", "https://other.test")
        assert status == HTTPStatus.FORBIDDEN
        assert "host=other.test. If that host name is yours" in log_path.read_text()

        page = chromium.new_page()
        page.goto(f"http://{PUBLIC_HOST}:{port}/your_scan")
        expect(page.locator("input[type=file]")).to_be_attached()
        page.locator("input[type=file]").set_input_files(clean_directory / "t2.nii.gz")
        expect(page.locator(".viewer[data-drawn]")).to_be_visible()
        wait_until(lambda: "WARNING: Fetching the real cases failed" in log_path.read_text())


def test_space_accepts_internal_host_and_upload_in_cross_site_iframe(
    start_installed_app, browser, clean_directory, tmp_path
):
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with (
        start_installed_app(env={"SPACE_HOST": SPACE_HOST}) as (url, _),
        start_nginx(urlsplit(url).port, host_header=SPACES_INTERNAL_HOST) as port,
        ThreadingHTTPServer(("127.0.0.1", 0), handler) as parent_site,
        browser.new_context() as context,
    ):
        status = get_websocket_status(port, SPACE_HOST, f"https://{SPACE_HOST}")
        assert status == HTTPStatus.SWITCHING_PROTOCOLS

        (tmp_path / "index.html").write_text(
            f'<iframe src="http://localhost:{port}/your_scan" width=1200 height=700></iframe>'
        )
        threading.Thread(target=parent_site.serve_forever, daemon=True).start()
        page = context.new_page()
        page.goto(f"http://127.0.0.1:{parent_site.server_port}")
        frame = page.frame_locator("iframe")
        expect(frame.get_by_text("This is a public server")).to_be_visible()
        expect(frame.get_by_text("Not for diagnosis").first).to_be_attached()  # the shell has run
        frame.locator("input[type=file]").set_input_files(clean_directory / "t2.nii.gz")
        expect(frame.locator(".viewer[data-drawn]")).to_be_visible()
        parent_site.shutdown()
