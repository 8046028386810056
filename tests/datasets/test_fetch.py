"""Against loopback servers that hold the phantom under real patients' keys and file names."""

import json
import shutil
import zipfile
from dataclasses import replace

import nibabel
import numpy as np
import pytest
import SimpleITK

from prostate_demo import load_case
from prostate_demo.datasets import github, idc
from prostate_demo.datasets.fetch import fetch_patients
from prostate_demo.datasets.layouts import find_cases
from prostate_demo.datasets.prostatex_labels import MASKS, PICAI_LABELS
from prostate_demo.datasets.teaching_cases import (
    list_fetched_teaching_cases,
    list_unfetched_patients,
)
from prostate_demo.imaging.volume import Image, LabelMap
from tests.support.checks import assert_same_case, find_free_port, read_csv_rows, run_cli
from tests.support.dataset_servers import get_repository_directory, serve_bucket, serve_labels
from tests.support.writers import DESCRIPTIONS, to_itk, write_series

pytestmark = pytest.mark.slow

# A teaching case, a patient whose earlier T2 was outlined, and a patient without masks.
TEACHING, TRAINING, UNLABELED = PATIENTS = ("ProstateX-0012", "ProstateX-0116", "ProstateX-0300")
REGION = (slice(8, 16), slice(110, 200), slice(110, 200))


def write_mask(mask, grid, path):
    """Rows are flipped, as in dcm2niix's output."""
    path.parent.mkdir(parents=True, exist_ok=True)
    SimpleITK.WriteImage(to_itk(LabelMap.from_array(mask, grid)), path)
    nibabel.save(nibabel.load(path).as_reoriented(np.array([[0, 1], [1, -1], [2, 1]])), path)


@pytest.fixture(scope="module")
def truth(phantom):
    reference = phantom[1]
    cropped = {
        name: getattr(reference, name).crop(REGION) for name in ("gland", "zones", "lesions")
    }
    assert cropped["lesions"].data.any()
    return replace(reference, **cropped)


@pytest.fixture(scope="module")
def bucket(clean, tmp_path_factory):
    with serve_bucket() as (endpoint, put_object), pytest.MonkeyPatch.context() as patch:
        patch.setenv(idc.ENDPOINT_VARIABLE, endpoint)
        for series in idc.read_index(PATIENTS).values():
            for role, row in {
                *idc.select_series(series).items(),
                *idc.select_series(series, 4).items(),
            }:
                image = clean.images[role].crop(
                    REGION if role == "t2" else (slice(10, 16), slice(0, 64), slice(0, 64))
                )
                image = Image(image.data + row.number, image.grid)
                directory = tmp_path_factory.mktemp("dicom")
                put_object(f"{row.prefix}/", b"")
                for path in write_series(image, directory, DESCRIPTIONS[role], row.number):
                    put_object(f"{row.prefix}/{path.name}.dcm", path.read_bytes())
        yield put_object


@pytest.fixture(scope="module")
def labels_endpoint(truth, tmp_path_factory):
    root, grid = tmp_path_factory.mktemp("github"), truth.gland.grid
    masks = get_repository_directory(root, MASKS) / "Files"
    picai = get_repository_directory(root, PICAI_LABELS)
    benign = np.zeros(grid.shape, bool)
    benign[2:4, 10:16, 10:16] = True
    for patient, stem in ((TEACHING, "ProstateX-012"), (TRAINING, "VOLUME-0116")):
        write_mask(truth.gland.mask, grid, masks / f"prostate/mask_prostate/{stem}.nii.gz")
        for zone, value in (("pz", 1), ("tz", 2)):
            path = masks / f"prostate/mask_{zone}/{stem}_{zone}.nii.gz"
            write_mask(truth.zones.data == value, grid, path)
        for number, mask in ((1, benign), (2, truth.lesions.mask)):
            name = f"{patient}-Finding{number}-t2_tse_tra_ROI.nii.gz"
            write_mask(mask, grid, masks / "lesions/Masks/T2" / name)
    lesion_path = picai / "csPCa_lesion_delineations/human_expert/resampled/11338_1001361.nii.gz"
    write_mask(truth.lesions.data * 2, grid, lesion_path)
    tables = {
        masks
        / "prostate/image_list.csv": f"T2\n{TEACHING}_t2_tse_tra_4\n{TRAINING}_t2_tse_tra_4\n",
        masks / "lesions/PROSTATEx_Classes.csv": (
            '"ID","Clinically Significant","Gleason Grade Group"\n'
            f'"{TEACHING}_Finding1","False","No biopsy information"\n'
            f'"{TEACHING}_Finding2","False","No biopsy information"\n'
            f'"{TRAINING}_Finding1","False",1\n"{TRAINING}_Finding2","True",3\n'
        ),
        picai / "clinical_information/marksheet.csv": (
            "patient_id,study_id,patient_age,psa,lesion_PIRADS,lesion_ISUP,case_csPCa,center\n"
            '11338,1001361,71,9.91,"4,N/A","0,2",YES,RUMC\n11052,1001072,60,7.5,"5,3","3,1",YES,RUMC'
        ),
        picai / "additional_resources/ProstateX-mapping.json": json.dumps(
            {f"{TEACHING}_10-24-2011": "11338_1001361", f"{TRAINING}_01-18-2012": "11052_1001072"}
        ),
    }
    for path, text in tables.items():
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
    with serve_labels(root) as endpoint:
        yield endpoint


