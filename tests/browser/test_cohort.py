import re

import pytest
from playwright.sync_api import expect

from prostate_demo.ui.cohort_table import ROW_HEIGHT_PX
from tests.support.browser import PHONE, get_bounding_box, open_page, wait_for_idle
from tests.support.checks import read_csv_rows

pytestmark = pytest.mark.slow
HEADER_HEIGHT_PX = 35


def get_case_cells(page):
    """The table is a canvas, which mirrors its cells in hidden elements."""
    return page.locator('[data-testid^="glide-cell-0-"]')


def click_case(page, row_index):
    wait_for_idle(page)
    box = get_bounding_box(page.get_by_test_id("stDataFrame"))
    point = (box["x"] + 75, box["y"] + HEADER_HEIGHT_PX + (row_index + 0.5) * ROW_HEIGHT_PX)
    page.mouse.move(*point, steps=2)
    page.mouse.click(*point, delay=50)


def test_host_cases_are_triaged_in_the_background_and_a_row_opens_its_case(visit, instrumented_app):
    page = visit("cohort", url=instrumented_app.url)
    open_page(page, "Your scan")
    open_page(page, "Cohort")
    expect(page.get_by_text("5 cases of 5 patients, with 95% intervals").first).to_be_visible()
    expect(get_case_cells(page)).to_have_text(["empty", "clean", "p1", "p2", "p3", "p4"])
    with page.expect_download() as download:
        page.get_by_role("button", name="Download summary.csv").click()
    statuses = {row["case"]: row["status"] for row in read_csv_rows(download.value.path())}
    assert (statuses["empty"], statuses["p4"], len(statuses)) == ("refused", "done", 6)

    click_case(page, 3)
    expect(page).to_have_url(re.compile(r"/read\?.*case=p2"))
    expect(page.get_by_role("combobox", name="Case")).to_have_value("p2")
    page.go_back()
    page.get_by_role("link", name="Use this cohort on Thresholds").click()
    expect(page.get_by_text(re.compile(r"^5 men"))).to_be_visible()


def test_batch_row_opens_a_listed_case_only_if_the_images_match(visit, instrumented_app):
    page = visit("cohort", url=instrumented_app.url)
    page.get_by_text("Batch results").click()
    expect(get_case_cells(page)).to_have_text(["clean", "p1"])
    click_case(page, 1)
    report = page.get_by_role("dialog").frame_locator("iframe")
    expect(report.get_by_text(re.compile("not for diagnosis", re.IGNORECASE)).first).to_be_visible()
    page.keyboard.press("Escape")
    expect(page.get_by_role("dialog")).to_have_count(0)
    click_case(page, 0)
    expect(page.get_by_role("combobox", name="Case")).to_have_value("clean")


def test_table_toolbar_covers_no_control_on_a_phone(visit):
    page = visit("cohort", **PHONE)
    expect(page.get_by_text("Does referring the least trusted")).to_be_visible()
    control = get_bounding_box(page.get_by_role("radio", name="Correct"))
    toolbar = get_bounding_box(page.get_by_role("button", name="Fullscreen"))
    assert toolbar["y"] >= control["y"] + control["height"]
