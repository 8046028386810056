import csv
import os
import re
import subprocess
from pathlib import Path

import pytest
import yaml
from playwright.sync_api import expect

from tests.support.browser import (
    PHONE,
    get_bounding_box,
    get_canvas,
    open_page,
    select_option,
    start_app,
    wait_for_idle,
)

pytestmark = pytest.mark.slow

# From the middle of the first view, as a fraction of a pane's shorter side.
CANCER_OFFSET, HEALTHY_OFFSET = (0.13, 0.12), (-0.13, -0.12)  # in synthetic-1
MARKUP = "<img src=x> **bold** [link](x)"


def get_main_button(page):
    return page.locator(".st-key-lesson_action button[kind=primary]")


def press_button(page, name):
    page.get_by_role("button", name=name).first.click()
    wait_for_idle(page)


def expect_text(page, text):
    expect(page.get_by_text(text).first).to_be_visible()
    wait_for_idle(page)


def mark_point(page, offset):
    canvas = get_canvas(page)
    box = get_bounding_box(canvas)
    side = min(box["width"], box["height"])
    position = {"x": box["width"] / 2 + offset[0] * side, "y": box["height"] / 2 + offset[1] * side}
    (canvas.tap if page.viewport_size == PHONE["viewport"] else canvas.click)(position=position)
    wait_for_idle(page)


def download_text(page, button_name):
    with page.expect_download() as download:
        page.get_by_role("button", name=button_name).first.click()
    return Path(download.value.path()).read_text("utf-8-sig")


def test_class_takes_whole_lesson_across_server_restart(visit):
    with start_app() as (url, first_server):
        teacher = visit("lessons", url=url)
        press_button(teacher, "Teach it")
        code = teacher.locator(".lesson-code").inner_text()
        phone = visit(f"class?room={code}", "student 1", url, **PHONE)
        laptop = visit("class", url=url)
        laptop.get_by_label("Room code").fill(code.lower())
        press_button(laptop, "Join")
        expect_text(laptop, "student 2")

        press_button(teacher, "First case")
        expect_text(phone, "Is there a cancer?")
        for element in (get_main_button(phone), get_canvas(phone)):
            expect(element).to_be_in_viewport(ratio=0.99)
        mark_point(phone, CANCER_OFFSET)
        phone.get_by_label("PI-RADS of mark 1").get_by_text("5").tap()
        phone.get_by_text("Certain").tap()
        phone.get_by_role("button", name="Submit 1 mark").tap()
        expect_text(teacher, "1 of 2 answered")
        expect(teacher.get_by_text("The class's marks")).to_have_count(0)
        teacher.get_by_text("Show answers as they arrive").click()
        expect_text(teacher, "The class's marks")

        expect_text(laptop, "Is there a cancer?")
        mark_point(laptop, HEALTHY_OFFSET)
        laptop.goto(f"{url}/?case=synthetic-1")
        expect_text(laptop, "Your class is reading this case")
        expect(laptop.locator("canvas")).to_have_count(0)
        laptop.get_by_role("link", name="Back to the class").click()
        expect_text(laptop, "Submit 1 mark")
        first_server.kill()
        first_server.wait()

    env = os.environ | {"STREAMLIT_SERVER_HEADLESS": "true"}
    with subprocess.Popen(first_server.args, env=env, stdout=subprocess.DEVNULL) as second_server:
        try:
            # The phone reconnects by itself. The teacher closes the tab and opens another.
            expect(phone.locator("[data-test-connection-state=CONNECTED]")).to_have_count(0)
            expect(phone.locator("[data-test-connection-state=CONNECTED]")).to_have_count(1)
            context = teacher.context
            teacher.close()
            teacher = context.new_page()
            teacher.goto(f"{url}/class")
            press_button(teacher, "Show the AI's answer")
            expect_text(phone, "Keep my answer")
            expect_text(laptop, "Keep my answer")
            mark_point(laptop, CANCER_OFFSET)
            press_button(laptop, "Remove")
            press_button(laptop, "Submit my revision")
            press_button(teacher, "Reveal the truth")
            expect_text(phone, "You found the cancer.")
            latecomer = visit(f"class?room={code}", "does not count for you", url)

            press_button(teacher, "Next case")
            press_button(latecomer, "It looks normal")
            for advance_label in ("Next case", "Next case", "Next question"):
                for label in ("Show the AI's answer", "Reveal the truth", advance_label):
                    press_button(teacher, label)
            phone.get_by_text("No region scored").tap()
            expect_text(teacher, "1 of 3 answered")
            press_button(teacher, "Show the answers")
            press_button(teacher, "See the results")
            expect_text(phone, "1 of 1 answers were right")
            expect(latecomer.locator(".lesson-scores b").first).to_have_text("1 of 1")
            expect(teacher.locator(".lesson-scores b").first).to_have_text("2 of 3")

            rows = list(csv.DictReader(download_text(teacher, "Download the answers").splitlines()))
            press_button(teacher, "Export or close")
            press_button(teacher, "Close and delete")
            expect_text(phone, "has closed")
        finally:
            second_server.kill()

    columns = ("student", "phase", "status", "pirads", "confidence", "lesion")
    assert [
        ",".join(map(row.get, columns))
        for row in rows
        if row["case"] == "synthetic-1" and row["student"] != "model"
    ] == [
        "1,blind,submitted,5,high,1",
        "2,blind,draft,,,",
        "3,blind,absent,,,",
        "1,assisted,carried_over,5,high,1",
        "2,assisted,submitted,,,1",
        "3,assisted,absent,,,",
    ]
    assert len({row["step"] for row in rows if row["student"] == "model"}) == 4


