import json
import shutil

import numpy as np
import pytest
import SimpleITK

from prostate_demo.weights.hub import find_weights
from tests.support.checks import read_csv_rows, run_cli
from tests.support.writers import to_itk, write_case

pytestmark = pytest.mark.slow


def copy_weights_with_patient(directory, patient):
    """Return the bundled weights, with a manifest in which every network trained on `patient`."""
    path = shutil.copytree(find_weights(None).directory, directory) / "manifest.json"
    manifest = json.loads(path.read_text())
    for entry in manifest["networks"].values():
        entry["patients"] += f" {patient}"
    path.write_text(json.dumps(manifest))
    return directory


def test_predictions_are_scored_beside_ours_and_omissions_are_named(phantom, tmp_path):
    case, reference = phantom
    data, predictions = tmp_path / "set", tmp_path / "model"
    write_case(case, data / "perfect", reference=reference)
    for name in ("missing", "shifted", "seen"):
        shutil.copytree(data / "perfect", data / name)
    (data / "missing/hbv.nii.gz").unlink()
    weights = copy_weights_with_patient(tmp_path / "weights", "seen")

    predictions.mkdir()
    gland, lesions = to_itk(reference.gland), to_itk(reference.lesions, np.float32) * 0.75
    SimpleITK.WriteImage(gland, predictions / "perfect.nii.gz")
    SimpleITK.WriteImage(lesions, predictions / "perfect_detection_map.mha")
    lesions.SetOrigin((0, 0, 0))
    for name in ("shifted", "unknown"):
        SimpleITK.WriteImage(lesions, predictions / f"{name}_detection_map.mha")

    options = ["--predictions", predictions, "--weights", weights, "--out", tmp_path]
    result = run_cli("evaluate", data, *options)
    assert result.returncode == 0, result.stderr
    assert "learned from them: seen" in result.stdout
    page = (tmp_path / "evaluation.html").read_text("utf-8")
    for message in (
        "missing: Lesions not compared. Its lesion map is missing",
        "shifted_detection_map.mha is misplaced",
        "unknown_detection_map.mha matches no case",
    ):
        assert message in result.stderr
        assert message in page
    assert page.count('src="data:image/svg') == page.count("src=") == 1

    rows = {row["case"]: row for row in read_csv_rows(tmp_path / "evaluation.csv")}
    columns = ("other_whole_dice", "other_lesions_found", "other_false_positives")
    assert {name: [row[column] for column in columns] for name, row in rows.items()} == {
        "missing": ["", "", ""],
        "perfect": ["1.0", "1", "0"],
        "shifted": ["", "", ""],
    }
    scores = json.loads((tmp_path / "evaluation.json").read_text())["set"]
    difference = scores["gland_comparison"]["dice"]["difference"]
    assert difference["value"] == pytest.approx(float(rows["perfect"]["whole_dice"]) - 1, abs=1e-4)
    case_counts = {name: group["case_count"] for name, group in scores["detection_groups"].items()}
    assert case_counts == {"pooled": 3, "with high-b": 2, "without high-b": 1}
