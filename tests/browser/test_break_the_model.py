import pytest
from playwright.sync_api import expect

from tests.support.browser import PHONE, get_canvas, select_option, wait_for_idle


@pytest.mark.slow
def test_break_the_model_reports_flag_and_planted_lesion_on_phone(visit):
    page = visit("break_the_model?case=synthetic-1&change=Hip+implant", **PHONE)
    strength = page.get_by_test_id("stSlider").get_by_role("slider")
    expect(page.get_by_text("Choose a fault")).to_be_in_viewport()
    expect(page.get_by_test_id("stSlider")).to_be_in_viewport()
    expect(get_canvas(page)).to_be_in_viewport()

    strength.press("End")
    expect(
        page.get_by_text("The cancer is lost").or_(page.get_by_text("The cancer is not marked"))
    ).to_be_visible()
    wait_for_idle(page)
    expect(page.get_by_text("Quality control: noticed")).to_contain_text("signal_void")
    expect(page.locator(".legend")).to_contain_text("Not assessed")

    strength.press("Home")
    expect(page.get_by_text("Quality control: silent")).to_be_visible()
    expect(page.get_by_text("Quality flag:")).to_have_count(0)

    select_option(page, "Simulate", "Planted lesion")
    expect(page.get_by_text("The planted lesion is")).to_be_visible()