def test_challenge_survives_reload_and_ends_with_link(visit, app):
    page = visit("", **PHONE)
    expect(get_canvas(page)).to_be_in_viewport(ratio=0.99)
    press_button(page, "Can you beat the AI?")
    expect_text(page, "Case 1 of 3")
    page.go_back()
    expect_text(page, "See an AI read a prostate MRI")

    page.goto(f"{app}/?challenge=synthetic-1&beat=0")
    expect_text(page, "Your challenger got 0 of 1")
    mark_point(page, CANCER_OFFSET)
    page.reload()
    for name in ("Submit 1 mark", "Keep my answer", "See the results", "Now hide a tumor"):
        press_button(page, name)
    press_button(page, "Plant it and run the AI")
    expect_text(page, re.compile(r"The AI found it\.|You hid it\."))
    press_button(page, "Challenge someone")
    expect_text(page, f"{app}/?challenge=synthetic-1&beat=1")


def test_built_lesson_is_saved_and_bad_file_names_its_line(visit):
    page = visit("lesson_builder", "New step")
    select_option(page, "Case", "Synthetic case 1")
    page.get_by_text("Mark the reference myself").click()
    wait_for_idle(page)
    mark_point(page, CANCER_OFFSET)
    page.get_by_label("Note, shown while reading").fill(MARKUP)
    press_button(page, "Add the step")
    expect_text(page, "1 reference mark")
    (step,) = yaml.safe_load(download_text(page, "Save as YAML"))["steps"]
    assert step["note"] == MARKUP
    assert step["reference"][0]["point_lps"] == pytest.approx([13, 12, -3], abs=6)

    open_page(page, "Lessons")
    content = b"title: T\nsteps:\n  - case: synthetic-1\n    debreif: text\n"
    file = {"name": "mine.yaml", "mimeType": "application/yaml", "buffer": content}
    page.locator("input[type=file]").set_input_files(file)
    expect_text(page, 'mine.yaml, line 4: "debreif" is not a valid key here')
    page.locator(".st-key-take_built button").click()
    expect_text(page, MARKUP)
