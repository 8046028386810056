import shutil
from dataclasses import replace

import numpy as np
import pydicom
import pytest
from pydicom import Dataset, uid

from prostate_demo import CaseError, list_series, load_case
from prostate_demo.imaging.geometry import Grid
from prostate_demo.imaging.volume import Image
from prostate_demo.io.image_files import read_labels
from tests.support.checks import assert_same_case
from tests.support.writers import write_series, write_study


@pytest.fixture(scope="module")
def cropped_case(clean):
    return replace(clean, t2=clean.t2.crop((slice(4, 20), slice(100, 180), slice(90, 200))))


@pytest.fixture
def study(cropped_case, tmp_path):
    return write_study(cropped_case, tmp_path)


def update_dicom(path, change):
    dataset = pydicom.dcmread(path)
    change(dataset)
    dataset.save_as(path)


@pytest.mark.parametrize("compressor", [None, "JPEG", "JPEG2000"])
def test_reads_compressed_files_without_extensions(cropped_case, tmp_path, compressor):
    paths = write_study(cropped_case, tmp_path, compressor=compressor)
    assert pydicom.dcmread(paths["t2"][0]).file_meta.TransferSyntaxUID.is_compressed == bool(
        compressor
    )
    case = load_case(tmp_path)
    assert_same_case(case, cropped_case)
    assert case.inputs["t2"] == "series 3: t2_tse_tra"


@pytest.mark.parametrize("rle", [False, True])
def test_applies_per_slice_rescale(cropped_case, study, tmp_path, rle):
    for number, path in enumerate(study["adc"]):
        dataset, slope = pydicom.dcmread(path), (0.25, 0.5, 1)[number % 3]
        dataset.PixelData = ((dataset.pixel_array + number) / slope).astype(np.int16).tobytes()
        dataset.RescaleSlope, dataset.RescaleIntercept = slope, -number
        if rle:
            dataset.compress(uid.RLELossless)
        dataset.save_as(path)
    assert_same_case(load_case(tmp_path), cropped_case)


@pytest.mark.parametrize("rle", [False, True])
def test_reads_enhanced_multi_frame(cropped_case, study, tmp_path, rle):
    def create_group(**sequences):
        group = Dataset()
        for name, values in sequences.items():
            setattr(group, name, [item := Dataset()])
            item.update(values)
        return group

    slices = [pydicom.dcmread(path) for path in reversed(study["t2"])]
    enhanced = pydicom.dcmread(study["t2"][0])
    enhanced.SOPClassUID = enhanced.file_meta.MediaStorageSOPClassUID = uid.EnhancedMRImageStorage
    enhanced.NumberOfFrames = len(slices)
    enhanced.PixelData = b"".join((dataset.pixel_array * 2).tobytes() for dataset in slices)
    enhanced.SharedFunctionalGroupsSequence = [
        create_group(
            PlaneOrientationSequence={"ImageOrientationPatient": enhanced.ImageOrientationPatient},
            PixelMeasuresSequence={"PixelSpacing": enhanced.PixelSpacing},
            PixelValueTransformationSequence={"RescaleSlope": 0.5, "RescaleIntercept": 0},
        )
    ]
    enhanced.PerFrameFunctionalGroupsSequence = [
        create_group(PlanePositionSequence={"ImagePositionPatient": dataset.ImagePositionPatient})
        for dataset in slices
    ]
    del enhanced.ImagePositionPatient, enhanced.ImageOrientationPatient, enhanced.PixelSpacing
    if rle:
        enhanced.compress(uid.RLELossless)
    shutil.rmtree(study["t2"][0].parent)
    enhanced.save_as(tmp_path / "enhanced.dcm")
    assert_same_case(load_case(tmp_path), cropped_case)


def test_reads_anisotropic_pixels(cropped_case, tmp_path):
    t2 = Image(cropped_case.t2.data, Grid.create_axial(cropped_case.t2.grid.shape, (3, 0.5, 0.8)))
    write_series(t2, tmp_path, "T2", 1)
    np.testing.assert_allclose(load_case(tmp_path).t2.grid.affine, t2.grid.affine, atol=1e-4)


