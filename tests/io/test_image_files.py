import gzip
import json
import shutil
import zipfile
from dataclasses import replace

import nibabel
import numpy as np
import pytest
import SimpleITK

from prostate_demo import CaseError, list_series, load_case
from prostate_demo.imaging.volume import Image
from prostate_demo.io import sources
from tests.support.checks import assert_same_case
from tests.support.dicom_writer import simulate_dwi
from tests.support.writers import to_itk, write_case


@pytest.fixture
def directory(clean_directory, tmp_path):
    return shutil.copytree(clean_directory, tmp_path / "case")


def update_nifti(path, change=lambda data: data, affine=lambda matrix: matrix, to=None):
    image = nibabel.load(path)
    data = change(image.get_fdata(dtype=np.float32))
    nibabel.save(nibabel.Nifti1Image(data, affine(image.affine)), to or path)


def test_round_trip_preserves_voxels(phantom, clean):
    assert_same_case(clean, phantom[0], atol=0.51)
    assert clean.inputs == {"t2": "t2.nii.gz", "adc": "adc.nii.gz", "hbv": "hbv.nii.gz"}


@pytest.mark.parametrize("suffix", [".nii", ".mha", ".mhd", ".nrrd", ".nhdr"])
@pytest.mark.parametrize("upper", [False, True])
def test_reads_every_format(clean, tmp_path, suffix, upper):
    write_case(clean, tmp_path, suffix)
    for path in [*tmp_path.glob(f"*{suffix}")] * upper:
        path.rename(path.with_name(path.name.upper()))
    assert_same_case(load_case(tmp_path), clean)


@pytest.mark.parametrize(
    "names",
    [
        ("10005_1000005_t2w.nii.gz", "10005_1000005_adc.nii.gz", "10005_1000005_hbv.nii.gz"),
        ("case_0000.nii.gz", "case_0001.nii.gz", "case_0002.nii.gz"),
        ("T2.NII.GZ", "ADC.Nii.Gz", "HBV.nii.GZ"),
        ("Müller T2 axial.nii.gz", "Müller ADC map.nii.gz", "Müller DWI b1400.nii.gz"),
        ("AxT2.nii.gz", "dwi_adc.nii.gz", "high-b.nii.gz"),
        ("t2w.nii.gz", "adc_on_t2.nii.gz", "b2000.nii.gz"),
        ("lesion 7 t2.nii.gz", "lesion 7 adc.nii.gz", "lesion 7 highb.nii.gz"),
        ("b12_t2.nii.gz", "b12_adc.nii.gz", "b12_dwi.nii.gz"),
        ("patient1_t2.nii.gz", "patient1_adc.nii.gz", "patient1_hbv.nii.gz"),
        ("B0123_t2.nii.gz", "adc.nii.gz", "B0123_b1400.nii.gz"),
        ("t2_PAT2.nii.gz", "diff_PAT3_adc.nii.gz", "hbv.nii.gz"),
        ("T2/image.nii.gz", "ADC/image.nii.gz", "DWI/image.nii.gz"),
    ],
)
def test_classifies_file_names(clean, clean_directory, tmp_path, names):
    for role, name in zip(clean.images, names, strict=True):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        shutil.copy(clean_directory / f"{role}.nii.gz", tmp_path / name)
    assert_same_case(load_case(tmp_path), clean)


def test_skips_labels_and_unrelated_files(clean, directory):
    for name in ("gland.nii.gz", "t2_mask.nii.gz", "._t2.nii.gz", "Thumbs.db", "t2_sag.nii.gz"):
        (directory / name).write_bytes(b"not an image")
    assert_same_case(load_case(directory), clean)


def test_single_file_is_t2_and_names_case(clean_directory, tmp_path):
    case = load_case(shutil.copy(clean_directory / "t2.nii.gz", tmp_path / "scan 1.2_0001.nii.gz"))
    assert (case.name, list(case.images)) == ("scan 1.2_0001", ["t2"])


def test_reads_macos_zip(clean, clean_directory, tmp_path):
    with zipfile.ZipFile(tmp_path / "My scan.ZIP", "w") as archive:
        for path in clean_directory.iterdir():
            archive.write(path, f"My scan/{path.name}")
            archive.writestr(f"__MACOSX/My scan/._{path.name}", b"\0\5\26\7")
    case = load_case(tmp_path / "My scan.ZIP")
    assert_same_case(case, clean)
    assert case.name == "My scan"


