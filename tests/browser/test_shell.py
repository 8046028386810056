import re

import pytest
from playwright.sync_api import expect

from prostate_demo.paths import get_rooms_database_path
from prostate_demo.teaching.lesson_file import validate_lesson
from prostate_demo.teaching.room_store import RoomStore
from prostate_demo.ui.state.session import VISITOR_COOKIE
from tests.support.browser import PHONE, open_page, select_option, wait_for_idle

pytestmark = pytest.mark.slow


def get_case_picker(page):
    return page.get_by_role("combobox", name="Case")


def test_root_link_with_a_case_opens_read_without_trapping_back(visit):
    page = visit("?case=synthetic-2&slice=8&yourself=true", until="Reveal")
    expect(page).to_have_url(re.compile(r"/read\?(?=.*case=synthetic-2)(?=.*yourself=true)"))
    expect(page.get_by_role("slider", name="Slice")).to_have_value("8")
    open_page(page, "Home", wait=False)  # its thumbnails are slow, and not needed here
    expect(page).to_have_url(re.compile(r":\d+/$"))
    page.reload()
    expect(page).to_have_title("Home")
    page.go_back()
    expect(get_case_picker(page)).to_have_value("Synthetic case 2")
    page.go_back()
    expect(page).to_have_url("about:blank")


def test_case_follows_the_visitor_and_back_restores_the_previous_one(visit):
    page = visit("read?case=synthetic-2")
    open_page(page, "Segment")
    expect(get_case_picker(page)).to_have_value("Synthetic case 2")
    select_option(page, "Case", "Synthetic case 1")
    expect(page).to_have_url(re.compile(r"/segment\?.*case=synthetic-1"))
    page.go_back()
    expect(page).to_have_title("Read")
    expect(get_case_picker(page)).to_have_value("Synthetic case 2")


def test_unknown_case_is_reported_as_text_until_another_is_chosen(visit):
    page = visit("read?case=**x**<b>", until="does not have", **PHONE)
    notice = page.get_by_text('The link names the case "**x**<b>"')
    expect(notice).to_be_in_viewport()
    assert page.evaluate("document.querySelector('[data-testid=stMain]').scrollWidth") <= 390
    select_option(page, "Case", "Synthetic case 1")
    expect(notice).to_have_count(0)


def test_blinded_case_is_hidden_on_other_pages_and_tabs_until_the_student_leaves(visit):
    page = visit("read?case=synthetic-3")
    (cookie,) = (c for c in page.context.cookies() if c["name"] == VISITOR_COOKIE)
    store = RoomStore(get_rooms_database_path())
    lesson = validate_lesson({"title": "Blind", "steps": [{"case": "synthetic-3"}]})
    room = store.open_room("teacher", lesson)
    store.join_room(cookie["value"], room.code)
    for _ in lesson.stages:
        if (room := store.find_taught_room("teacher")).blinded_case_id is None:
            store.advance_room("teacher", room)

    second_tab = page.context.new_page()
    second_tab.goto(page.url)
    open_page(page, "Segment")
    for tab in (page, second_tab):
        expect(tab.get_by_text("Your class is reading this case")).to_be_visible()
        wait_for_idle(tab)
        expect(tab.locator(".viewer")).to_have_count(0)
    store.leave_room(cookie["value"])
    second_tab.reload()
    expect(second_tab.locator(".viewer[data-drawn]")).to_be_visible()
    store.close_room("teacher", room)


def test_back_restores_the_previous_page_with_its_url_keys(visit):
    page = visit("break_the_model?case=synthetic-1&change=Motion")
    entry_count = page.evaluate("history.length")
    open_page(page, "Read")
    assert page.evaluate("history.length") == entry_count + 1
    page.go_back()
    expect(page.get_by_text("A patient who moves during the T2")).to_be_visible()
