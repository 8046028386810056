import json
import re
import shutil
import zipfile
from pathlib import Path

import pydicom
import pytest
from playwright.sync_api import expect

from tests.support.browser import (
    PHONE,
    open_page,
    select_option,
    upload_files,
    wait_for_idle,
    wait_until,
)
from tests.support.writers import PATIENT_ID, write_study

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def good_zip(clean_directory, tmp_path_factory):
    stem = tmp_path_factory.mktemp("zip") / "patient *B*"
    return Path(shutil.make_archive(stem, "zip", clean_directory))


def get_case_picker(page):
    return page.get_by_role("combobox", name="Case")


def download_results(page):
    """Return the zip's name, and its files by name."""
    with page.expect_download() as download:
        page.get_by_role("button", name="Download the results").click()
    with zipfile.ZipFile(download.value.path()) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    return download.value.suggested_filename, files


def count_live_uploads(log_path):
    log = log_path.read_text()
    return log.count("upload allocated") - log.count("upload freed")


def test_second_upload_replaces_the_first_even_if_the_page_changes_during_analysis(
    visit, instrumented_app, clean_directory, good_zip
):
    page = visit("your_scan", url=instrumented_app.url)
    upload_files(page, clean_directory / "t2.nii.gz")
    expect(page.locator(".viewer[data-drawn]")).to_be_visible()
    instrumented_app.hold_path.touch()
    try:
        upload_files(page, good_zip)
        expect(page.get_by_text("Reading and analyzing")).to_be_visible()
        expect(page.locator(".viewer")).to_have_count(0)
        expect(page.get_by_role("button", name="Download the results")).to_have_count(0)
        open_page(page, "Read", wait=False)
        expect(page.get_by_text("Analyzing your scan")).to_be_visible()
        assert page.locator(".viewer").count() == 0
    finally:
        instrumented_app.hold_path.unlink()
    expect(get_case_picker(page)).to_have_value("Your scan: patient *B*")
    expect(page.locator(".panes canvas")).to_have_count(3)
    assert "patient" not in page.url
    open_page(page, "Your scan")
    page.get_by_role("slider", name="Score at least").fill("0.25")
    wait_for_idle(page)
    name, files = download_results(page)
    report = json.loads(files["report.json"])
    assert (name, report["case"]) == ("patient_B-results.zip", "patient *B*")
    assert list(report["inputs"]) == ["t2", "adc", "hbv"]
    assert report["thresholds"]["score"] == 0.25


def test_good_zip_after_a_png_is_analyzed_and_stays_private_until_a_reload(
    visit, good_zip, tmp_path
):
    page = visit("your_scan", **PHONE)
    expect(page.get_by_test_id("stFileUploaderDropzone")).to_be_in_viewport(ratio=1)
    (png_path := tmp_path / "*scan* [x](y).png").write_bytes(b"\x89PNG")
    upload_files(page, png_path)
    expect(page.get_by_text(re.compile(r"\*scan\* \[x\]\(y\).*No MR image"))).to_be_visible()
    upload_files(page, good_zip)
    expect(page.get_by_text("T2 is t2.nii.gz; ADC is adc.nii.gz")).to_be_visible()
    expect(page.get_by_text("No MR image")).to_have_count(0)

    other_page = visit("read?case=/upload", until="which this server does not have")
    expect(get_case_picker(other_page)).not_to_have_value(re.compile("Your scan"))

    open_page(page, "Read")
    page.reload()
    expect(page.get_by_text("Your upload was forgotten")).to_be_visible()
    page.reload()
    expect(get_case_picker(page)).to_be_visible()
    wait_for_idle(page)
    expect(page.get_by_text("Your upload was forgotten")).to_have_count(0)


