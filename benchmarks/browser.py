"""Times what a visitor waits for, in Chromium: `python -m benchmarks.browser --help`."""

import json
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from playwright.sync_api import Browser, Page

from benchmarks.inputs import (
    CasePath,
    load_typical_case,
    start_warm_app,
    wait_until_idle,
    write_inputs,
)
from benchmarks.timing import format_spread, measure_seconds, print_row
from prostate_demo import analyze, load_case, write_result
from tests.support.browser import (
    PROJECTOR_VIEWPORT,
    TIMEOUT_SECONDS,
    WATCH_SOCKET,
    get_canvas,
    launch_chromium,
    start_app,
    to_page_point,
    wait_for_idle,
)
from tests.support.writers import write_case

CASE_QUERY = "case=synthetic-5"
VIEWER, CHART = ".viewer[data-drawn]", ".chart[data-drawn]"
TABLE = "[data-testid=stDataFrame] canvas"
# A kind that changes T2 reruns both networks; the others rerun only the detector.
PERTURBATION_KINDS = ("Noise", "Motion", "Rectal gas", "Planted lesion")
BASELINE_PAGE = "import streamlit; streamlit.title('Baseline')"
BASELINE_SERVER = """
import sys
from streamlit.web.cli import main
script, _, port = sys.argv[1:]
options = ["--server.address", "localhost", "--browser.gatherUsageStats", "false"]
main(["run", script, "--server.port", port, *options])
"""
HELPERS = """
// Like querySelector, but it also searches the components' shadow roots.
window.findElement = (selector) =>
  document.querySelector(selector) ??
  [...document.querySelectorAll("*")]
    .map((element) => element.shadowRoot?.querySelector(selector))
    .find(Boolean);

// The viewer caches its rasters, so while the view is still, a new raster means a new layer.
window.rasterCount = 0;
const { putImageData } = CanvasRenderingContext2D.prototype;
CanvasRenderingContext2D.prototype.putImageData = function (...parameters) {
  window.rasterCount++;
  putImageData.apply(this, parameters);
};

// The milliseconds of each of 120 moves: its event handler, plus the next frame with every canvas
// forced to finish. The wait for that frame is excluded.
window.timeMoves = async (element, dispatchMove) => {
  const canvases = [...element.getRootNode().querySelectorAll("canvas:not([hidden])")];
  const durations = [];
  for (let move = 0; move < 120; move++) {
    let frameStart;
    requestAnimationFrame(() => (frameStart = performance.now()));
    const eventStart = performance.now();
    dispatchMove(Math.abs((move % 30) - 15) / 15);
    const handlerMs = performance.now() - eventStart;
    await new Promise(requestAnimationFrame);
    for (const canvas of canvases) canvas.getContext("2d").getImageData(0, 0, 1, 1);
    durations.push(handlerMs + performance.now() - frameStart);
  }
  return durations;
};
"""
DRAG_SLIDER = """(input) => timeMoves(input, (fraction) => {
  input.value = Number(input.min) + (input.max - input.min) * fraction;
  input.dispatchEvent(new Event("input"));
})"""
# Continues a stroke that the real mouse, whose pointerId is 1, has begun.
DRAG_BRUSH = """(canvas) => timeMoves(canvas, (fraction) => {
  const { x, y, width, height } = canvas.getBoundingClientRect();
  const [clientX, clientY] = [x + width * (0.35 + 0.3 * fraction), y + height * 0.4];
  canvas.dispatchEvent(new PointerEvent("pointermove", { pointerId: 1, clientX, clientY }));
})"""

cli = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
Repeats = Annotated[int, typer.Option(min=1)]


@cli.command("first")
def time_first_views(repeats: Repeats = 5) -> None:
    """The first image and the first chart, with a warm server and an empty browser cache."""
    views = {
        "First image, on Home": ("", VIEWER),
        "First image, on Read": (f"read?{CASE_QUERY}", VIEWER),
        "First chart, on Thresholds": ("thresholds", CHART),
        "First chart, on Segment": (f"segment?{CASE_QUERY}", CHART),
    }
    with start_warm_app() as (url, _), launch_chromium() as browser:
        for label, (path, selector) in views.items():
            seconds = [time_page_load(browser, f"{url}/{path}", selector) for _ in range(repeats)]
            print_row(label, format_spread(seconds))
    with tempfile.TemporaryDirectory() as directory:
        (script := Path(directory, "title.py")).write_text(BASELINE_PAGE, "utf-8")
        launch = [sys.executable, "-c", BASELINE_SERVER, str(script)]
        with start_app(launch=launch) as (url, _), launch_chromium() as browser:
            seconds = [time_page_load(browser, url, "h1") for _ in range(repeats + 1)]
    print_row("A Streamlit page with only a title", format_spread(seconds[1:]))


@cli.command("drags")
def time_drags() -> None:
    """Each slider on Read, and the brush."""
    with start_warm_app() as (url, _), launch_chromium() as browser, create_page(browser) as page:
        load_page(page, f"{url}/read?{CASE_QUERY}")
        for name in ("Score at least", "Uncertainty at most", "Slice"):
            slider = page.get_by_role("slider", name=name)
            print_drag_row(f'The slider "{name}"', slider.evaluate(DRAG_SLIDER))
        load_page(page, f"{url}/correct?{CASE_QUERY}")
        page.get_by_role("button", name="Brush", exact=True).click()
        page.mouse.move(*to_page_point(page, 0.5, 0.4))
        page.mouse.down()
        durations_ms = get_canvas(page).evaluate(DRAG_BRUSH)
        page.mouse.up()
        rerun_button = page.get_by_role("button", name="Rerun the analysis", disabled=False)
        rerun_button.wait_for()  # so the stroke did change the outline
        print_drag_row("The brush", durations_ms)


