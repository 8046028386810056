from dataclasses import replace

import nibabel
import numpy as np
import pytest
import torch
from nibabel import orientations
from scipy.spatial.transform import Rotation

from prostate_demo import CaseError, analyze, load_case, write_result
from prostate_demo.datasets.layouts import list_directory_cases
from prostate_demo.devices import predict
from prostate_demo.evaluation.metrics.froc import extract_lesion_points, find_hit_lesions
from prostate_demo.evaluation.metrics.overlap import compute_dice
from prostate_demo.imaging.volume import Image
from prostate_demo.pipeline import load_models
from prostate_demo.simulation import input_errors
from prostate_demo.simulation.artifacts import add_motion, add_noise, shift_diffusion
from prostate_demo.simulation.fields import sample_smooth_field
from prostate_demo.simulation.susceptibility import add_hip_implant
from prostate_demo.teaching.cases import SYNTHETIC_CASES
from tests.support.checks import read_csv_rows


def assert_same_analysis(actual, expected):
    assert compute_dice(actual.gland.mask, expected.gland.mask) > 0.999
    assert actual.lesions[0].point_lps == pytest.approx(expected.lesions[0].point_lps, abs=0.01)
    assert actual.lesions[0].score == pytest.approx(expected.lesions[0].score, abs=2e-3)


def reanalyze_case(case, analysis):
    """Analyze `case`, which has the T2 of `analysis`, without segmenting it again."""
    return load_models().analyze(case, segmentation=analysis.segmentation)


def test_analyze_finds_phantom_gland_and_cancer(phantom, analysis):
    reference, best = phantom[1], analysis.lesions[0]
    assert compute_dice(analysis.gland.mask, reference.gland.mask) > 0.85
    assert find_hit_lesions(best.point_lps, extract_lesion_points(reference.lesions)) == (0,)
    assert (best.side, best.zone, best.reported) == ("left", "peripheral", True)
    assert 0.5 < best.volume_ml / reference.lesions.volume_ml < 2
    assert analysis.warnings == ()


@pytest.mark.slow
@pytest.mark.parametrize("name", list(SYNTHETIC_CASES)[1:])
def test_built_in_phantom_has_no_flag(name):
    assert analyze(SYNTHETIC_CASES[name].phantom.simulate_scan()[0]).quality_flags == ()


def test_analyze_is_deterministic(clean, analysis):
    assert analyze(clean).lesions == analysis.lesions


def test_analyze_is_invariant_to_gain(clean, analysis):
    t2, hbv = Image(clean.t2.data / 999, clean.t2.grid), Image(clean.hbv.data * 77, clean.hbv.grid)
    result = analyze(replace(clean, t2=t2, hbv=hbv))
    assert_same_analysis(result, analysis)
    assert result.quality_flags == ()


def test_z_scored_scan_is_corrected_and_flagged(clean, analysis):
    result = analyze(input_errors.standardize_intensities(clean))
    assert compute_dice(result.gland.mask, analysis.gland.mask) > 0.99
    assert result.lesions[0].score == pytest.approx(analysis.lesions[0].score, abs=0.03)
    assert result.quality_flags == ("intensity_offset",)


def test_mirrored_scan_has_cancer_on_other_side(clean, analysis):
    mirrored = {
        role: Image(image.data[..., ::-1], image.grid) for role, image in clean.images.items()
    }
    best = analyze(replace(clean, **mirrored)).lesions[0]
    assert best.side == "right"
    expected = np.multiply(analysis.lesions[0].point_lps, (-1, 1, 1))
    assert best.point_lps == pytest.approx(expected, abs=3.1)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_file_orientation_does_not_move_marker(clean_directory, analysis, tmp_path, seed):
    rng, pose = np.random.default_rng(seed), np.eye(4)
    pose[:3, :3] = Rotation.from_euler("xyz", rng.uniform(-22, 22, 3), degrees=True).as_matrix()
    pose[:3, 3] = rng.uniform(-90, 90, 3)
    for path in clean_directory.iterdir():
        image = nibabel.load(path).as_reoriented(np.c_[rng.permutation(3), rng.choice([-1, 1], 3)])
        nibabel.save(
            nibabel.Nifti1Image(image.get_fdata(), pose @ image.affine), tmp_path / path.name
        )
    directory = write_result(analyze(load_case(tmp_path)), tmp_path / "out")

    t2, gland = nibabel.load(tmp_path / "t2.nii.gz"), nibabel.load(directory / "gland.nii.gz")
    np.testing.assert_allclose(gland.affine, t2.affine, atol=1e-4)
    transform = orientations.ornt_transform(
        nibabel.io_orientation(t2.affine), orientations.axcodes2ornt("SPL")
    )
    mask = orientations.apply_orientation(gland.get_fdata(), transform) > 0
    assert compute_dice(mask, analysis.gland.mask) > 0.999
    best = read_csv_rows(directory / "lesions.csv")[0]
    point_ras = np.array([-float(best["x_mm"]), -float(best["y_mm"]), float(best["z_mm"]), 1])
    expected = pose @ (*np.multiply(analysis.lesions[0].point_lps, (-1, -1, 1)), 1)
    np.testing.assert_allclose(point_ras, expected, atol=0.01)
    index = np.rint(np.linalg.solve(t2.affine, point_ras)[:3]).astype(int)
    score = nibabel.load(directory / "lesion_score.nii.gz").get_fdata()[*index]
    assert score == pytest.approx(float(best["score"]), abs=1e-4)
    slice_axis = int(np.argmax(t2.header.get_zooms()))
    assert int(best["slice"]) == index[slice_axis]
    has_gland = np.moveaxis(gland.get_fdata(), slice_axis, 0).any(axis=(1, 2)).tolist()
    rows = read_csv_rows(directory / "slices.csv")
    assert [bool(row["pairwise_dice"]) for row in rows] == has_gland


