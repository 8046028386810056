import numpy as np
import pytest

from prostate_demo.imaging.diffusion import compute_attenuation
from prostate_demo.imaging.volume import Image, Zone
from prostate_demo.simulation.acquisitions import ACQUISITIONS
from prostate_demo.simulation.lesions import Insert, insert_findings
from prostate_demo.simulation.shapes import sample_ellipsoid_distance
from prostate_demo.teaching.cases import SYNTHETIC_CASES


def compute_medians(case, mask, grid):
    return np.array([np.median(image.resample(grid).data[mask]) for image in case.images.values()])


@pytest.mark.slow
def test_phantom_is_deterministic(phantom):
    assert SYNTHETIC_CASES["synthetic-1"][0].simulate_scan()[0].digest == phantom[0].digest


def test_phantom_has_prostate_contrast(phantom):
    case, reference = phantom
    assert (case.synthetic, case.adc.grid.spacing_mm.tolist()) == (True, [3, 2, 2])
    masks = (*(reference.zones.data == zone for zone in Zone), reference.lesions.mask)
    peripheral, transition, cancer = (compute_medians(case, mask, case.t2.grid) for mask in masks)
    assert (peripheral[:2] > transition[:2]).all()
    assert (transition[:2] > cancer[:2]).all()
    assert cancer[2] > 1.5 * transition[2]
    assert 1200 < transition[1] < peripheral[1] < 1900


def test_insert_findings_follows_signal_model_and_shift(phantom):
    case, gland = phantom[0], phantom[1].gland
    gland = gland.crop(gland.grid.get_region(gland.box.expand(8)))
    grid, center_mm = gland.grid, gland.box.center_mm - (0, 4, 10)
    distance = sample_ellipsoid_distance(np.random.default_rng(0), grid, center_mm, 10, 0)
    lesion = Insert("cancer", Image(np.float32(distance < 1), grid), distance < 1, adc=800, t2=0.7)
    planted = insert_findings(case, gland.to_indicator(), [lesion], np.array([0, 0, 3.0]))
    t2, adc, hbv = compute_medians(case, gland.mask, grid)
    expected = [0.7 * t2, 800, hbv * 0.7**0.6 * compute_attenuation(1400, 800 - adc)]
    np.testing.assert_allclose(compute_medians(planted, distance < 0.35, grid), expected, rtol=0.08)
    change = np.abs(planted.hbv.data - case.hbv.data)
    on_diffusion = case.hbv.grid.to_lps(np.argwhere(change > change.max() / 2))
    on_t2 = grid.to_lps(np.argwhere(distance < 1))
    assert on_diffusion[:, 2].mean() - on_t2[:, 2].mean() == pytest.approx(3, abs=1)


@pytest.mark.parametrize("name", ACQUISITIONS)
def test_acquisition_preserves_gland_volume_and_signal(phantom, name):
    case, reference = phantom
    t2, gland = ACQUISITIONS[name](case, reference.gland)
    assert gland.volume_ml == pytest.approx(reference.gland.volume_ml, rel=0.03)
    expected = case.t2.data[reference.gland.mask].mean()
    assert t2.data[gland.mask].mean() == pytest.approx(expected, rel=0.1)
