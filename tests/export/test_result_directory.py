import errno
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from prostate_demo import write_result
from prostate_demo.export.result_directory import clean_output_directory
from prostate_demo.imaging.volume import Image


def list_names(directory):
    return sorted(path.name for path in directory.iterdir())


def test_t2_only_result_replaces_lesion_files(analysis, tmp_path):
    write_result(analysis, tmp_path)
    directory = write_result(replace(analysis, detection=None), tmp_path)
    assert (directory.name, list(directory.glob("lesion*"))) == ("clean", [])
    assert "not looked for" in (directory / "report.html").read_text("utf-8")


def test_input_and_other_cases_are_not_overwritten(analysis, clean_directory, tmp_path):
    input_directory = shutil.copytree(clean_directory, tmp_path / "clean")
    case = analysis.case
    other_source = replace(analysis, case=replace(case, source=Path("elsewhere/clean")))
    other_scan = replace(analysis, case=replace(case, t2=Image(case.t2.data + 1, case.t2.grid)))
    analyses = (analysis, other_source, other_scan, analysis)
    names = [write_result(current, tmp_path).name for current in analyses]
    assert names == ["clean-2", "clean-3", "clean-4", "clean-2"]
    assert list_names(input_directory) == list_names(clean_directory)


def test_added_and_modified_files_are_kept(analysis, tmp_path):
    (write_result(analysis, tmp_path) / "notes").mkdir()
    (tmp_path / "clean/notes/first.txt").write_text("user's")
    assert (write_result(analysis, tmp_path) / "notes/first.txt").read_text() == "user's"
    (tmp_path / "clean/gland.nii.gz").write_text("corrected")
    assert write_result(analysis, tmp_path).name == "clean-2"


def test_model_outline_does_not_replace_edited_result(analysis, tmp_path):
    edited = replace(analysis, segmentation=replace(analysis.segmentation, is_edited=True))
    names = [write_result(current, tmp_path).name for current in (analysis, edited, analysis)]
    assert names == ["clean", "clean", "clean-2"]


def test_full_disk_is_reported_and_keeps_previous_result(analysis, tmp_path, monkeypatch):
    report = (write_result(analysis, tmp_path) / "report.json").read_bytes()
    write_bytes = Path.write_bytes

    def fail_on_report(path, content):
        if path.name == "report.json":
            raise OSError(errno.ENOSPC, "No space left on device")
        write_bytes(path, content)

    monkeypatch.setattr(Path, "write_bytes", fail_on_report)
    with pytest.raises(OSError, match=r"The disk that holds .* is full"):
        write_result(analysis, tmp_path)
    assert list_names(tmp_path) == ["clean"]
    assert (tmp_path / "clean/report.json").read_bytes() == report


def test_cleanup_removes_partial_writes_and_completes_interrupted_swap(result_directory, tmp_path):
    (tmp_path / ".partial-a/new").mkdir(parents=True)
    (tmp_path / ".partial-a/new/gland.nii.gz").write_text("truncated")
    for name in ("old", "new"):
        directory = shutil.copytree(result_directory, tmp_path / ".partial-b" / name)
        (directory / "notes.txt").write_text("user's")
    clean_output_directory(tmp_path)
    assert list_names(tmp_path) == ["clean"]
    assert (tmp_path / "clean/notes.txt").read_text() == "user's"