def test_files_persist_across_pages_and_can_be_added_and_removed(visit, clean_directory):
    page = visit("your_scan")
    upload_files(page, clean_directory / "t2.nii.gz")
    expect(page.get_by_text("No ADC or high-b image was found")).to_be_visible()
    for title in ("Calibration", "Compare"):
        open_page(page, title)
        expect(page.get_by_text("This case has a T2 alone")).to_be_visible()
        expect(page.get_by_role("slider", name="Score at least")).to_have_count(0)
    page.get_by_role("link", name="Add an ADC map").click()
    expect(page.get_by_role("button", name="Remove t2.nii.gz")).to_be_visible()
    upload_files(page, clean_directory / "adc.nii.gz")
    expect(page.get_by_text("T2 is t2.nii.gz; ADC is adc.nii.gz")).to_be_visible()
    expect(page.get_by_role("combobox", name="T2")).to_be_visible()
    page.get_by_role("button", name="Remove t2.nii.gz").click()
    expect(page.get_by_text('Your upload "adc" was refused')).to_be_visible()
    expect(page.locator(".viewer")).to_have_count(0)
    page.get_by_role("button", name="Remove adc.nii.gz").click()
    expect(page.get_by_role("button", name="Forget this scan")).to_have_count(0)


@pytest.mark.parametrize("action", ["forget", "close"])
def test_upload_is_freed_from_memory(visit, instrumented_app, clean_directory, action):
    page = visit("your_scan", url=instrumented_app.url)
    upload_files(page, clean_directory / "t2.nii.gz")
    expect(page.locator(".viewer[data-drawn]")).to_be_visible()
    open_page(page, "Read")
    open_page(page, "Your scan")
    log = instrumented_app.log_path
    assert count_live_uploads(log) >= 1
    if action == "forget":
        page.get_by_role("button", name="Forget this scan").click()
        open_page(page, "Read")
        expect(get_case_picker(page)).to_have_value("clean")
    else:
        page.close()
    wait_until(lambda: count_live_uploads(log) == 0)


def test_directory_without_a_frame_of_reference_downloads_all_but_the_seg(visit, clean, tmp_path):
    for paths in write_study(clean, tmp_path / "study").values():
        for path in paths:
            dataset = pydicom.dcmread(path)
            del dataset.FrameOfReferenceUID
            dataset.save_as(path)
    page = visit("your_scan")
    page.get_by_text("Upload a whole folder").click()
    expect(page.locator("input[type=file][webkitdirectory]")).to_be_attached()
    upload_files(page, tmp_path / "study")
    page.get_by_text("Add a DICOM SEG").click()
    expect(page.get_by_text(re.compile("every file but the DICOM SEG. .+"))).to_be_visible()
    wait_for_idle(page)
    name, files = download_results(page)
    assert name == "study-results.zip"
    assert {"gland.nii.gz", "lesions.csv", "report.html"} <= files.keys()
    assert "segmentation.dcm" not in files
    assert not any(PATIENT_ID.encode() in content for content in files.values())


def test_series_of_a_scanner_export_can_be_chosen(visit, shared_data):
    page = visit("your_scan")
    upload_files(page, shared_data / "dicom/ProstateX-0001.zip")
    expected_inputs = re.compile("T2 is series 10.*ADC is series 8.*high-b is series 9")
    expect(page.get_by_text(expected_inputs)).to_be_visible()
    select_option(page, "T2", "series 6: t2_tse_tra")
    expect(page.get_by_text("T2 is series 6")).to_be_visible()
    wait_for_idle(page)
    assert "series 6" in json.loads(download_results(page)[1]["report.json"])["inputs"]["t2"]


def test_fetch_continues_after_a_page_change(visit, instrumented_app):
    page = visit("your_scan", url=instrumented_app.url)
    page.get_by_role("button", name="Download 6 real teaching cases").click()
    expect(page.get_by_text("Downloading real cases: 0 of 6")).to_be_visible()
    open_page(page, "Read")
    instrumented_app.bucket_gate.set()
    open_page(page, "Your scan")
    expect(page.get_by_text("The scans are downloaded, but not all of the experts")).to_be_visible()
    open_page(page, "Read")
    get_case_picker(page).click()
    expect(page.get_by_role("option", name="ProstateX-0002")).to_be_visible()
