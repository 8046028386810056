"""Segment, Thresholds, Calibration and How it works."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.support.browser import (
    PHONE,
    get_bounding_box,
    open_page,
    read_pixels,
    select_option,
    upload_files,
    wait_for_idle,
    wait_until,
)

pytestmark = pytest.mark.slow


def get_series(page, key, name):
    return page.locator(f'.st-key-{key} .series[data-name="{name}"]')


def get_center(locator):
    locator.scroll_into_view_if_needed()
    box = get_bounding_box(locator)
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def get_bin_position(page, bin_index):
    """Return a point in the Evidential half of a bin, whether or not it has a bar."""
    chart = page.locator(".st-key-error_rate .plot")
    _, y = get_center(chart)
    start, stop = (get_center(chart.locator("> text").get_by_text(x, exact=True))[0] for x in "01")
    return start + (stop - start) * (bin_index + 0.3) / 10, y


def read_icon_counts(page):
    outcomes = ("true_positive", "false_negative", "false_positive", "true_negative")
    return [page.locator(f'.man[data-outcome="{name}"]').count() for name in outcomes]


def measure_distance_from_curve(page):
    """Return the distance in pixels from the operating point to the curve's nearest vertex."""
    return page.locator(".st-key-froc .plot").evaluate(
        """svg => {
          const {cx, cy} = svg.querySelector('[data-name="Your thresholds"] circle');
          if (cx.baseVal.value > svg.clientWidth) return Infinity;
          const vertices = [...svg.querySelector('[data-name="The model"] polyline').points];
          return Math.min(...vertices.map(
            ({x, y}) => Math.hypot(x - cx.baseVal.value, y - cy.baseVal.value)));
        }"""
    )


def test_segment_opens_on_worst_slice_and_follows_repeated_clicks(visit):
    page = visit("segment?case=synthetic-1")
    slider = page.get_by_role("slider", name="Slice", exact=True)
    points = get_series(page, "dice", "Predicted").locator("circle")
    worst_index = np.argmax(points.evaluate_all("all => all.map(point => point.cy.baseVal.value)"))
    worst_value = slider.input_value()
    expect(page.locator(".st-key-surface .js-plotly-plot")).to_be_in_viewport(ratio=1)
    for _ in range(2):
        page.mouse.click(*get_center(points.nth(4)))
        expect(slider).not_to_have_value(worst_value)
        page.mouse.click(*get_center(points.nth(worst_index)))
        expect(slider).to_have_value(worst_value)
    slider.fill(str(int(worst_value) + (2 if worst_index < 4 else -2)))
    page.mouse.click(*get_center(points.nth(worst_index)))
    expect(slider).to_have_value(worst_value)

    page.mouse.click(*get_center(points.nth(4)))
    passes, mean = read_pixels(page, 1), read_pixels(page, 2)
    page.get_by_role("slider", name="Smooth where").press("Home")
    expect(page.get_by_text(f"Slices smoothed: {points.count()}.")).to_be_visible()
    page.get_by_role("slider", name="Smoothing width").press("End")
    wait_until(lambda: not np.array_equal(read_pixels(page, 2), mean))
    page.get_by_text("The network (dropout)").click()
    wait_until(lambda: not np.array_equal(read_pixels(page, 1), passes))


def test_taps_select_the_tapped_point(visit):
    page = visit("segment?case=synthetic-1", **PHONE)
    slider = page.get_by_role("slider", name="Slice", exact=True)
    expect(slider).to_be_in_viewport()
    slice_indices = []
    for index in (2, 6, 3):
        page.touchscreen.tap(
            *get_center(get_series(page, "dice", "Predicted").locator("circle").nth(index))
        )
        wait_for_idle(page)
        slice_indices.append(int(slider.input_value()))
    assert np.diff(slice_indices).tolist() == [4, -3]

    open_page(page, "Calibration")
    for bin_index, label in ((4, "0.4 to 0.5"), (1, "0.1 to 0.2")):
        page.touchscreen.tap(*get_bin_position(page, bin_index))
        expect(page.get_by_role("combobox", name="Uncertainty")).to_have_value(label)
        wait_for_idle(page)


