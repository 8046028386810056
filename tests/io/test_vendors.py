"""Vendors' DICOM conventions, each written from the phantom."""

import shutil
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pydicom
import pytest
from pydicom import Dataset, uid

from prostate_demo import CaseError, load_case
from prostate_demo.imaging.geometry import Grid
from prostate_demo.imaging.volume import Image
from tests.support.checks import assert_same_case
from tests.support.dicom_writer import (
    DWI_TAGS,
    T2_TAGS,
    create_map_tags,
    create_standard_b_tags,
    simulate_dwi,
    write_dicom_series,
    write_dicom_study,
)

B_VALUE_TAGS = {
    "siemens": ("SIEMENS", lambda b: {(0x19, "SIEMENS MR HEADER", 0x0C, "IS"): b}),
    "resolve": ("SIEMENS", lambda b: {"SequenceName": f"*re_b{b}t"}),
    "ge": ("GE MEDICAL SYSTEMS", lambda b: {(0x43, "GEMS_PARM_01", 0x39, "IS"): [10**9 + b, 8]}),
    "philips": ("Philips", lambda b: {(0x2001, "Philips Imaging DD 001", 0x03, "FL"): b}),
    "uih": ("UIH", lambda b: {(0x65, "Image Private Header", 0x09, "FD"): b}),
    "uih-without-vr": (
        "",
        lambda b: {(0x65, "Image Private Header", 9, "UN"): struct.pack("d", b)},
    ),
    "toshiba": ("TOSHIBA_MEC", lambda b: create_standard_b_tags(b) if b else {}),
    "canon": ("CANON_MEC", lambda b: {"ImageComments": f"b={b}(0.4,0.0,0.9)"} if b else {}),
}


def create_survey(image, scale=(2, 3, 3)):
    """Return a different image on a coarser and wider grid."""
    grid = Grid.create_axial((12, 96, 96), np.multiply((3, 1.2, 1.2), scale))
    return Image(image.resample(grid).data + 9, grid)


def remove_files(paths):
    for path in paths:
        path.unlink()


def run_dcm2niix(input_directory, output_directory):
    executable = shutil.which("dcm2niix", path=Path(sys.executable).parent) or "dcm2niix"
    output_directory.mkdir()
    subprocess.run(
        [executable, "-o", output_directory, input_directory], check=True, capture_output=True
    )
    return output_directory


@pytest.mark.parametrize("vendor", B_VALUE_TAGS)
def test_computes_adc_from_vendor_b_values(small_case, tmp_path, vendor):
    manufacturer, create_tags = B_VALUE_TAGS[vendor]
    paths = write_dicom_study(
        tmp_path, small_case, create_tags, (0, 1400), Manufacturer=manufacturer
    )
    remove_files(paths["adc"])
    case = load_case(tmp_path)
    assert np.array_equal(case.hbv.data, small_case.hbv.data)
    assert (case.inputs["adc"], case.warnings) == ("computed from b = 0, 1400", ())
    assert np.median(np.abs(case.adc.data - small_case.adc.data)) < 10


@pytest.mark.parametrize("tags", [{}, {"DiffusionBValue": 0.0}])
def test_separates_volumes_without_b_values_by_signal(small_case, tmp_path, tags):
    write_dicom_study(tmp_path, small_case, lambda _: tags, (50, 1400, 800))
    case = load_case(tmp_path)
    assert_same_case(case, small_case)
    (warning,) = case.warnings
    assert "volume 3 of 3 by signal states no b-value" in warning


def test_untagged_volume_is_not_b0_for_other_vendors(small_case, tmp_path):
    create_tags = B_VALUE_TAGS["toshiba"][1]
    remove_files(write_dicom_study(tmp_path, small_case, create_tags, (0, 1400))["adc"])
    assert list(load_case(tmp_path).images) == ["t2", "hbv"]


