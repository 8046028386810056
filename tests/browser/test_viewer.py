import re

import numpy as np
import PIL.Image
import pytest
from playwright.sync_api import expect

from tests.support.browser import (
    GLAND,
    PHONE,
    REFERENCE,
    find_color,
    get_bounding_box,
    get_canvas,
    read_pixels,
    to_page_point,
)
from tests.support.viewer import (
    click_button,
    count_pixels,
    drag_image,
    get_slice_slider,
    go_to_cancer,
    read_labels,
    record_labels,
)

pytestmark = pytest.mark.slow
CASE_URL = "read?case=Case01"  # the phantom, whose cancer is posterior and on the patient's left


def read_number(page, pattern):
    expect(page.locator(".readout")).to_contain_text(re.compile(pattern))
    return float(re.search(pattern, page.locator(".readout").inner_text())[1])


def test_orientation_in_each_plane(visit, phantom):
    page = visit(CASE_URL)
    record_labels(page)
    cancer = go_to_cancer(page, phantom)
    assert (cancer > 0.55).all()
    bright = find_color(read_pixels(page, 2)[40:-40, 40:-40], (255, 255, 255))
    assert (bright.mean(axis=0) > 0.55).all()

    click_button(page, "3 planes")
    page.mouse.click(*to_page_point(page, *cancer))  # moves the other two planes there
    for pane, edges in enumerate(("RLAP", "RLSI", "APSI")):
        left, right, top, bottom = (read_labels(page, pane)[edge] for edge in edges)
        assert left[0] < right[0]
        assert top[1] < bottom[1]
        assert find_color(read_pixels(page, pane), REFERENCE)[:, 0].mean() > 0.55


def test_threshold_drag_redraws_without_server(visit, analysis):
    page, sent_frames = visit(CASE_URL), []
    session = page.context.new_cdp_session(page)
    session.send("Network.enable")
    session.on("Network.webSocketFrameSent", sent_frames.append)
    rows, slider = page.locator(".findings tbody tr"), page.get_by_role("slider", name="Score at")
    expect(rows).to_have_count(sum(lesion.reported for lesion in analysis.lesions))
    assert float(slider.input_value()) == pytest.approx(analysis.thresholds.score, abs=0.006)

    box = get_bounding_box(slider)
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    page.mouse.down()
    page.mouse.move(box["x"], box["y"], steps=3)
    expect(rows).to_have_count(len(analysis.lesions))
    expect(page.locator(".dot")).to_have_count(len(analysis.lesions))
    page.mouse.move(box["x"] + box["width"], box["y"], steps=3)
    expect(page.get_by_text("No marker passes")).to_be_visible()
    page.mouse.up()
    assert sent_frames == []


def test_slice_navigation_zoom_pan_and_window(visit):
    page = visit(CASE_URL)
    box = get_bounding_box(page.get_by_role("img", name="Sector map"))  # the last row
    assert box["y"] + box["height"] < get_bounding_box(page.get_by_text("Not for diagnosis."))["y"]
    start = int(get_slice_slider(page).input_value())
    page.mouse.move(*to_page_point(page, 0.1, 0.1))
    expect(page.locator(".readout")).to_contain_text("not searched")
    page.mouse.wheel(0, -100)
    expect(get_slice_slider(page)).to_have_value(str(start + 1))
    get_canvas(page).press("ArrowDown")
    expect(get_slice_slider(page)).to_have_value(str(start))

    def find_gland_columns():
        return find_color(read_pixels(page, 1), GLAND)[:, 0]

    columns = find_gland_columns()
    click_button(page, "Zoom in")
    assert np.ptp(find_gland_columns()) == pytest.approx(1.25 * np.ptp(columns), abs=0.02)
    click_button(page, "Reset the view")
    drag_image(page, (0.5, 0.5), (0.4, 0.5))
    assert find_gland_columns().min() == pytest.approx(columns.min() - 0.1, abs=0.01)
    brightness = read_pixels(page).mean()
    drag_image(page, (0.5, 0.3), (0.5, 0.6), button="right")
    assert read_pixels(page).mean() < 0.7 * brightness


