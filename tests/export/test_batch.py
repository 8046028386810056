import json
import shutil
import threading
from dataclasses import replace
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from prostate_demo.export.batch import Batch
from prostate_demo.export.picai_maps import copy_detection_maps


@pytest.fixture
def models(analysis):
    """Returns the session's analysis, and counts how often the networks would run."""
    return SimpleNamespace(checksums=analysis.checksums, analyze=Mock(return_value=analysis))


def test_resume_skips_finished_case_and_redoes_incomplete_one(models, clean_directory, tmp_path):
    batch = Batch(models, tmp_path)
    rows = list(batch.run([clean_directory]))
    (tmp_path / ".partial-killed/new").mkdir(parents=True)
    assert (list(batch.run([clean_directory])), models.analyze.call_count) == (rows, 1)
    assert [path.name for path in tmp_path.iterdir()] == ["clean"]
    (tmp_path / "clean/zones.nii.gz").unlink()
    assert (list(batch.run([clean_directory])), models.analyze.call_count) == (rows, 2)
    assert (tmp_path / "clean/zones.nii.gz").exists()


def test_version_1_result_resumes(models, clean, clean_directory, version_1_batch):
    # The keys hash the input's path and voxels, so they are set to those of this test's input.
    path = (version_1_batch / "synthetic").rename(version_1_batch / "clean") / "report.json"
    report = json.loads(path.read_text()) | {"case_key": clean.key, "input_sha256": clean.digest}
    path.write_text(json.dumps(report))
    path.with_name("notes.txt").write_text("user's")

    models.checksums = report["weights"]
    (row,) = Batch(models, version_1_batch).run([clean_directory])
    assert (row.directory_name, row.gland_volume_ml) == ("clean", 45.15)
    models.analyze.assert_not_called()

    models.checksums = {"detector.safetensors": "other weights"}
    (row,) = Batch(models, version_1_batch).run([clean_directory])
    assert (row.directory_name, json.loads(path.read_text())["format_version"]) == ("clean", 2)
    assert path.with_name("notes.txt").read_text() == "user's"


def test_detection_map_copy_uses_picai_study_id_and_keeps_foreign_file(result_directory, tmp_path):
    for name in ("10000", "other"):
        shutil.copytree(result_directory, tmp_path / name)
    path = tmp_path / "10000/report.json"
    path.write_text(path.read_text().replace("t2.nii.gz", "10000_1000000_t2w.mha"))
    (outdated := tmp_path / "10000_1000000_detection_map.nii.gz").write_bytes(
        (result_directory / "lesion_score.nii.gz").read_bytes()
    )
    (foreign := tmp_path / "other_detection_map.nii.gz").write_text("another model's")
    copy_detection_maps(tmp_path, ["10000", "other"])
    assert outdated.read_bytes() == (result_directory / "detection_map.nii.gz").read_bytes()
    assert foreign.read_text() == "another model's"


def test_reading_and_writing_overlap_with_analysis(models, analysis, tmp_path, monkeypatch):
    # All three parties must be waiting at once, or the barrier times out.
    barrier = threading.Barrier(3, timeout=60)

    def load_case(path):
        if path.name == "third":
            barrier.wait()
        return replace(analysis.case, name=path.name)

    def analyze(case, *_, **__):
        if case.name == "second":
            barrier.wait()
        return replace(analysis, case=case)

    def store_result_files(case, _, output_directory):
        if case.name == "first":
            barrier.wait()
        return output_directory / case.name

    models.analyze = analyze
    monkeypatch.setattr("prostate_demo.export.batch.load_case", load_case)
    monkeypatch.setattr("prostate_demo.export.batch.store_result_files", store_result_files)
    names = ["first", "second", "third"]
    assert [row.case for row in Batch(models, tmp_path).run(map(tmp_path.joinpath, names))] == names
