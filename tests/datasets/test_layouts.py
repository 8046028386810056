import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK

from prostate_demo.datasets.layouts import find_cases, list_directory_cases
from prostate_demo.errors import CaseError, DataError
from prostate_demo.evaluation.metrics.froc import extract_lesion_points
from prostate_demo.imaging.geometry import Grid
from prostate_demo.imaging.volume import LabelMap
from prostate_demo.io.tables import read_table
from tests.support.checks import assert_same_case
from tests.support.writers import to_itk, write_case, write_study


def write_volume(volume, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    SimpleITK.WriteImage(to_itk(volume), path)


def test_finds_promise12(phantom, tmp_path):
    case, truth = phantom
    for name in ("Case04", "Case05"):
        write_volume(case.t2, tmp_path / f"TrainingData_Part1/{name}.mhd")
        write_volume(truth.gland, tmp_path / f"TrainingData_Part1/{name}_segmentation.mhd")
    cases = find_cases(tmp_path)
    assert [(item.name, item.held_out) for item in cases] == [("Case04", False), ("Case05", True)]
    assert np.array_equal(cases[0].load()[1].gland.data, truth.gland.data)


def test_finds_decathlon(phantom, tmp_path):
    case, truth = phantom
    write_volume(truth.zones, tmp_path / "labelsTr/prostate_00.nii.gz")
    (tmp_path / "imagesTr").mkdir()
    volumes = SimpleITK.JoinSeries([to_itk(case.t2), to_itk(case.adc.resample(case.t2.grid))])
    SimpleITK.WriteImage(volumes, tmp_path / "imagesTr/prostate_00.nii.gz")
    (tmp_path / "imagesTr/._prostate_00.nii.gz").write_bytes(b"AppleDouble")
    (labeled_case,) = find_cases(tmp_path)
    loaded, reference = labeled_case.load()
    assert list(loaded.images) == ["t2", "adc"]
    assert np.array_equal(reference.gland.data, truth.gland.data)


def test_finds_picai_and_groups_studies_by_patient(phantom, clean, tmp_path):
    truth, lesions = phantom[1], tmp_path / "picai_labels/csPCa_lesion_delineations"
    for study in ("10000_1000000", "10000_1000001"):
        for role, image in clean.images.items():
            write_volume(image, tmp_path / f"fold0/10000/{study}_{role.replace('t2', 't2w')}.mha")
        write_volume(truth.lesions, lesions / f"human_expert/resampled/{study}.nii.gz")
        write_volume(truth.gland, lesions / f"AI/Bosma22a/{study}.nii.gz")
        write_volume(
            truth.gland,
            tmp_path
            / f"picai_labels/anatomical_delineations/whole_gland/AI/Bosma22b/{study}.nii.gz",
        )
    first, second = find_cases(tmp_path)
    loaded, reference = second.load()
    assert_same_case(loaded, clean)
    assert loaded.name == "10000_1000001"
    assert np.array_equal(reference.lesions.data, truth.lesions.data)
    assert first.patient_ids == second.patient_ids == {"10000"}
    assert first.gland_is_model_labelled


def test_finds_prostatex_with_point_findings(clean, tmp_path):
    write_study(clean, tmp_path / "PROSTATEx/ProstateX-0100/study")
    (tmp_path / "ProstateX-Findings-Train.csv").write_text(
        "ProxID,fid,pos,zone,ClinSig\nProstateX-0100,1, "
        "12.9 12.3 -1.5,PZ,TRUE\nProstateX-0100,2,0 0 0,TZ,FALSE\n"
    )
    (labeled_case,) = find_cases(tmp_path)
    np.testing.assert_allclose(
        extract_lesion_points(labeled_case.load()[1].lesions), [[[12.9, 12.3, -1.5]]], atol=1e-3
    )


@pytest.mark.parametrize(
    "text",
    [
        "case,split\nA,train\n",
        "\ufeffCase;Split\r\n\r\nA; train\r\n;\r\n",
        '"case"\t"split"\nA\ttrain',
        "Our cases\nsep=,\ncase,split,\nA,train,\n",
    ],
)
def test_read_table_accepts_spreadsheet_dialects(tmp_path, text):
    (tmp_path / "cases.csv").write_bytes(text.encode())
    assert read_table(tmp_path / "cases.csv", "case") == [{"case": "A", "split": "train"}]


def test_list_directory_cases_accepts_parent_or_case(clean_directory, tmp_path):
    shutil.copytree(clean_directory, tmp_path / "a")
    shutil.make_archive(tmp_path / "b", "zip", clean_directory)
    assert [case.name for case in list_directory_cases(tmp_path)] == ["a", "b"]
    assert [case.name for case in list_directory_cases(tmp_path / "a")] == ["a"]


def touch_files(root, *names):
    """`find_cases` opens no image."""
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def test_keeps_promise12_archives_apart(tmp_path):
    for archive in ("training_data", "test_data", "livechallenge_test_data"):
        touch_files(tmp_path / archive, "Case01.mhd", "Case01_segmentation.mhd")
    assert [(case.patient_ids, case.held_out) for case in find_cases(tmp_path)] == [
        ({"Case01"}, False),
        ({"livechallenge-Case01"}, True),
        ({"test-Case01"}, True),
    ]
    assert find_cases(tmp_path / "test_data")[0].name == "test-Case01"


def test_keeps_same_named_cases_of_two_directories(tmp_path):
    touch_files(tmp_path, "north/1/t2.nii", "south/1/t2.nii", "results/1/gland.nii")
    assert [case.name for case in find_cases(tmp_path)] == ["north-1", "south-1"]


def test_links_prostatex_and_picai_and_holds_out_teaching_cases(tmp_path):
    studies = ("11087_1001109", "11087_1001110", "11149_1001172")  # the last is ProstateX-0002
    touch_files(tmp_path, "own/ProstateX-0025/t2.nii", *(f"{study}_t2w.mha" for study in studies))
    assert [case.held_out for case in find_cases(tmp_path)] == [False, False, True, False]
    mapping = {"ProstateX-0025_10-28-2011": "11087_1001110"}
    (tmp_path / "ProstateX-mapping.json").write_text(json.dumps(mapping))
    (tmp_path / "marksheet.csv").write_text(
        "patient_id,study_id,patient_age,psa\n11087,1001109,67,\n11087,1001110,66,8.5\n"
    )
    other_study, _, prostatex = find_cases(tmp_path)  # 11087_1001110 counts once
    assert other_study.patient_ids == prostatex.patient_ids == {"11087", "ProstateX-0025"}
    assert [(case.age_years, case.psa_ng_ml) for case in (other_study, prostatex)] == [
        (67, None),
        (66, 8.5),
    ]
    assert (other_study.gland_is_model_labelled, prostatex.gland_is_model_labelled) == (True, False)


def test_cases_table_groups_patients_and_states_label_source(tmp_path):
    touch_files(tmp_path, "a/t2.nii", "b/t2.nii")
    (tmp_path / "cases.csv").write_text("case;patient;gland_labels;psa\na;7;model;6,1\nb;7;;\n")
    first, second = find_cases(tmp_path)
    assert first.patient_ids & second.patient_ids == {"7"}
    assert (first.gland_is_model_labelled, second.gland_is_model_labelled) == (True, False)
    assert first.psa_ng_ml == 6.1
    (tmp_path / "cases.csv").write_text("case,split\na,train\na,test\n")
    with pytest.raises(DataError, match='two different rows for "a"'):
        find_cases(tmp_path)


@pytest.mark.parametrize(("shift_mm", "message"), [(45, "lies outside"), (400, "does not overlap")])
def test_rejects_label_that_misses_scan(phantom, clean, tmp_path, shift_mm, message):
    lesions = phantom[1].lesions
    affine = lesions.grid.affine.copy()
    affine[2, 3] += shift_mm
    directory = write_case(replace(clean, adc=None, hbv=None), tmp_path / "a")
    write_volume(
        LabelMap(lesions.data, Grid(lesions.grid.shape, affine)), directory / "lesions.nii"
    )
    with pytest.raises(CaseError, match=f"lesions.nii of a {message}"):
        find_cases(tmp_path)[0].load()


def test_matches_case_names_that_a_spreadsheet_changed(tmp_path):
    touch_files(tmp_path, "007/t2.nii", "Case8/t2.nii")
    (tmp_path / "cases.csv").write_text("Case,Split,Patient Age\n7,test,6.3E1\ncase8,test,70.0\n")
    cases = find_cases(tmp_path)
    assert [(case.held_out, case.age_years) for case in cases] == [(True, 63), (True, 70)]
