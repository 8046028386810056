from dataclasses import replace

import numpy as np
import pytest

from prostate_demo.datasets.layouts import list_directory_cases
from prostate_demo.imaging.registration import MIN_CORRELATION, Registration, register_diffusion
from prostate_demo.imaging.volume import Image
from prostate_demo.pipeline import load_models
from prostate_demo.teaching.cases import SYNTHETIC_CASES


@pytest.mark.parametrize("seed", range(6))
def test_known_translation_is_undone(phantom, seed):
    case, reference = phantom
    rng, baseline = np.random.default_rng(seed), register_diffusion(case, reference.gland)
    shift_lps = (*rng.uniform(-10, 10, 2), rng.uniform(-4, 4))
    shifted = Registration(shift_lps).apply(case)
    result = register_diffusion(shifted, reference.gland)
    assert np.add(result.shift_lps, shift_lps) == pytest.approx(baseline.shift_lps, abs=0.6)
    assert result.apply(shifted).hbv.data is case.hbv.data


def test_unrelated_adc_is_not_moved(phantom):
    case, reference = phantom
    noise = np.random.default_rng(0).uniform(800, 1800, case.adc.grid.shape).astype(np.float32)
    result = register_diffusion(replace(case, adc=Image(noise, case.adc.grid)), reference.gland)
    assert result.shift_lps == (0, 0, 0)
    assert result.correlation < MIN_CORRELATION


def test_aligned_phantom_stays_on_its_slice_with_predicted_outline():
    case, _ = SYNTHETIC_CASES["synthetic-3"].phantom.simulate_scan()
    gland = load_models().segmenter.segment(case.t2, pass_count=2).gland
    assert register_diffusion(case, gland).shift_lps == pytest.approx((0, 0, 0), abs=1)


def test_posterior_shift_of_tilted_real_scan_gives_clean_alignment(shared_data):
    """Its best alignment lies between two slices, and 10 mm posterior is 0.8 of a slice."""
    case, _ = list_directory_cases(shared_data / "prostatex/ProstateX-0002")[0].load()
    gland = load_models().segmenter.segment(case.t2).gland
    result = register_diffusion(Registration((0, 10, 0)).apply(case), gland)
    expected = register_diffusion(case, gland).shift_lps
    assert np.add(result.shift_lps, (0, 10, 0)) == pytest.approx(expected, abs=0.5)