def test_reads_decathlon_4d_file(clean, clean_directory, tmp_path):
    expected = replace(clean, adc=clean.adc.resample(clean.t2.grid), hbv=None)
    volumes = np.stack([expected.t2.data.T, expected.adc.data.T], axis=-1)
    update_nifti(clean_directory / "t2.nii.gz", lambda _: volumes, to=tmp_path / "prostate_00.nii")
    assert_same_case(load_case(tmp_path / "prostate_00.nii"), expected)


@pytest.mark.parametrize("unit", [1e-3, 1e-6])
def test_normalizes_adc_units(clean, directory, unit):
    update_nifti(directory / "adc.nii.gz", lambda data: data * unit)
    assert_same_case(load_case(directory), clean)


def test_accepts_trailing_axis_and_small_shear(clean, directory):
    shear = np.eye(4) + 1e-5 * np.eye(4, k=1)
    update_nifti(
        directory / "t2.nii.gz", lambda data: data[..., None], lambda affine: affine @ shear
    )
    assert_same_case(load_case(directory), clean)


def test_fills_non_finite_voxel_with_neighbor_mean(clean, directory):
    def insert_non_finite(data):
        data[100, 120, 10], data[0, 0, 0] = np.nan, np.inf
        return data

    update_nifti(directory / "t2.nii.gz", insert_non_finite)
    data, neighborhood = load_case(directory).t2.data, clean.t2.data[10, 119:122, 99:102]
    assert data[10, 120, 100] == neighborhood.ravel()[1::2].mean()
    assert np.isfinite(data).all()


def test_multi_b_diffusion_gives_adc_and_b1400(directory):
    b_values = np.array([50, 400, 800])
    signal = 900 * np.exp(-b_values * 1.1e-3)
    ramp = np.linspace(1, 2, 24)[:, None]
    update_nifti(
        directory / "adc.nii.gz",
        lambda d: np.ones_like(d)[..., None] * ramp * signal,
        to=directory / "dwi.nii",
    )
    for name in ("adc.nii.gz", "hbv.nii.gz"):
        (directory / name).unlink()
    with pytest.raises(CaseError, match=r"put its \.bval file beside it"):
        load_case(directory)
    (directory / "dwi.bval").write_text("\ufeff50 400 800\r\n", "utf-8")
    case = load_case(directory)
    np.testing.assert_allclose(case.adc.data, 1100, rtol=1e-3)
    np.testing.assert_allclose(case.hbv.data[0], 900 * np.exp(-1.54), rtol=1e-3)
    assert case.inputs["adc"] == "computed from b = 50, 400, 800"


def test_two_t2_files_need_override_or_sidecars(directory):
    shutil.copy(directory / "t2.nii.gz", directory / "t2 repeat.nii.gz")
    with pytest.raises(CaseError, match=r"Both .* could be the T2"):
        load_case(directory)
    assert load_case(directory, t2=directory / "t2.nii.gz", adc="none").inputs == {
        "t2": "t2.nii.gz",
        "hbv": "hbv.nii.gz",
    }
    assert "t2 repeat.nii.gz" in list_series(directory)
    for name, number in (("t2", 6), ("t2 repeat", 10)):
        (directory / f"{name}.json").write_text(json.dumps({"SeriesNumber": number}))
    assert load_case(directory).inputs["t2"] == "t2 repeat.nii.gz"


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("suffix", [".nii.gz", ".nii", ".mha", ".nrrd"])
def test_rejects_truncated_file(clean, tmp_path, suffix, compressed):
    path = write_case(clean, tmp_path, suffix) / f"adc{suffix}"
    SimpleITK.WriteImage(to_itk(clean.adc), path, useCompression=compressed)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 9 // 10])
    with pytest.raises(CaseError, match=f"adc{suffix} can't be read"):
        load_case(tmp_path)


def test_rejects_gzip_checksum_mismatch(directory):
    content = bytearray(gzip.compress(gzip.decompress((directory / "adc.nii.gz").read_bytes()), 0))
    content[5000] ^= 0xFF
    (directory / "adc.nii.gz").write_bytes(content)
    with pytest.raises(CaseError, match="can't be read"):
        load_case(directory)


