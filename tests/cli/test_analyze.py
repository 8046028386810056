import json
import shutil
import subprocess
import sys

import pytest
import SimpleITK

from tests.support.checks import read_csv_rows, run_cli, run_torchrun
from tests.support.writers import to_itk

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def cases(clean_directory, tmp_path_factory):
    root = tmp_path_factory.mktemp("batch")
    damaged, same_name, other = (
        shutil.copytree(clean_directory, root / name) for name in ("[red]bad", "clean", "other")
    )
    (damaged / "adc.nii.gz").write_bytes(b"truncated")
    (same_name / "adc.nii.gz").unlink()
    return [damaged, clean_directory, other, same_name]


@pytest.fixture(scope="module")
def batch(cases, tmp_path_factory):
    output_directory = tmp_path_factory.mktemp("output")
    return run_cli("analyze", *cases, "--out", output_directory), output_directory


def test_batch_continues_after_refused_case(batch):
    result, output_directory = batch
    assert result.returncode == 2
    assert "[red]bad: adc.nii.gz can't be read" in result.stderr
    assert "Traceback" not in result.stderr
    rows = read_csv_rows(output_directory / "summary.csv")
    assert [(row["status"], row["folder"]) for row in rows] == [
        ("refused", ""),
        ("done", "clean"),
        ("done", "other"),
        ("done", "clean-2"),
    ]


def test_picai_eval_command_scores_batch_output(batch, phantom, tmp_path):
    names = ("clean", "clean-2", "other")
    for name in names:
        SimpleITK.WriteImage(to_itk(phantom[1].lesions), tmp_path / f"{name}.nii.gz")
    options = ["--input", batch[1], "--labels", tmp_path, "--output", tmp_path / "metrics.json"]
    subprocess.run([sys.executable, "-m", "picai_eval", *options], check=True, capture_output=True)
    scores = json.loads((tmp_path / "metrics.json").read_text())["case_pred"]
    expected = {n: float(read_csv_rows(batch[1] / n / "lesions.csv")[0]["score"]) for n in names}
    assert scores == pytest.approx(expected, abs=1e-4)


def test_two_processes_match_single_process(cases, batch, tmp_path):
    result = run_torchrun("analyze", *cases[1:], "--out", tmp_path)
    assert result.returncode == 0, result.stderr
    expected_rows = read_csv_rows(batch[1] / "summary.csv")[1:]
    for actual, expected in zip(
        read_csv_rows(tmp_path / "summary.csv"), expected_rows, strict=True
    ):
        assert (actual["folder"], actual["inputs"]) == (expected["folder"], expected["inputs"])
        actual_score, expected_score = (
            float(read_csv_rows(directory / actual["folder"] / "lesions.csv")[0]["score"])
            for directory in (tmp_path, batch[1])
        )
        assert actual_score == pytest.approx(expected_score, abs=1e-3)


def test_series_gland_and_unwritable_seg_options(clean_directory, phantom, tmp_path):
    SimpleITK.WriteImage(to_itk(phantom[1].gland), tmp_path / "corrected.mha")
    options = ["--adc", "none", "--hbv", clean_directory / "hbv.nii.gz", "--dicom-seg"]
    options += ["--gland", tmp_path / "corrected.mha", "--out", tmp_path / "output"]
    result = run_cli("analyze", clean_directory / "t2.nii.gz", *options)
    assert "T2 is t2.nii.gz; high-b is hbv.nii.gz" in result.stdout
    assert f"gland {phantom[1].gland.volume_ml:.0f} ml (edited)" in result.stdout
    assert (result.returncode, "must refer to a DICOM T2" in result.stderr) == (2, True)
    assert (tmp_path / "output/t2/lesions.csv").exists()
