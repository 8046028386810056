import io
import tempfile
import zipfile
from types import SimpleNamespace

import pytest

from prostate_demo.ui.state import uploads
from prostate_demo.ui.state.uploads import Upload, UploadedFile


@pytest.fixture(autouse=True)
def _skip_inference(monkeypatch):
    monkeypatch.setattr(uploads, "_analyze_case", lambda case: SimpleNamespace(case=case))


@pytest.fixture
def create_file(clean_directory):
    """Return a file with the image of `role`. A name such as "a.zip:t2.nii.gz" puts it in a zip."""

    def create(name, role):
        content = (clean_directory / f"{role}.nii.gz").read_bytes() if role else b"not an image"
        name, _, member_name = name.partition(":")
        if member_name:
            with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
                archive.writestr(member_name, content)
            content = buffer.getvalue()
        return UploadedFile(name, content)

    return create


@pytest.mark.parametrize(
    ("first", "second", "expected_items", "expected_roles"),
    [
        (("t2.nii.gz", "t2"), ("adc.nii.gz", "adc"), ["t2.nii.gz", "adc.nii.gz"], ["t2", "adc"]),
        (("adc.nii.gz", "adc"), ("t2.nii.gz", "t2"), ["adc.nii.gz", "t2.nii.gz"], ["t2", "adc"]),
        (("a.zip:t2.nii.gz", "t2"), ("b.zip:adc.nii.gz", "adc"), ["a.zip", "b.zip"], ["t2", "adc"]),
        (("a_t2.nii.gz", "t2"), ("b_t2.nii.gz", "t2"), ["b_t2.nii.gz"], ["t2"]),
        (("a_t2.nii.gz", "t2"), ("scan.nii.gz", "t2"), ["scan.nii.gz"], ["t2"]),
        (("a.png", None), ("b.zip:t2.nii.gz", "t2"), ["b.zip"], ["t2"]),
        (("t2.nii.gz", "t2"), ("b.zip", None), ["b.zip"], None),
    ],
)
def test_new_files_complete_or_replace(create_file, first, second, expected_items, expected_roles):
    upload = uploads.add_files(Upload(), [create_file(*first)])
    upload = uploads.add_files(upload, [create_file(*second)])
    assert upload.items == expected_items
    assert (upload.analyzed_case and list(upload.analyzed_case.case.inputs)) == expected_roles


@pytest.mark.parametrize(
    ("file_names", "expected_name"),
    [
        (["Smith 3.zip"], "Smith 3"),
        (["study/a/1.dcm", "study/b/1.dcm"], "study"),
        (["p_12_t2.nii.gz", "p_12_adc.nii.gz"], "p_12"),
        (["t2.nii.gz", "tracew.nii.gz"], "t2, tracew"),
    ],
)
def test_upload_is_named_after_its_files(file_names, expected_name):
    assert Upload(tuple(UploadedFile(name, b"") for name in file_names)).name == expected_name


def test_nothing_stays_on_disk_and_a_server_path_is_not_a_choice(
    create_file, clean_directory, tmp_path, monkeypatch
):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    choices = {"adc": str(clean_directory / "adc.nii.gz")}
    upload = uploads.analyze_files([create_file("t2.nii.gz", "t2")], choices)
    assert upload.analyzed_case.case.inputs == {"t2": "t2.nii.gz"}
    assert list(tmp_path.iterdir()) == []


def test_internal_error_is_reported_without_logging_its_message(caplog):
    def fail(upload):
        raise KeyError(upload.name + "Quill" + "feather")

    upload = uploads.submit_change(None, fail).result()
    assert "internal error (KeyError)" in upload.error_message
    assert "KeyError" in caplog.text
    assert "Quillfeather" not in caplog.text