def translate_affine(affine):
    return affine + 400 * np.eye(4, k=3)


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda directory: (directory / "t2.nii.gz").unlink(), "No axial T2"),
        (lambda directory: (directory / "hbv.nii.gz").write_bytes(b""), "hbv.nii.gz can't be read"),
        (
            lambda directory: update_nifti(directory / "t2.nii.gz", np.zeros_like),
            "t2.nii.gz is blank",
        ),
        (
            lambda directory: update_nifti(directory / "adc.nii.gz", lambda d: d * np.nan),
            "adc.nii.gz is blank",
        ),
        (
            lambda directory: update_nifti(directory / "t2.nii.gz", affine=lambda _: np.eye(4)),
            "no usable geometry",
        ),
        (
            lambda directory: update_nifti(directory / "t2.nii.gz", affine=lambda _: None),
            "no usable geometry",
        ),
        (
            lambda directory: update_nifti(directory / "t2.nii.gz", lambda d: d[..., :1]),
            "single slice",
        ),
        (
            lambda directory: update_nifti(directory / "adc.nii.gz", affine=translate_affine),
            "ADC image does not overlap",
        ),
        (shutil.rmtree, "no file or directory"),
        (lambda directory: [path.unlink() for path in directory.iterdir()], "No MR image"),
    ],
)
def test_refusals_name_the_cause(directory, corrupt, message):
    corrupt(directory)
    with pytest.raises(CaseError, match=message):
        load_case(directory)


def test_rejects_mirrored_qform(directory):
    image = nibabel.load(directory / "t2.nii.gz")
    copy = nibabel.Nifti1Image(np.asarray(image.dataobj), image.affine)
    copy.header.set_qform(image.affine * (-1, 1, 1, 1), "scanner")
    nibabel.save(copy, directory / "t2.nii.gz")
    with pytest.raises(CaseError, match="left and right"):
        load_case(directory)


@pytest.mark.parametrize("patients", [("10001_1000001", "10002_1000002"), ("patient1", "patient2")])
def test_rejects_files_of_two_patients(clean, tmp_path, patients):
    names = {"t2": f"{patients[0]}_t2w", "adc": f"{patients[1]}_adc", "hbv": None}
    with pytest.raises(CaseError, match="more than one patient"):
        load_case(write_case(clean, tmp_path, names=names))


def test_rejects_sagittal_t2(clean, tmp_path):
    sagittal_grid = replace(clean.t2.grid, affine=clean.t2.grid.affine[[2, 1, 0, 3]])
    SimpleITK.WriteImage(to_itk(Image(clean.t2.data, sagittal_grid)), tmp_path / "t2.nii")
    with pytest.raises(CaseError, match="No axial T2"):
        load_case(tmp_path)


def test_rejects_voxel_count_from_header(tmp_path):
    header = nibabel.Nifti1Header()
    header.set_data_shape((1024, 1024, 123))
    (tmp_path / "t2.nii").write_bytes(header.binaryblock + bytes(4))
    with pytest.raises(CaseError, match="over 128,000,000 voxels"):
        load_case(tmp_path)


@pytest.mark.parametrize(
    ("limit", "value", "message"),
    [
        ("MAX_FILES", 2, "over 2 files"),
        ("MAX_UNPACKED_BYTES", 999, "GB"),
        ("MAX_PACKED_BYTES", 999, "GB"),
    ],
)
def test_rejects_oversized_zip_before_extraction(
    clean_directory, tmp_path, monkeypatch, limit, value, message
):
    archive = shutil.make_archive(tmp_path / "case", "zip", clean_directory)
    monkeypatch.setattr(sources, limit, value)
    monkeypatch.delattr(zipfile.ZipFile, "extract")
    with pytest.raises(CaseError, match=message):
        load_case(archive)


@pytest.mark.parametrize("name", ["../t2.nii", "/t2.nii", "..\\t2.nii"])
def test_rejects_zip_path_traversal(tmp_path, name):
    with zipfile.ZipFile(tmp_path / "case.zip", "w") as archive:
        archive.writestr(name, b"")
    with pytest.raises(CaseError, match="outside the case's directory"):
        load_case(tmp_path / "case.zip")


