import json
import re
import zipfile

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.support.browser import (
    PHONE,
    get_canvas,
    open_page,
    to_page_point,
    wait_for_idle,
    wait_until,
)
from tests.support.viewer import click_button, drag_image, get_slice_slider

pytestmark = pytest.mark.slow
CORRECT_URL = "correct?case=Case01"


def read_outline_volume_ml(page):
    wait_for_idle(page)
    return float(re.search(r"[\d.]+", page.get_by_text("Your outline holds").inner_text())[0])


def test_edit_undo_rerun_and_export(visit, analysis):
    page = visit(CORRECT_URL)
    ranked = sorted(analysis.segmentation.slices, key=lambda item: -item.predicted_error_mm2)
    expect(get_slice_slider(page)).to_have_value(str(ranked[0].measures.index))
    click_button(page, "Next slice")
    expect(get_slice_slider(page)).to_have_value(str(ranked[1].measures.index))
    expect(page.get_by_role("button", name="Rerun the analysis")).to_be_disabled()

    gland = analysis.gland
    slice_volumes_ml = gland.mask.sum(axis=(1, 2)) * gland.grid.voxel_ml
    get_slice_slider(page).fill(str(slice_volumes_ml.argmax()))
    click_button(page, "Clear slice")
    cleared_ml = gland.volume_ml - slice_volumes_ml.max()
    assert read_outline_volume_ml(page) == pytest.approx(cleared_ml, abs=0.06)
    page.get_by_role("slider", name="Brush size").fill("20")
    page.mouse.click(*to_page_point(page, 0.5, 0.5))
    painted_ml = cleared_ml + np.pi * 10**2 * gland.grid.spacing_mm[0] / 1000
    assert read_outline_volume_ml(page) == pytest.approx(painted_ml, abs=0.07)
    click_button(page, "Eraser")
    drag_image(page, (0.4, 0.5), (0.6, 0.5))
    assert read_outline_volume_ml(page) < cleared_ml + 0.1

    open_page(page, "Read")  # a page change keeps the edits and their history
    page.go_back()
    click_button(page, "Undo")
    assert read_outline_volume_ml(page) == pytest.approx(painted_ml, abs=0.07)
    click_button(page, "Rerun the analysis")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download the results").click()
    with zipfile.ZipFile(download.value.path()) as archive:
        report_name = next(name for name in archive.namelist() if name.endswith("report.json"))
        report = json.loads(archive.read(report_name))
    assert report["edited"]
    assert report["gland_volume_ml"] == pytest.approx(painted_ml, abs=0.07)
    open_page(page, "Read")
    expect(page.get_by_text(f"Gland: {report['gland_volume_ml']:.0f} ml")).to_be_visible()
    expect(page.get_by_text("Edited:")).to_be_visible()

    other_page = visit(CORRECT_URL)
    expect(other_page.get_by_role("button", name="Undo")).to_be_disabled()
    expect(other_page.get_by_text(f"outline holds {gland.volume_ml:.1f} ml")).to_be_visible()


def test_touch_loop_is_filled_and_can_be_discarded(visit, analysis):
    page = visit(CORRECT_URL, **PHONE)
    expect(page.get_by_role("button", name="Rerun the analysis")).to_be_in_viewport(ratio=1)
    get_canvas(page).scroll_into_view_if_needed()
    page.get_by_role("slider", name="Brush size").fill("2")
    session = page.context.new_cdp_session(page)
    loop = [(0.1, 0.1), (0.9, 0.1), (0.9, 0.9), (0.1, 0.9), (0.1, 0.1)]
    for event_type, corner in zip(["touchStart", *["touchMove"] * 4], loop, strict=True):
        point = dict(zip("xy", to_page_point(page, *corner), strict=True))
        session.send("Input.dispatchTouchEvent", {"type": event_type, "touchPoints": [point]})
    session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    # The line alone would add under 2 ml.
    assert read_outline_volume_ml(page) > analysis.gland_volume_ml + 5

    confirm_button = page.get_by_role("button", name="Discard all edits")

    def open_popover():
        """The first tap after a synthetic touch drag does not always produce a click."""
        page.get_by_test_id("stPopoverButton").tap()
        wait_for_idle(page)
        page.wait_for_timeout(500)
        return confirm_button.is_visible()

    wait_until(open_popover)
    confirm_button.tap()
    expect(page.get_by_text("Your outline holds")).to_have_count(0)
    expect(page.get_by_role("button", name="Undo")).to_be_disabled()
