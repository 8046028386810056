import re

import numpy as np
import pytest
import SimpleITK
from playwright.sync_api import expect

from tests.support.browser import read_pixels, select_option, wait_for_idle
from tests.support.writers import to_itk

pytestmark = pytest.mark.slow


def upload_prediction(page, path):
    page.get_by_role("button", name="Add a prediction").click()
    page.locator("input[type=file]").set_input_files(path)


def test_own_prediction_is_compared_and_stays_with_its_visitor_and_case(visit, phantom, tmp_path):
    lesions = phantom[1].lesions
    for name, value in (("detection_map", 0.83), ("*logits*", -4)):
        mask = to_itk(lesions, np.float32)
        SimpleITK.WriteImage(mask * value, tmp_path / f"{name}.nii.gz")
    page = visit("compare?case=Case01")
    panes = page.locator(".viewer[data-drawn] .panes canvas:visible")
    own_column = page.get_by_role("columnheader", name="Your prediction")
    expect(panes).to_have_count(3)

    upload_prediction(page, tmp_path / "*logits*.nii.gz")
    expect(page.get_by_text("*logits*.nii.gz has values from -4")).to_be_visible()
    upload_prediction(page, tmp_path / "detection_map.nii.gz")
    expect(own_column).to_be_visible()
    expect(panes).to_have_count(4)
    expect(page.get_by_text("has values from")).to_have_count(0)
    row = page.get_by_role("row", name=re.compile(r"Marker 1, score 0\.83 Cancer$"))
    site_button = page.get_by_role("button", name=row.get_by_role("cell").first.inner_text())
    slider = page.get_by_role("slider", name="Slice", exact=True)
    for _ in range(2):
        slider.press("Home")
        first_slice = slider.input_value()
        site_button.click()
        expect(slider).not_to_have_value(first_slice)
        wait_for_idle(page)
    difference = read_pixels(page, 3)
    page.get_by_text("X minus Z", exact=True).first.click()
    wait_for_idle(page)
    expect(page.get_by_text("Z higher by")).to_be_visible()
    assert not np.array_equal(read_pixels(page, 3), difference)

    SimpleITK.WriteImage(to_itk(phantom[1].gland), tmp_path / "gland.mhd")
    upload_prediction(page, [tmp_path / "gland.mhd", tmp_path / "gland.raw"])
    expect(page.get_by_text("Gland (yours)")).to_be_visible()
    expect(own_column).to_be_visible()

    other = visit(page.url.split("/", 3)[3])
    expect(other.get_by_text("Your prediction")).to_have_count(0)
    select_option(page, "Case", "Synthetic case 2")
    expect(page.get_by_text("Your prediction")).to_have_count(0)
    select_option(page, "Case", "Case01")
    expect(own_column).to_be_visible()
    page.get_by_role("button", name="Remove it").click()
    expect(page.get_by_text("Your prediction")).to_have_count(0)
    expect(panes).to_have_count(3)
