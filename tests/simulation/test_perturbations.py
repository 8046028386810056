import numpy as np
import pytest

from prostate_demo.simulation.perturbations import ARTIFACTS, PLANTED_LESION, Perturbation

AFFECTED_ROLES = {"noise": ["t2", "adc", "hbv"], "motion": ["t2"], "coil shading": ["t2", "hbv"]}


def compute_gland_values(image, gland):
    return image.resample(gland.grid).data[gland.mask]


@pytest.fixture(scope="module")
def gland(phantom):
    gland = phantom[1].gland
    return gland.crop(gland.grid.get_region(gland.box.expand(8)))


@pytest.mark.parametrize("kind", ARTIFACTS)
def test_artifact_at_zero_strength_changes_no_voxel_or_position(clean, gland, kind):
    result = Perturbation(kind, 0).apply(clean, gland)
    assert (clean.synthetic, result.synthetic) == (False, True)
    for role, expected in clean.images.items():
        np.testing.assert_allclose(result.images[role].data, expected.data, atol=0.01)
        np.testing.assert_array_equal(result.images[role].grid.affine, expected.grid.affine)


@pytest.mark.parametrize("kind", ARTIFACTS)
def test_artifact_changes_only_affected_images(clean, gland, kind):
    result = Perturbation(kind, 1).apply(clean, gland)
    for role, original in clean.images.items():
        if role in AFFECTED_ROLES.get(kind, ["adc", "hbv"]):
            before, after = (
                compute_gland_values(case.images[role], gland) for case in (clean, result)
            )
            assert np.abs(after - before).mean() > 0.05 * before.mean()
        else:
            assert result.images[role] is original


def test_misalignment_translates_diffusion_posteriorly(clean, gland):
    result = Perturbation("diffusion misalignment", 0.5).apply(clean, gland)
    assert (result.hbv.grid.affine - clean.hbv.grid.affine)[:3, 3].tolist() == [0, 5, 0]


@pytest.mark.parametrize(("kind", "lps_axis"), [("hip implant", 0), ("rectal gas", 1)])
def test_susceptibility_removes_signal_on_side_of_source(clean, gland, kind, lps_axis):
    adc = compute_gland_values(Perturbation(kind, 1).apply(clean, gland).adc, gland)
    positions_mm = gland.grid.to_lps(np.argwhere(gland.mask))[:, lps_axis]
    assert positions_mm[adc == 0].min() > positions_mm.mean()


def test_planted_lesion_has_requested_position_volume_and_adc(clean, phantom, gland):
    center_mm = phantom[1].gland.box.center_mm
    perturbation = Perturbation(PLANTED_LESION, 0.5, diameter_mm=16, point=tuple(center_mm))
    lesion = perturbation.rasterize_lesion(clean, gland)
    assert lesion.volume_ml == pytest.approx(4 / 3 * np.pi * 0.8**3, rel=0.2)
    assert lesion.box.center_mm == pytest.approx(gland.box.center_mm, abs=2)
    adc = compute_gland_values(perturbation.apply(clean, gland).adc, lesion)
    assert np.percentile(adc, 20) == pytest.approx(675, rel=0.15)