@pytest.mark.parametrize(
    ("description", "image_type"),
    [
        ("diffusion", "FA"),
        ("diffusion", "EXP"),
        ("diffusion", "EADC_SE"),
        ("ep2d_diff_FA", "NONE"),
        ("ep2d_diff_EXP", "NONE"),
        ("Exponential Apparent Diffusion Coefficient", "ADC"),
    ],
)
def test_skips_fa_and_exponential_adc(small_case, tmp_path, description, image_type):
    write_dicom_study(tmp_path, small_case)
    volumes = [(simulate_dwi(small_case, 700), create_standard_b_tags(1400))]
    write_dicom_series(tmp_path, 9, description, volumes, **create_map_tags(image_type))
    assert_same_case(load_case(tmp_path), small_case)


@pytest.mark.parametrize(
    ("scale", "scan_options"), [((2, 1, 1), ""), ((1, 3, 3), ""), (None, "FS")]
)
def test_prefers_dedicated_t2_to_later_survey(small_case, tmp_path, scale, scan_options):
    write_dicom_study(tmp_path, small_case)
    t2 = small_case.t2
    survey = create_survey(t2, scale) if scale else Image(t2.data + 9, t2.grid)
    write_dicom_series(tmp_path, 12, "T2", [(survey, {})], ScanOptions=scan_options, **T2_TAGS)
    assert_same_case(load_case(tmp_path), small_case)


@pytest.mark.parametrize("b_values", [(50, 2000), (50, 800)])
def test_prefers_dedicated_diffusion_to_later_survey(small_case, tmp_path, b_values):
    write_dicom_study(tmp_path, small_case, b_values=b_values)
    expected = load_case(tmp_path)
    survey = create_survey(small_case.adc)
    volumes = [(survey, create_standard_b_tags(b_value)) for b_value in (0, 1400)]
    write_dicom_series(tmp_path, 12, "DWI pelvis", volumes, **DWI_TAGS)
    write_dicom_series(tmp_path, 13, "pelvis", [(survey, {})], **create_map_tags("ADC"))
    assert_same_case(load_case(tmp_path), expected)


@pytest.mark.parametrize("keyword", ["StudyInstanceUID", "FrameOfReferenceUID"])
def test_rejects_two_anonymized_examinations(small_case, tmp_path, keyword):
    write_dicom_study(tmp_path, small_case)
    write_dicom_study(tmp_path, small_case, number=13, **{keyword: "1.2.4"})
    with pytest.raises(CaseError, match=f"more than one patient.*{keyword}"):
        load_case(tmp_path)


def test_t2_override_selects_diffusion_of_its_frame_of_reference(small_case, tmp_path):
    write_dicom_study(tmp_path, small_case)
    paths = write_dicom_study(tmp_path, small_case, number=13, FrameOfReferenceUID="1.2.4")
    case = load_case(tmp_path, t2="3")
    assert (case.inputs["adc"], case.warnings) == ("series 5: ADC", ())
    remove_files([*paths["t2"], *tmp_path.glob("0[45]-*")])
    assert "FrameOfReferenceUID" in load_case(tmp_path).warnings[0]


def test_real_world_mapping_replaces_rescale(small_case, tmp_path):
    remove_files(write_dicom_study(tmp_path, small_case)["adc"])
    mapping = Dataset()
    mapping.update({"RealWorldValueSlope": 0.5e-6, "RealWorldValueIntercept": -5e-6})
    tags = {"RealWorldValueMappingSequence": [mapping], "RescaleSlope": 3, "RescaleIntercept": 0}
    stored = Image(2 * small_case.adc.data + 10, small_case.adc.grid)
    write_dicom_series(tmp_path, 5, "map", [(stored, tags)], **create_map_tags("ADC"))
    assert_same_case(load_case(tmp_path), small_case)


@pytest.mark.parametrize("is_compressed", [False, True])
@pytest.mark.parametrize("inverted_roles", [("t2", "dwi", "adc"), ("t2", "dwi")])
def test_inverts_monochrome1(small_case, tmp_path, inverted_roles, is_compressed):
    paths = write_dicom_study(tmp_path, small_case, PhotometricInterpretation="MONOCHROME1")
    for path in (path for role in inverted_roles for path in paths[role]):
        dataset = pydicom.dcmread(path)
        dataset.PixelData = (65535 - dataset.pixel_array).tobytes()
        if is_compressed:
            dataset.compress(uid.RLELossless)
        dataset.save_as(path)
    for role, image in load_case(tmp_path).images.items():
        expected = small_case.images[role].data
        np.testing.assert_allclose(image.data - image.data.min(), expected - expected.min())