def test_calibration_chart_and_list_share_one_selection(visit):
    page = visit("calibration?case=synthetic-1")
    bin_list, selected = page.get_by_role("combobox", name="Uncertainty"), page.locator(".selected")
    for _ in range(2):
        page.mouse.click(*get_bin_position(page, 1))
        expect(bin_list).to_have_value("0.1 to 0.2")
        expect(selected).to_have_attribute("data-index", "1")
        select_option(page, "Uncertainty", "0.3 to 0.4")
        expect(selected).to_have_attribute("data-index", "3")

    page.get_by_text("whole volume", exact=True).click()
    expect(page.get_by_text("That flatters")).to_be_visible()
    before = read_pixels(page)
    page.mouse.click(*get_bin_position(page, 0))
    expect(page.get_by_text(re.compile(r"\d,\d{3},\d{3} voxels are lit"))).to_be_visible()
    wait_until(lambda: (read_pixels(page) != before).any(axis=2).mean() > 0.5)

    page.reload()
    expect(bin_list).to_have_value("0 to 0.1")
    expect(selected).to_have_attribute("data-index", "0")


def test_thresholds_move_the_icons_and_keep_the_point_on_the_curve(visit):
    page = visit("thresholds?case=synthetic-1")
    score = page.get_by_role("slider", name="Score at least")
    score.fill("1")
    expect(page.get_by_text("Cancers found: 0%")).to_be_visible()
    wait_for_idle(page)
    detected, missed, false_alarms, cleared = read_icon_counts(page)
    assert (detected, false_alarms, missed + cleared) == (0, 0, 100)
    expect(page.get_by_text(f"({missed}%) had significant cancer")).to_be_visible()

    score.fill("0.2")
    wait_until(lambda: read_icon_counts(page)[0] > 0)
    wait_for_idle(page)
    assert sum(read_icon_counts(page)[:2]) == missed
    assert measure_distance_from_curve(page) < 0.5
    summary = page.get_by_text("Cancers found:").inner_text()
    page.get_by_role("slider", name="Uncertainty at most").fill("0.15")
    expect(page.get_by_text("Cancers found:")).not_to_have_text(summary)
    wait_for_idle(page)
    assert measure_distance_from_curve(page) < 0.5

    open_page(page, "Read")
    expect(score).to_have_value("0.2")


def test_how_it_works_shows_each_topic(visit):
    page = visit("how_it_works?case=synthetic-1")
    expect(page.get_by_role("img", name="The detector's U-Net")).to_be_visible()
    page.get_by_text("Evidence", exact=True).click()
    expect(page.get_by_text("here 0.71 and 0.29")).to_be_visible()
    page.get_by_role("slider", name="Evidence for cancer").press("Home")
    expect(page.get_by_text("here 0.33 and 0.67")).to_be_visible()
    expect(page.locator(".katex-display")).to_have_count(2)
    expect(page.locator(".katex-error")).to_have_count(0)
    page.get_by_text("Attention", exact=True).click()
    expect(page.get_by_text("Positional attention")).to_be_visible()
    overlaid, plain = read_pixels(page, 0), read_pixels(page, 1)
    assert (np.ptp(overlaid, axis=2) > 20).mean() > (np.ptp(plain, axis=2) > 20).mean() + 0.02
    page.get_by_text("Results", exact=True).click()
    expect(page.get_by_role("row", name="This app's detector").first).to_be_visible()
    page.get_by_text("Model card", exact=True).click()
    expect(page.get_by_text("non-commercial").first).to_be_visible()


def test_t2_alone_is_explained_and_has_no_dead_control(visit, clean_directory):
    page = visit("your_scan")
    upload_files(page, clean_directory / "t2.nii.gz")
    for title in ("Calibration", "Compare", "How it works"):
        open_page(page, title)
        if title == "How it works":
            page.get_by_text("Attention", exact=True).click()
        expect(page.get_by_text("This case has a T2 alone")).to_be_visible()
        expect(page.get_by_role("combobox")).to_have_count(1)  # the case list
        expect(page.locator(".viewer, .clickable, input[type=file]")).to_have_count(0)