@pytest.mark.parametrize(("missing", "name"), [("adc", "ADC"), ("hbv", "high-b")])
def test_one_diffusion_image_suffices_with_warning(phantom, clean, analysis, missing, name):
    result = reanalyze_case(replace(clean, **{missing: None}), analysis)
    assert find_hit_lesions(result.lesions[0].point_lps, extract_lesion_points(phantom[1].lesions))
    assert [name in warning for warning in result.warnings] == [True]


def test_shifted_diffusion_gives_clean_result(clean, analysis):
    if not load_models().detector.settings.registration:
        pytest.skip("these weights were trained without registration")
    result = reanalyze_case(shift_diffusion(clean, 1), analysis)
    shift_lps = np.subtract(result.diffusion_shift_mm, analysis.diffusion_shift_mm)
    assert shift_lps == pytest.approx((0, -10, 0), abs=0.3)
    assert result.lesions[0].score == pytest.approx(analysis.lesions[0].score, abs=0.02)
    assert result.quality_flags == ()


def test_signal_void_is_flagged_and_not_searched(clean, analysis):
    corrupted = add_hip_implant(clean, analysis.segmentation.gland, 1)
    result = reanalyze_case(corrupted, analysis)
    assert corrupted.synthetic
    assert "signal_void" in result.quality_flags
    assert result.warnings == tuple(flag.message for flag in result.quality.flags)
    assert result.quality.not_assessed.any()
    assert not result.detection.searched[result.quality.not_assessed].any()


def test_low_b_image_gives_result_without_high_b(clean, analysis):
    result = reanalyze_case(input_errors.substitute_low_b(clean), analysis)
    expected = reanalyze_case(replace(clean, hbv=None), analysis)
    assert (result.lesions, result.thresholds) == (expected.lesions, expected.thresholds)


@pytest.mark.parametrize("knot_mm", [0.3, 3, 15])
def test_random_field_is_refused(clean, knot_mm):
    field = sample_smooth_field(np.random.default_rng(0), clean.t2.grid, knot_mm)
    with pytest.raises(CaseError, match="No plausible prostate"):
        analyze(replace(clean, t2=Image(np.abs(300 + 100 * field), clean.t2.grid)))


def test_scan_of_hip_is_refused(clean):
    with pytest.raises(CaseError, match="No plausible prostate"):
        analyze(replace(clean, t2=clean.t2.crop((slice(0, 24), slice(0, 288), slice(0, 90)))))


def test_corrupted_t2_lowers_predicted_dice(clean, analysis):
    result = analyze(add_noise(add_motion(clean, 0.5), 0.7))
    assert result.segmentation.predicted_dice < analysis.segmentation.predicted_dice


def test_predict_halves_batch_when_out_of_memory():
    batch_sizes = []

    def run_network(batch):
        batch_sizes.append(len(batch))
        if len(batch) > 1:
            raise torch.OutOfMemoryError
        return 2 * batch

    assert predict(run_network, torch.arange(3.0)).tolist() == [0, 2, 4]
    assert batch_sizes == [2, 1, 1, 1]


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
def test_cuda_matches_cpu(clean):
    on_gpu, on_cpu = (analyze(clean, device=device) for device in ("cuda", "cpu"))
    assert compute_dice(on_gpu.gland.mask, on_cpu.gland.mask) > 0.99
    assert on_gpu.lesions[0].score == pytest.approx(on_cpu.lesions[0].score, abs=0.02)


@pytest.mark.slow
def test_analyze_real_scan(shared_data):
    case, reference = list_directory_cases(shared_data / "prostatex/ProstateX-0002")[0].load()
    result, cancers = analyze(case), extract_lesion_points(reference.lesions)
    assert compute_dice(result.gland.mask, reference.gland.mask) >= 0.8
    assert any(find_hit_lesions(lesion.point_lps, cancers) for lesion in result.lesions[:3])
    assert result.quality_flags == ()
    with pytest.raises(CaseError, match="swapped"):
        reanalyze_case(
            replace(case, adc=Image(case.hbv.data * 90, case.hbv.grid), hbv=case.adc), result
        )
