from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest
import SimpleITK
from scipy import ndimage

from prostate_demo import CaseError, write_result
from prostate_demo.datasets.layouts import find_cases
from prostate_demo.evaluation.experiments.case_evaluation import evaluate_case
from prostate_demo.evaluation.experiments.pipeline_evaluation import build_case_row
from prostate_demo.evaluation.prediction_files import index_predictions, select_file
from prostate_demo.evaluation.predictions import read_gland_mask, read_lesion_map, read_prediction
from prostate_demo.imaging.volume import Image
from tests.support.writers import to_itk, write_case


def write_image(volume, path, scale=1.0, shift_mm=0.0):
    path.parent.mkdir(parents=True, exist_ok=True)
    image = to_itk(volume, np.float32) * scale
    image.SetOrigin(np.add(image.GetOrigin(), (shift_mm, 0, 0)).tolist())
    SimpleITK.WriteImage(image, path)
    return path


def list_kinds(index):
    return {
        (case, file.path.name): file.kind
        for case, files in index.files_by_case.items()
        for file in files
    }


def test_files_are_matched_by_name(tmp_path):
    filenames = "p1_detection_map.mha p1_label.nii.gz p1-2_detection_map.mha P10_Gland.nii.gz "
    filenames += "p2/cspca_detection_map.mha p2/t2.nii.gz p2/gland_uncertainty.nii.gz "
    filenames += "zones/p2.nrrd .cache/p1.nii.gz plans.json"
    for path in map(tmp_path.joinpath, filenames.split()):
        path.parent.mkdir(exist_ok=True)
        path.touch()
    index = index_predictions(tmp_path, ["p1", "p10", "p2", "p3"])
    assert list_kinds(index) == {
        ("p1", "p1_detection_map.mha"): "lesions",
        ("p10", "P10_Gland.nii.gz"): "gland",
        ("p2", "cspca_detection_map.mha"): "lesions",
        ("p2", "p2.nrrd"): "gland",
    }
    assert [path.name for path in index.unmatched] == ["p1-2_detection_map.mha"]


def test_nnunet_outputs_are_classified_by_content(phantom, clean, tmp_path):
    reference = phantom[1]
    for name, scale in (("a", 1), ("b", 0), ("c", 1)):  # one mask is empty
        write_image(reference.zones, tmp_path / f"first/{name}.nii.gz", scale)
    write_image(reference.lesions, tmp_path / "second/a.nii.gz")
    foreground = 0.8 * reference.lesions.mask.astype(np.float32)
    np.savez(tmp_path / "second/a.npz", probabilities=[1 - foreground, foreground])

    files = index_predictions(tmp_path, "abc").files_by_case
    assert select_file(files["b"], "gland") == tmp_path / "first/b.nii.gz"
    gland = read_gland_mask(select_file(files["a"], "gland"), clean)
    np.testing.assert_array_equal(gland.mask, reference.zones.mask)
    score = read_lesion_map(select_file(files["a"], "lesions"), clean)
    np.testing.assert_array_equal(score.data, foreground)


def test_conflicting_files_are_refused(tmp_path):
    for name in ("fold_0", "fold_1"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "a_gland.nii.gz").write_text(name)
    with pytest.raises(CaseError, match=r"fold_0.*fold_1.*both"):
        select_file(index_predictions(tmp_path, ["a"]).files_by_case["a"], "gland")


def test_own_result_reads_back_as_prediction(analysis, tmp_path):
    write_result(analysis, tmp_path)
    prediction = read_prediction(
        index_predictions(tmp_path, ["clean"]).get_paths("clean"), analysis
    )
    np.testing.assert_array_equal(prediction.gland.data, analysis.segmentation.gland.data)
    assert prediction.detection.lesions[0].score == analysis.lesions[0].score


def test_cropped_map_in_another_voxel_order_lands_on_lesion(phantom, clean, tmp_path):
    lesions = phantom[1].lesions
    image = to_itk(lesions, np.float32)[40:-30, 50:-20, 2:] * 255
    SimpleITK.WriteImage(SimpleITK.DICOMOrient(image, "ARI"), tmp_path / "map.mha")
    np.testing.assert_array_equal(read_lesion_map(tmp_path / "map.mha", clean).data, lesions.mask)


def test_invalid_predictions_are_named(phantom, clean, tmp_path):
    lesions = phantom[1].lesions
    cropped = lesions.crop((slice(0, 20), slice(0, 200), slice(0, 200)))
    logits = replace(Image(lesions.data, lesions.grid), data=lesions.data * 9.0 - 4)
    np.save(tmp_path / "array.npy", np.zeros((3, 4, 5)))
    (tmp_path / "damaged.npz").write_text("truncated")
    for path, reason in (
        (write_image(lesions, tmp_path / "shifted.mha", shift_mm=20), r"misplaced.* 20\.0 mm"),
        (write_image(cropped, tmp_path / "outside.mha", shift_mm=400), "misplaced"),
        (write_image(logits, tmp_path / "logits.mha"), "from -4 to 5"),
        (tmp_path / "array.npy", r"shape \(3, 4, 5\)"),
        (tmp_path / "damaged.npz", "not a readable"),
    ):
        with pytest.raises(CaseError, match=f"{path.name}.*{reason}"):
            read_lesion_map(path, clean)


@pytest.mark.slow
def test_continuous_map_is_scored_over_whole_scan(phantom, tmp_path):
    case, reference = phantom
    write_case(case, tmp_path / "set/a", reference=reference)
    values = ndimage.gaussian_filter(reference.lesions.mask.astype(np.float32), (0.3, 2, 2))
    values[1:3, 5:12, 5:12] = 0.7  # a false positive, far outside the region around our gland
    (tmp_path / "model").mkdir()
    np.save(tmp_path / "model/a.npy", values)
    index, models = index_predictions(tmp_path / "model", ["a"]), Mock()
    models.analyze.side_effect = CaseError("No prostate.")

    row = build_case_row(evaluate_case(index, models, *find_cases(tmp_path / "set")))
    assert (row["other_lesions_found"], row["other_false_positives"]) == (1, 1)
    assert (row["whole_dice"], row["lesions"], row["lesions_found"]) == (0, 1, 0)
    assert "No prostate." in row["refused"]