@cli.command("break")
def time_perturbations(repeats: Annotated[int, typer.Option(min=1, max=5)] = 5) -> None:
    """Break the model, from a step of its slider to the new picture. No step is cached."""
    with start_warm_app() as (url, _), launch_chromium() as browser, create_page(browser) as page:
        for kind in PERTURBATION_KINDS:
            load_page(page, f"{url}/break_the_model?{CASE_QUERY}&change={kind}")
            page.get_by_test_id("stSlider").get_by_role("slider").first.focus()
            step_slider = partial(page.keyboard.press, "ArrowRight")
            seconds = [time_redraw(page, step_slider) for _ in range(repeats)]
            print_row(f"Break the model: {kind.lower()}", format_spread(seconds))


@cli.command("upload")
def time_uploads(case: CasePath = None, repeats: Repeats = 3) -> None:
    """From an upload to its picture, and from a click on Download to the saved zip."""
    with (
        tempfile.TemporaryDirectory() as directory,
        start_warm_app() as (url, _),
        launch_chromium() as browser,
    ):
        for name, path in write_inputs(load_typical_case(case), Path(directory)).items():
            archive = shutil.make_archive(str(path), "zip", path)
            upload_seconds, export_seconds = [], []
            for _ in range(repeats):
                with create_page(browser) as page:
                    load_page(page, f"{url}/your_scan", "input[type=file]")
                    upload_seconds.append(measure_seconds(partial(upload_scan, page, archive)))
                    wait_for_idle(page)
                    export_seconds.append(measure_seconds(partial(download_results, page)))
            print_row(f"{name}: upload to picture", format_spread(upload_seconds))
            print_row(f"{name}: export", format_spread(export_seconds))


@cli.command("cohort")
def time_cohort(count: Annotated[int, typer.Option(min=1)] = 1000, repeats: Repeats = 5) -> None:
    """The Cohort page with a batch's results: copies of one synthetic case's report."""
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        case = load_case(write_case(load_typical_case(None), directory / "case"))
        result = write_result(analyze(case), directory / "original")
        report = json.loads((result / "report.json").read_text("utf-8"))
        for index in range(count):
            (copy := directory / "batch" / f"case-{index}").mkdir(parents=True)
            (copy / "report.json").write_text(json.dumps(report | {"case": copy.name}), "utf-8")
        with (
            start_warm_app("--results", directory / "batch") as (url, _),
            launch_chromium() as browser,
        ):
            first, *later = (
                time_page_load(browser, f"{url}/cohort", TABLE) for _ in range(repeats + 1)
            )
    print_row(f"Cohort of {count:,} cases, for the first visitor", f"{first:.2f} s")
    print_row(f"Cohort of {count:,} cases, for later visitors", format_spread(later))


@contextmanager
def create_page(browser: Browser) -> Iterator[Page]:
    """Yield a new visitor's page, with an empty browser cache."""
    with browser.new_context(viewport=PROJECTOR_VIEWPORT) as context:
        context.set_default_timeout(1000 * TIMEOUT_SECONDS)
        context.add_init_script(WATCH_SOCKET + HELPERS)
        page = context.new_page()
        wait_until_idle()  # a new window first loads Chromium's own interface
        yield page


def wait_for_element(page: Page, selector: str) -> None:
    """Check on every frame, since a locator's polling interval would add to the time."""
    page.wait_for_function("selector => Boolean(findElement(selector))", arg=selector)


def load_page(page: Page, url: str, selector: str = VIEWER) -> float:
    """Return the seconds until `selector` matched, once the page is also idle."""

    def navigate() -> None:
        page.goto(url, wait_until="commit")
        wait_for_element(page, selector)

    seconds = measure_seconds(navigate)
    wait_for_idle(page)
    return seconds


def time_page_load(browser: Browser, url: str, selector: str) -> float:
    """Return `load_page`'s seconds for a new visitor."""
    with create_page(browser) as page:
        return load_page(page, url, selector)


def time_redraw(page: Page, change: Callable[[], object]) -> float:
    """Return the seconds from `change` until the viewer has drawn a new layer."""
    raster_count = page.evaluate("rasterCount")

    def apply_change() -> None:
        change()
        page.wait_for_function(f"rasterCount > {raster_count}")

    seconds = measure_seconds(apply_change)
    wait_for_idle(page)
    return seconds


def upload_scan(page: Page, archive: str) -> None:
    """Upload on Your scan, and return once the result is drawn."""
    page.locator("input[type=file]").set_input_files(archive)
    wait_for_element(page, VIEWER)


def download_results(page: Page) -> None:
    """Click the download button, and return once the file is saved."""
    with page.expect_download() as download:
        page.get_by_role("button", name="Download the results").click()
    download.value.path()


def print_drag_row(label: str, durations_ms: list[float]) -> None:
    """Print the 95th percentile of a drag's moves."""
    percentile_ms = np.percentile(durations_ms, 95)
    print_row(label, f"{percentile_ms:.1f} ms (95th percentile of {len(durations_ms)} moves)")


if __name__ == "__main__":
    cli()