@pytest.mark.parametrize("image_type", ["LOCALIZER", "OTHER"])
def test_drops_localizer_slice_in_series(small_case, tmp_path, image_type):
    remove_files(write_dicom_study(tmp_path, small_case)["t2"])
    t2 = small_case.t2
    localizer = Image(t2.data[:1], Grid((1, *t2.grid.shape[1:]), t2.grid.affine[[2, 0, 1, 3]]))
    volumes = [(localizer, {"ImageType": ["DERIVED", "SECONDARY", image_type]}), (t2, {})]
    write_dicom_series(tmp_path, 3, "Ax T2", volumes, **T2_TAGS)
    for case in (load_case(tmp_path), load_case(tmp_path, t2="3")):
        assert_same_case(case, small_case)
        assert (len(case.dicom_headers), case.warnings) == (len(t2.data), ())


def test_reads_legacy_converted_enhanced(small_case, tmp_path):
    highdicom = pytest.importorskip("highdicom.legacy")
    required_tags = dict.fromkeys(
        "PatientName PatientBirthDate PatientSex AccessionNumber StudyID StudyDate StudyTime "
        "ReferringPhysicianName PositionReferenceIndicator".split(),
        "",
    )
    create_tags = B_VALUE_TAGS["resolve"][1]
    paths = write_dicom_study(tmp_path / "classic", small_case, create_tags, **required_tags)
    (tmp_path / "converted").mkdir()
    for number, series_paths in enumerate(paths.values(), start=1):
        converted = highdicom.LegacyConvertedEnhancedMRImage(
            list(map(pydicom.dcmread, series_paths)),
            series_instance_uid=uid.generate_uid(),
            series_number=number,
            sop_instance_uid=uid.generate_uid(),
            instance_number=1,
        )
        converted.save_as(tmp_path / f"converted/{number}.dcm")
    case = load_case(tmp_path / "converted")
    assert_same_case(case, small_case)
    assert case.warnings == ()


def test_selects_computed_b_value_nearest_1400(small_case, tmp_path):
    write_dicom_study(tmp_path, small_case, b_values=(50, 800))
    volumes = [(simulate_dwi(small_case, b), create_standard_b_tags(b)) for b in (1400, 2000)]
    write_dicom_series(tmp_path, 9, "calculated", volumes, **create_map_tags("CALC_BVALUE"))
    assert_same_case(load_case(tmp_path), small_case)


def test_ignores_damaged_unneeded_series(small_case, tmp_path):
    write_dicom_study(tmp_path, small_case)
    paths = write_dicom_series(tmp_path / "dce", 20, "t1_dyn", [(small_case.t2, {})] * 2)
    paths[0].write_bytes(paths[0].read_bytes()[:200])
    assert_same_case(load_case(tmp_path), small_case)


def test_dcm2niix_output_matches_phantom_dicom(small_case, tmp_path):
    directory = tmp_path / "dicom"
    write_dicom_study(directory, small_case, B_VALUE_TAGS["siemens"][1], (50, 800, 1400))
    fa_map = simulate_dwi(small_case, 700)
    write_dicom_series(directory, 9, "diffusion", [(fa_map, {})], **create_map_tags("FA"))
    write_dicom_series(directory, 12, "T2", [(create_survey(small_case.t2), {})], **T2_TAGS)
    case = load_case(run_dcm2niix(directory, tmp_path / "nifti"))
    assert_same_case(case, small_case)
    assert case.warnings == ()
    assert load_case(tmp_path).inputs["t2"] == "series 3: Ax T2"  # DICOM and its conversion


@pytest.mark.slow
def test_dcm2niix_output_matches_scanner_zip(shared_data, tmp_path):
    shutil.unpack_archive(shared_data / "dicom/ProstateX-0001.zip", tmp_path / "dicom")
    case = load_case(run_dcm2niix(tmp_path / "dicom", tmp_path / "nifti"))
    assert_same_case(case, load_case(tmp_path / "dicom"))
    assert case.warnings == ()
