import re
from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect

from prostate_demo.imaging.volume import Image
from tests.support.browser import (
    GLAND,
    MARKER,
    OWN_MARK,
    PHONE,
    REFERENCE,
    find_color,
    get_canvas,
    open_page,
    read_pixels,
    select_option,
    to_page_point,
    upload_files,
    wait_for_idle,
    wait_until,
)
from tests.support.viewer import (
    click_button,
    click_image,
    count_pixels,
    drag_image,
    get_slice_slider,
    go_to_cancer,
)
from tests.support.writers import write_case

pytestmark = pytest.mark.slow
CASE_URL = "read?case=Case01"
BLIND_URL = f"{CASE_URL}&yourself=true"


def toggle_blind_mode(page):
    page.get_by_text("Read it yourself first").click()
    wait_for_idle(page)


def assert_is_blind(page):
    expect(page.get_by_role("button", name="Reveal")).to_be_visible()
    expect(page.locator(".legend")).to_have_text(re.compile("^.Your marks$"))
    assert [count_pixels(page, color) for color in (MARKER, GLAND, REFERENCE)] == [0, 0, 0]


def reveal_counts(page):
    """Return the visitor's hits, misses and false alarms."""
    click_button(page, "Reveal")
    row = page.get_by_role("row", name=re.compile(r"^You \d"))
    return [int(count) for count in re.findall(r"\d+", row.inner_text())]


def test_marks_and_picked_voxel_stay_with_their_case(visit, phantom):
    page = visit(CASE_URL)
    cancer = go_to_cancer(page, phantom)
    slice_index = get_slice_slider(page).input_value()
    click_image(page, cancer)
    expect(page.get_by_text("for cancer and")).to_be_visible()
    select_option(page, "Case", "Synthetic case 1")
    expect(page.get_by_text("This voxel")).to_have_count(0)

    toggle_blind_mode(page)
    select_option(page, "Case", "Case01")
    get_slice_slider(page).fill(slice_index)
    click_image(page, cancer, (0.35, 0.4), (0.5, 0.3), (0.5, 0.3))
    mark_pixel_count = count_pixels(page, OWN_MARK, pane=1)
    select_option(page, "Case", "Synthetic case 1")
    get_slice_slider(page).fill(slice_index)
    wait_until(lambda: count_pixels(page, OWN_MARK) == 0)
    select_option(page, "Case", "Case01")
    get_slice_slider(page).fill(slice_index)
    assert count_pixels(page, OWN_MARK, pane=1) == mark_pixel_count > 0
    assert reveal_counts(page) == [1, 0, 1]


def test_blind_link_stays_blind_after_back(visit):
    page = visit(BLIND_URL)
    click_image(page, (0.3, 0.3))
    open_page(page, "Your scan")
    page.go_back()
    assert_is_blind(page)
    assert count_pixels(page, OWN_MARK) > 0
    expect(page).to_have_url(re.compile("yourself=true"))


def test_psa_accepts_a_comma_and_survives_blind_mode(visit, analysis):
    page = visit(CASE_URL)
    psa = page.get_by_role("textbox", name="PSA")
    expect(psa).to_have_value("9.5")
    psa.fill("19,5")
    psa.press("Enter")
    density = page.get_by_text(f"PSA density: {19.5 / analysis.gland_volume_ml:.2f}")
    expect(density).to_be_visible()
    toggle_blind_mode(page)
    assert_is_blind(page)
    toggle_blind_mode(page)
    expect(psa).to_have_value("19,5")
    expect(density).to_be_visible()


def test_marks_on_adjacent_slices_are_separate(visit):
    page = visit(BLIND_URL)
    click_image(page, (0.3, 0.3))
    get_canvas(page).press("ArrowUp")
    click_image(page, (0.3, 0.3))
    assert reveal_counts(page) == [0, 1, 2]


def test_ninth_mark_is_refused_with_a_message(visit):
    page = visit(BLIND_URL)
    click_image(page, *((x, 0.25) for x in np.linspace(0.1, 0.9, 9)))
    expect(page.get_by_text("The limit is 8 marks")).to_be_visible()
    assert reveal_counts(page) == [0, 1, 8]


def test_ruler_and_enter_make_no_mark(visit, phantom):
    page = visit(CASE_URL)
    cancer = go_to_cancer(page, phantom)
    click_image(page, cancer)  # leaves the cursor on the answer
    toggle_blind_mode(page)
    assert_is_blind(page)
    get_canvas(page).press("Enter")
    assert count_pixels(page, OWN_MARK) == 0
    get_canvas(page).press("Enter")  # marks the visible pointer, at the gland's center
    click_button(page, "Ruler")
    drag_image(page, (0.2, 0.2), (0.3, 0.2))
    click_image(page, cancer)
    assert reveal_counts(page) == [0, 1, 1]


def test_blind_reading_on_a_phone(visit):
    page = visit(BLIND_URL, **PHONE)
    for locator in (page.get_by_text("Click each"), page.get_by_text("Reveal"), get_canvas(page)):
        expect(locator.first).to_be_in_viewport(ratio=1)
    page.touchscreen.tap(*to_page_point(page, 0.3, 0.3))
    assert reveal_counts(page) == [0, 1, 1]
    click_button(page, "Read it again")
    assert_is_blind(page)
    assert count_pixels(page, OWN_MARK) == 0


def read_uploaded_case(visit, case, directory):
    page = visit("your_scan")
    upload_files(page, sorted(write_case(case, directory).iterdir()))
    expect(get_canvas(page)).to_be_visible()
    open_page(page, "Read")
    return page


def test_t2_alone_offers_no_lesion_control(visit, phantom, tmp_path):
    page = read_uploaded_case(visit, replace(phantom[0], adc=None, hbv=None), tmp_path)
    expect(page.get_by_text("This case has a T2 alone")).to_be_visible()
    expect(page.get_by_role("slider")).to_have_count(1)
    for text in ("Read it yourself first", "Mean ADC", "Uncertainty", "No marker"):
        expect(page.get_by_text(text)).to_have_count(0)


def test_flagged_scan_is_hatched_and_not_reported_as_clear(visit, phantom, tmp_path):
    adc = phantom[0].adc
    is_left = np.arange(adc.grid.shape[2]) >= adc.grid.shape[2] // 2
    case = replace(phantom[0], adc=Image(adc.data * is_left, adc.grid), hbv=None)
    page = read_uploaded_case(visit, case, tmp_path)
    expect(page.locator(".flags")).to_contain_text("not assessed")
    get_slice_slider(page).fill(str(phantom[1].gland.mask.sum(axis=(1, 2)).argmax()))
    stripes = find_color(read_pixels(page, 1), (208, 208, 208))  # translucent white on black
    assert np.count_nonzero(np.abs(stripes - (0.43, 0.5)).max(axis=1) < 0.04) > 20
    page.mouse.move(*to_page_point(page, 0.4, 0.5))
    expect(page.locator(".readout")).to_contain_text("not assessed")
    page.get_by_role("slider", name="Score at least").fill("1")
    expect(page.locator(".findings")).to_contain_text("cancer is not ruled out")


def test_refused_case_shows_its_reason_and_name_as_text(visit):
    page = visit("read?case=<b>broken", until="No MR image was found")
    expect(page.get_by_role("combobox", name="Case")).to_have_value("<b>broken")
