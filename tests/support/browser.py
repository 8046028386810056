"""The real app in a real Chromium, on loopback. The benchmarks use this too."""

import io
import os
import shutil
import subprocess
import tempfile
import time
from contextlib import contextmanager

import httpx2
import numpy as np
import PIL.Image
from playwright.sync_api import expect, sync_playwright

from prostate_demo.ui.shell import PAGES
from tests.support.checks import build_command, find_free_port

PROJECTOR_VIEWPORT = {"width": 1366, "height": 768}
# Browser context options: `visit(path, **PHONE)`.
PHONE = {"viewport": {"width": 390, "height": 844}, "has_touch": True, "is_mobile": True}
MARKER, GLAND, OWN_MARK = (240, 228, 66), (86, 180, 233), (255, 143, 208)
REFERENCE = (43, 240, 176)
TIMEOUT_SECONDS = 120
POLL_SECONDS = 0.05
expect.set_options(timeout=1000 * TIMEOUT_SECONDS)
# For `add_init_script`. A page looks idle between a request and the server's first reply.
WATCH_SOCKET = """
const recordMessage = () => (window.lastMessageTime = performance.now());
const send = WebSocket.prototype.send;
WebSocket.prototype.send = function (message) {
  window.lastMessageTime = Infinity;
  this.addEventListener("message", recordMessage);
  send.call(this, message);
};
"""
# Streamlit shows a skeleton while it fetches the code for a kind of element.
IS_IDLE = """
performance.now() - (window.lastMessageTime ?? 0) > 100
  && document.querySelector("[data-test-script-state=notRunning]")
  && !document.querySelector("[data-testid=stSkeleton]")
"""


@contextmanager
def start_app(*arguments, env=None, launch=None, stderr=None):
    """Yield the app's URL and its process, started from an empty directory."""
    port = find_free_port()
    url, command = f"http://localhost:{port}", launch or build_command("app")
    with (
        tempfile.TemporaryDirectory() as directory,
        subprocess.Popen(
            [*command, "--port", str(port), *map(str, arguments)],
            cwd=directory,
            env=os.environ | {"STREAMLIT_SERVER_HEADLESS": "true"} | (env or {}),
            stdout=subprocess.DEVNULL,
            stderr=stderr,
        ) as process,
    ):
        try:
            wait_until(lambda: _is_serving(process, url))
            yield url, process
        finally:
            process.kill()


def _is_serving(process, url):
    assert process.poll() is None, f"the app exited with status {process.returncode}"
    try:
        return httpx2.get(f"{url}/_stcore/health", trust_env=False).is_success
    except httpx2.TransportError:
        return False


@contextmanager
def launch_chromium():
    """Yield a browser in which only loopback names resolve, so that any other request fails."""
    flags = [
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1",
        "--disable-quic",
    ]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        yield browser
        browser.close()


def wait_for_idle(page):
    """Wait until the server has finished its run and the browser has drawn the result."""
    page.wait_for_timeout(200)  # Streamlit debounces a widget's change before it sends it
    page.wait_for_function(IS_IDLE, timeout=1000 * TIMEOUT_SECONDS)
    wait_for_frames(page)


def wait_until(predicate):
    """Poll for a condition that `expect` can't observe, and return its first true value."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not (value := predicate()):
        assert time.monotonic() < deadline, f"the predicate was false for {TIMEOUT_SECONDS} s"
        time.sleep(POLL_SECONDS)
    return value


def wait_for_frames(page):
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")


def get_canvas(page, pane=0):
    return page.locator(".viewer[data-drawn] .panes canvas").nth(pane)


def read_pixels(page, pane=0):
    """Return a pane's screenshot, of shape (rows, columns, 3)."""
    wait_for_frames(page)
    image = PIL.Image.open(io.BytesIO(get_canvas(page, pane).screenshot()))
    return np.asarray(image.convert("RGB")).astype(int)


def find_color(pixels, color):
    """Return x and y, from 0 to 1, of the pixels that have `color`, in shape (n, 2)."""
    rows, columns = np.nonzero(np.abs(pixels - color).max(axis=2) < 25)
    return np.c_[columns / pixels.shape[1], rows / pixels.shape[0]]


def get_bounding_box(locator):
    """Return the box after pending frames. `bounding_box` is None for a replaced element."""
    wait_for_frames(locator.page)
    return wait_until(locator.bounding_box)


def to_page_point(page, x, y, pane=0):
    box = get_bounding_box(get_canvas(page, pane))
    return box["x"] + x * box["width"], box["y"] + y * box["height"]


def select_option(page, label, option):
    page.get_by_role("combobox", name=label).click()
    page.get_by_role("option", name=option, exact=True).click()
    wait_for_idle(page)


def open_page(page, title, wait=True):
    """Go to a page through the menu. With `wait`, return once it is drawn."""
    if page.viewport_size["width"] < 768:
        page.get_by_test_id("stExpandSidebarButton").click()
        menu = page.get_by_test_id("stSidebarNav")
    else:
        group = next(group for group, titles in PAGES.items() if title in titles.values())
        page.get_by_test_id("stTopNavSection").filter(has_text=group, visible=True).click()
        menu = page.get_by_test_id("stTopNavPopover")
    menu.get_by_text(title, exact=True).click()
    if wait:
        expect(page).to_have_title(title)
        wait_for_idle(page)


def upload_files(page, paths):
    """Upload on Your scan, and return once the server has taken the files from the uploader."""
    expect(page.locator("input[type=file]")).to_have_count(1)  # two while one replaces the other
    file_input = page.locator("input[type=file]").element_handle()
    file_input.set_input_files(paths)
    page.wait_for_function(
        "input => !input.isConnected", arg=file_input, timeout=1000 * TIMEOUT_SECONDS
    )