def test_measurements_match_the_voxels_and_stay_in_their_plane(visit, phantom, analysis):
    page = visit(CASE_URL)
    record_labels(page)
    cancer = go_to_cancer(page, phantom)
    click_button(page, "Mean ADC")
    drag_image(page, cancer, np.add(cancer, (0.025, 0)))
    lesions, index = phantom[1].lesions, int(get_slice_slider(page).input_value())
    voxels_mm = np.argwhere(lesions.mask[index]) * lesions.grid.spacing_mm[1:]
    distances_mm = np.linalg.norm(voxels_mm - (voxels_mm.min(0) + voxels_mm.max(0)) / 2, axis=1)
    lesion_adc = phantom[0].adc.resample(lesions.grid).data[index][lesions.mask[index]]
    radius_mm = np.sqrt(read_number(page, r"over (\d+) mm²") / np.pi)
    expected_adc = lesion_adc[distances_mm <= radius_mm].mean()
    assert read_number(page, r"Mean ADC (\d+) .10⁻⁶ mm²/s") == pytest.approx(expected_adc, rel=0.05)

    columns = find_color(read_pixels(page, 1), GLAND)[:, 0]
    click_button(page, "Ruler")
    drag_image(page, (columns.min(), 0.5), (columns.max(), 0.5))
    section = analysis.gland.mask[index]
    width_mm = section.any(axis=0).sum() * analysis.gland.grid.spacing_mm[2]
    length_mm = read_number(page, r"Ruler ([\d.]+) mm")
    assert length_mm == pytest.approx(width_mm, abs=2)
    assert f"{length_mm:.1f} mm" in read_labels(page)

    click_button(page, "Coronal")
    assert not any("mm" in label for label in read_labels(page))
    expect(page.locator(".readout")).not_to_contain_text("Ruler")


def test_link_restores_the_view(visit):
    page = visit("read?case=synthetic-1")
    for name in ("Coronal", "Uncertainty", "Zoom in", "T2"):
        click_button(page, name)
    get_canvas(page).press("ArrowUp")
    drag_image(page, (0.5, 0.5), (0.55, 0.5))
    page.get_by_role("slider", name="Score at least").fill("0.35")
    expect(page).to_have_url(re.compile(r"score=0\.35"))

    linked = visit(page.url.rpartition("/")[2])
    expect(linked.get_by_role("button", name="Coronal")).to_have_attribute("aria-pressed", "true")
    expect(linked.locator(".legend")).to_contain_text("Uncertainty")
    # The link rounds the pan to 0.1 mm.
    assert np.abs(read_pixels(linked) - read_pixels(page)).mean() < 1


def test_phone_layout_zones_and_png_export(visit):
    page = visit(CASE_URL, **PHONE)
    expect(page.locator(".panes canvas")).to_have_count(1)
    assert get_bounding_box(get_canvas(page))["width"] >= 340
    page.get_by_role("button", name="ADC", exact=True).tap()
    expect(get_canvas(page)).to_have_accessible_name("ADC")

    assert get_bounding_box(page.locator(".findings > div"))["height"] > 10
    page.get_by_text("More tools").tap()
    zone_color = (230, 159, 0)
    assert count_pixels(page, zone_color) == 0
    page.get_by_text("Zones").tap()
    assert count_pixels(page, zone_color) > 0
    with page.expect_download() as download:
        page.get_by_role("button", name="Save PNG").tap()
    assert re.fullmatch(r"Case01-slice-\d+\.png", download.value.suggested_filename)
    pixels = np.asarray(PIL.Image.open(download.value.path()).convert("RGB")).astype(int)
    assert pixels.shape[1] == 960
    assert find_color(pixels[:960], GLAND).mean(axis=0) == pytest.approx((0.5, 0.5), abs=0.06)