@pytest.mark.usefixtures("bucket")
def test_fetch_writes_labeled_cases_after_masks_fail_once(
    labels_endpoint, clean, truth, tmp_path, monkeypatch
):
    monkeypatch.setenv(github.ENDPOINT_VARIABLE, f"http://127.0.0.1:{find_free_port()}")
    assert "could not be reached" in fetch_patients(PATIENTS, tmp_path).label_error
    (fallback_case,) = list_fetched_teaching_cases(tmp_path)
    assert (fallback_case.psa_ng_ml, len(fallback_case.findings_lps)) == (9.91, 1)
    assert TEACHING in list_unfetched_patients(tmp_path)

    (tmp_path / "cases.csv").write_text(f"case,note\n{TRAINING},mine\n")
    monkeypatch.setenv(github.ENDPOINT_VARIABLE, labels_endpoint)
    progress = []
    result = fetch_patients(PATIENTS, tmp_path, lambda *arguments: progress.append(arguments))
    assert result.label_error is None
    assert progress == [(patient, index, 3) for index, patient in enumerate(PATIENTS)]
    assert TEACHING not in list_unfetched_patients(tmp_path)
    assert list_fetched_teaching_cases(tmp_path)[0].findings_lps is None
    assert [row["note"] for row in read_csv_rows(tmp_path / "cases.csv")] == ["mine", "", ""]

    teaching, training = find_cases(tmp_path)
    assert (teaching.held_out, training.held_out) == (True, False)
    assert training.patient_ids == {TRAINING, "11052"}
    assert (training.age_years, training.psa_ng_ml) == (60, 7.5)
    assert not training.gland_is_model_labelled
    expected_findings = {
        TEACHING: [(False, 0, 4), (True, 2, None)],
        TRAINING: [(False, 1, 3), (True, 3, 5)],
    }
    for labeled_case in (teaching, training):
        case, reference = labeled_case.load()
        assert np.array_equal(case.t2.data, clean.t2.data[REGION] + 4)
        for name in ("gland", "zones", "lesions"):
            assert np.array_equal(getattr(reference, name).data, getattr(truth, name).data)
        findings = [(item.is_significant, item.isup, item.pirads) for item in reference.findings]
        assert findings == expected_findings[case.name]

    monkeypatch.delattr(idc, "Bucket")  # nothing is left to download
    assert fetch_patients(PATIENTS, tmp_path).label_error is None


def test_fetch_leaves_users_directory_unchanged(clean_directory, tmp_path, monkeypatch):
    shutil.copytree(clean_directory, tmp_path / TRAINING)
    paths = sorted(tmp_path.rglob("*"))
    monkeypatch.delattr(idc, "Bucket")
    fetch_patients([TRAINING], tmp_path)
    assert sorted(tmp_path.rglob("*")) == paths


def test_fetch_command_downloads_scanner_files(bucket, shared_data, tmp_path):
    # The index's prefixes for this patient's series 10, 8 and 9.
    prefixes = {
        "10": "be0bc4fd-7f52-4382-9e50-2ae695593093",
        "8": "982c4829-202d-4d65-a873-a2b8aeb00476",
        "9": "be33170a-2751-42fb-8125-2ecce57e3674",
    }
    with zipfile.ZipFile(shared_data / "dicom/ProstateX-0001.zip") as archive:
        for name in (name for name in archive.namelist() if name.endswith(".dcm")):
            *_, series, filename = name.split("/")
            if prefix := prefixes.get(series.partition(".")[0]):
                bucket(f"{prefix}/{filename}", archive.read(name))
    result = run_cli("fetch", "ProstateX-0001", "--out", tmp_path)
    assert result.returncode == 0
    assert "not all of the experts' masks" in result.stderr
    assert_same_case(
        load_case(tmp_path / "ProstateX-0001"), load_case(shared_data / "prostatex/ProstateX-0001")
    )
