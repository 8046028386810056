from dataclasses import replace

import pytest

from prostate_demo.detection.calibration import CalibrationCohort
from prostate_demo.errors import CaseError
from prostate_demo.imaging.registration import Registration
from prostate_demo.quality.assessment import QualityFlag, ScanQuality
from prostate_demo.ui import case_details


@pytest.mark.parametrize(
    ("text", "expected"),
    [("9,5", 9.5), (" 9.5 ng/mL", 9.5), ("0,125", 0.125), ("1250", 1250), (",5", 0.5), (" ", None)],
)
def test_parse_psa(text, expected):
    assert case_details.parse_psa(text) == expected


@pytest.mark.parametrize("text", ["-3", "nan", "9,5,1", "9 5", "1e9", "1,250"])
def test_parse_psa_refuses_invalid_or_ambiguous_text(text):
    with pytest.raises(CaseError, match=f'PSA "{text}"'):
        case_details.parse_psa(text)


def test_psa_density_inherits_the_volume_interval(analysis):
    segmentation = replace(analysis.segmentation, volume_range_ml=(25, 50))
    text = case_details.format_psa_density(replace(analysis, segmentation=segmentation), 10)
    assert "0.20 to 0.40" in text


def test_cancer_probability_names_its_cohort_and_a_flag(analysis):
    calibrated = replace(
        analysis,
        detection=replace(analysis.detection, cancer_probability=0.31),
        calibration_cohort=CalibrationCohort(patient_count=200, cancer_count=50),
        quality=ScanQuality((QualityFlag("motion", "Blurred."),)),
    )
    text = case_details.format_cancer_probability(calibrated)
    for expected in ("Of 10 men like this, 3 had", "200 men", "25%", "flagged"):
        assert expected in text


def test_diffusion_shift_names_lps_directions(analysis):
    shifted = replace(analysis, registration=Registration((2, -1.5, 0)))
    assert "2.0 mm left, 1.5 mm anterior to" in case_details.format_diffusion_shift(shifted)
