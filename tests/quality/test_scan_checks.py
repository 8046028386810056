"""The rules, on the phantom with its reference gland, so that no network runs."""

from dataclasses import replace

import numpy as np
import pytest

from prostate_demo.errors import CaseError
from prostate_demo.imaging.filters import blur
from prostate_demo.imaging.registration import register_diffusion
from prostate_demo.imaging.volume import Image
from prostate_demo.quality.checks import assess_scan
from prostate_demo.quality.offsets import estimate_offsets, subtract_offsets
from prostate_demo.quality.patches import estimate_relative_noise
from prostate_demo.quality.t2_measurements import measure_t2
from prostate_demo.simulation import input_errors
from prostate_demo.simulation.acquisitions import ACQUISITIONS
from prostate_demo.simulation.artifacts import shift_diffusion, transform_images, translate_image
from prostate_demo.simulation.perturbations import Perturbation


@pytest.fixture(scope="module")
def gland(phantom):
    gland = phantom[1].gland
    return gland.crop(gland.grid.get_region(gland.box.expand(8)))


def assess_case(case, gland, **options):
    offsets = estimate_offsets(case)
    case = subtract_offsets(case, offsets)
    return assess_scan(case, gland, register_diffusion(case, gland), offsets, **options)


def list_codes(case, gland, **options):
    return [flag.code for flag in assess_case(case, gland, **options).flags]


@pytest.mark.parametrize("missing", [(), ("adc",), ("hbv",), ("adc", "hbv")])
def test_clean_scan_has_no_flag(clean, gland, missing):
    quality = assess_case(replace(clean, **dict.fromkeys(missing)), gland)
    assert (quality.flags, quality.not_assessed, quality.offsets) == ((), None, {})


@pytest.mark.parametrize("name", ACQUISITIONS)
def test_other_protocol_has_no_flag(clean, phantom, name):
    t2, gland = ACQUISITIONS[name](clean, phantom[1].gland)
    assert list_codes(replace(clean, t2=t2, adc=None, hbv=None), gland) == []


@pytest.mark.parametrize(
    ("kind", "strength", "expected"),
    [
        ("noise", 1, "t2_noise"),
        ("noise", 1, "diffusion_noise"),
        ("motion", 0.7, "motion"),
        ("coil shading", 1, "coil_shading"),
        ("diffusion misalignment", 2.5, "diffusion_mismatch"),
        ("rectal gas", 1, "signal_void"),
        ("hip implant", 1, "signal_void"),
        ("zero-filled slices", 0.3, "signal_void"),
    ],
)
def test_artifact_is_flagged(clean, gland, kind, strength, expected):
    assert expected in list_codes(Perturbation(kind, strength).apply(clean, gland), gland)


@pytest.mark.parametrize(
    ("corrupt", "expected"),
    [
        (input_errors.substitute_low_b, "low_b_value"),
        (lambda case: replace(input_errors.substitute_low_b(case), adc=None), "low_b_value"),
        (lambda case: input_errors.scale_adc(case, 2), "adc_scale"),
        (lambda case: input_errors.scale_adc(case, 0.5), "adc_scale"),
        (lambda case: transform_images(case, lambda adc: adc.data - 600, ["adc"]), "adc_scale"),
        (lambda case: input_errors.flip_t2(case, 2), "diffusion_mismatch"),
        (input_errors.add_intensity_offset, "intensity_offset"),
        (input_errors.standardize_intensities, "intensity_offset"),
        (
            lambda case: transform_images(
                case, lambda t2: blur(t2.data, (0, 1.2, 1.2), t2.grid.spacing_mm), ["t2"]
            ),
            "t2_blur",
        ),
    ],
)
def test_input_error_gets_only_its_own_flag(clean, gland, corrupt, expected):
    assert list_codes(corrupt(clean), gland) == [expected]


def test_shift_is_flagged_only_if_detector_does_not_register(clean, gland):
    shifted = shift_diffusion(clean, 1)
    assert list_codes(shifted, gland) == []
    assert list_codes(shifted, gland, is_aligned=False) == ["diffusion_mismatch"]


def test_not_assessed_is_gland_on_blank_slices(clean, gland):
    corrupted = input_errors.zero_fill_slices(clean, gland, 0.4)
    is_blank = ~corrupted.adc.resample(gland.grid).data.any(axis=(1, 2), keepdims=True)
    not_assessed = assess_case(corrupted, gland).not_assessed
    expected = gland.mask & is_blank
    assert not_assessed[expected].all()
    assert not_assessed.sum() == pytest.approx(expected.sum(), rel=0.01)


def test_short_stacks_are_flagged(clean, phantom, gland):
    region = (slice(11, 24), *(slice(0, size) for size in clean.t2.grid.shape[1:]))
    t2_only = replace(clean, t2=clean.t2.crop(region), adc=None, hbv=None)
    assert list_codes(t2_only, phantom[1].gland.crop(region)) == ["gland_truncated"]
    region = (slice(10, 24), *(slice(0, size) for size in clean.adc.grid.shape[1:]))
    assert list_codes(replace(clean, adc=clean.adc.crop(region)), gland) == ["diffusion_coverage"]


def test_low_b_image_is_withheld_from_detector(clean, gland):
    corrupted = input_errors.substitute_low_b(clean)
    assert list(assess_case(corrupted, gland).exclude_invalid_images(corrupted).images) == [
        "t2",
        "adc",
    ]


@pytest.mark.parametrize(
    "corrupt", [input_errors.add_intensity_offset, input_errors.standardize_intensities]
)
def test_offset_correction_restores_t2_up_to_gain(clean, corrupt):
    corrupted = corrupt(clean)
    t2 = subtract_offsets(corrupted, estimate_offsets(corrupted)).t2.data
    np.testing.assert_allclose(t2 / t2.mean(), clean.t2.data / clean.t2.data.mean(), atol=0.02)


@pytest.mark.parametrize("gain", [1, 90])
def test_swapped_adc_and_high_b_are_refused(clean, gland, gain):
    swapped = replace(clean, adc=Image(clean.hbv.data * gain, clean.hbv.grid), hbv=clean.adc)
    with pytest.raises(CaseError, match="swapped"):
        assess_case(swapped, gland)


def test_diffusion_outside_gland_is_refused(clean, gland):
    with pytest.raises(CaseError, match="ADC image does not overlap"):
        assess_case(replace(clean, adc=translate_image(clean.adc, np.array([120.0, 0, 0]))), gland)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("width", [1, 30])
def test_outline_on_one_slice_is_not_refused(clean, gland, width):
    labels = np.zeros_like(gland.data)
    labels[10, 40 : 40 + width, 40 : 40 + width] = 1
    outline = replace(gland, data=labels)
    assert assess_case(clean, outline).not_assessed is None
    assert measure_t2(clean.t2, outline).slice_correlation == 1


def test_fluid_in_prostate_bed_is_refused(clean, gland):
    with pytest.raises(CaseError, match="prostatectomy"):
        assess_case(input_errors.remove_gland(clean, gland), gland)


def test_estimate_relative_noise_recovers_sigma_on_gradient():
    values = np.linspace(80, 120, 64) + np.random.default_rng(0).normal(0, 5, (8, 64, 64))
    assert estimate_relative_noise(values, values > 0) == pytest.approx(0.05, rel=0.03)