@pytest.mark.parametrize("suffix", [".mhd", ".nhdr"])
def test_rejects_data_file_outside_directory(clean, tmp_path, suffix):
    directory = write_case(replace(clean, adc=None, hbv=None), tmp_path / "case", suffix)
    (directory / "t2.raw").rename(tmp_path / "t2.raw")
    header = directory / f"t2{suffix}"
    header.write_text(header.read_text().replace("t2.raw", "../t2.raw"))
    with pytest.raises(CaseError, match="outside its directory"):
        load_case(directory)


def write_dwi(directory, name, case, b_values):
    volumes = np.stack([simulate_dwi(case, b_value).data.T for b_value in b_values], axis=-1)
    update_nifti(directory / "adc.nii.gz", lambda _: volumes, to=directory / f"{name}.nii")
    (directory / "hbv.nii.gz").unlink(missing_ok=True)


def test_averages_repeated_b_values_and_skips_philips_twin(clean, directory):
    write_dwi(directory, "philips_401", clean, (0, 1400, 1400, 1400))
    write_dwi(directory, "philips_401_ADC", clean, (0, 1400, 1400, 1400, 1400))
    (directory / "philips_401.bval").write_text("0 1395 1400 1405\n")
    case = load_case(directory)
    assert_same_case(case, clean)
    assert (case.inputs["hbv"], case.warnings) == ("philips_401.nii, b = 1400", ())


@pytest.mark.parametrize("bval", [None, "0 0"])
def test_selects_darkest_volume_without_b_values(clean, directory, bval):
    write_dwi(directory, "dwi", clean, (1400, 0))
    if bval:
        (directory / "dwi.bval").write_text(bval)
    case = load_case(directory)
    assert_same_case(case, clean)
    assert "states no b-value" in case.warnings[0]


def test_b0_named_dwi_is_not_used_as_high_b(clean, directory):
    write_dwi(directory, "dwi", clean, [0])
    case = load_case(directory)
    assert case.hbv is None
    assert "dwi.nii states no b-value, and was not used" in case.warnings[0]


def test_two_volume_diffusion_is_not_decathlon_pair(clean, directory):
    write_dwi(directory, "series_7", clean, (0, 1400))
    assert_same_case(load_case(directory), replace(clean, hbv=None))
    with pytest.raises(CaseError, match="No axial T2"):
        load_case(directory / "series_7.nii")


def test_unneeded_invalid_files_do_not_refuse_case(clean, directory):
    for name in ("head_i00001", "t2_i00001", "dwi"):
        update_nifti(
            directory / "t2.nii.gz", lambda data: data[..., :1], to=directory / f"{name}.nii"
        )
    header = nibabel.Nifti1Header()
    header.set_data_shape((512, 512, 40, 60))
    (directory / "twist_dyn.nii").write_bytes(header.binaryblock + bytes(4))
    case = load_case(directory)
    assert_same_case(case, clean)
    assert case.warnings == ()
    (directory / "t2_repeat.nii").write_bytes(b"truncated")
    assert "t2_repeat.nii is incomplete or damaged" in load_case(directory).warnings[0]


@pytest.mark.parametrize(("shift_voxels", "warning_count"), [(0.5, 0), (1.5, 1)])
def test_warns_when_qform_and_sform_differ(clean, directory, shift_voxels, warning_count):
    image = nibabel.load(directory / "t2.nii.gz")
    shifted = nibabel.Nifti1Image(np.asarray(image.dataobj), image.affine)
    shifted.header.set_qform(image.affine @ (np.eye(4) + shift_voxels * np.eye(4, k=3)), "scanner")
    nibabel.save(shifted, directory / "t2.nii.gz")
    case = load_case(directory)
    assert_same_case(case, clean)
    assert ["qform and sform of t2.nii.gz" in text for text in case.warnings] == [
        True
    ] * warning_count


@pytest.mark.parametrize("suffix", [".mhd", ".nhdr"])
def test_names_missing_data_file(clean, tmp_path, suffix):
    (write_case(clean, tmp_path, suffix) / "adc.raw").unlink()
    with pytest.raises(CaseError, match=rf"adc\{suffix} needs its data file adc\.raw"):
        load_case(tmp_path)