def test_selects_latest_axial_t2(cropped_case, study, tmp_path):
    other = Image(cropped_case.t2.data + 1, cropped_case.t2.grid)
    sagittal = Image(
        other.data,
        replace(other.grid, affine=other.grid.affine[[2, 1, 0, 3]] * [[-1], [1], [1], [1]]),
    )
    write_series(other, tmp_path / "a", "t2_tse_tra", 2)
    write_series(other, tmp_path / "b", "t2_localizer", 11)
    write_series(sagittal, tmp_path / "c", "t2_tse", 12)
    write_series(other, tmp_path / "d", "Ax T2 FS", 13)
    shutil.copytree(study["t2"][0].parent, tmp_path / "a second copy")
    assert_same_case(load_case(tmp_path), cropped_case)
    assert len(list_series(tmp_path)) == 7
    assert np.array_equal(load_case(tmp_path, t2="2").t2.data, other.data)


def test_classifies_by_tags_without_descriptions(cropped_case, tmp_path):
    write_series(
        cropped_case.t2, tmp_path / "a", "one", 1, {"0018|0080": "4000", "0018|0081": "100"}
    )
    write_series(
        cropped_case.adc,
        tmp_path / "b",
        "two",
        2,
        {"0008|0008": "DERIVED\\PRIMARY\\DIFFUSION\\ADC"},
    )
    write_series(cropped_case.hbv, tmp_path / "c", "three", 3, {"0018|0024": "*ep_b1500t"})
    assert_same_case(load_case(tmp_path), cropped_case)


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda paths: paths["t2"][5].unlink(), "A slice is missing from series 3"),
        (
            lambda paths: paths["adc"][0].write_bytes(paths["adc"][0].read_bytes()[:-99]),
            "can't be read",
        ),
        (
            lambda paths: paths["adc"][0].write_bytes(paths["adc"][0].read_bytes()[:400]),
            "can't be read",
        ),
        (
            lambda paths: [
                update_dicom(p, lambda d: setattr(d, "PatientID", "B")) for p in paths["adc"]
            ],
            "one patient",
        ),
        (
            lambda paths: update_dicom(paths["adc"][3], lambda d: setattr(d, "PatientID", "B")),
            "one patient",
        ),
        (
            lambda paths: update_dicom(paths["t2"][3], lambda d: d.pop("ImagePositionPatient")),
            "no usable geometry",
        ),
    ],
)
def test_refusals_name_the_cause(study, tmp_path, corrupt, message):
    corrupt(study)
    with pytest.raises(CaseError, match=message):
        load_case(tmp_path)


@pytest.mark.slow
def test_scanner_zip_matches_nifti(shared_data):
    case = load_case(shared_data / "dicom/ProstateX-0001.zip")
    assert_same_case(case, load_case(shared_data / "prostatex/ProstateX-0001"))
    assert [label.partition(":")[0] for label in case.inputs.values()] == [
        f"series {number}" for number in (10, 8, 9)
    ]


@pytest.mark.slow
def test_computed_adc_matches_scanner_adc(shared_data, tmp_path):
    shutil.unpack_archive(shared_data / "dicom/ProstateX-0001.zip", tmp_path)
    scanner_case = load_case(tmp_path)
    for directory in tmp_path.glob("*/*/[89].*"):
        shutil.rmtree(directory)
    computed = load_case(tmp_path)
    gland = (
        read_labels(shared_data / "prostatex/ProstateX-0001/gland.nii.gz")
        .resample(scanner_case.adc.grid)
        .mask
    )
    assert np.median(np.abs(computed.adc.data - scanner_case.adc.data)[gland]) < 0.05 * 1250
    assert (
        np.corrcoef(computed.hbv.data[gland].ravel(), scanner_case.hbv.data[gland].ravel())[0, 1]
        > 0.9
    )
