from dataclasses import replace
from types import SimpleNamespace

import pytest

from prostate_demo.detection.candidates import Thresholds
from prostate_demo.imaging.case import ReportedFinding
from prostate_demo.teaching.answer_key import build_answer_key
from prostate_demo.teaching.teaching_points import (
    describe_grade,
    describe_radiologist,
    generate_teaching_point,
)

CANCER_LPS, BENIGN_LPS, OTHER_LPS = (13, 12, -3), (-12, 10, 0), (0, -12, 6)  # in the phantom
BENIGN_FINDING = ReportedFinding(1, BENIGN_LPS, radius_mm=4, is_significant=False, isup=0, pirads=4)


def build_key(phantom, scores_by_point, findings=(BENIGN_FINDING,)):
    """Return the key for a stand-in analysis that has these candidates, at a threshold of 0.5."""
    case, reference = phantom
    analysis = SimpleNamespace(
        case=case,
        segmentation=SimpleNamespace(gland=reference.gland),
        detection=True,
        lesions=[
            SimpleNamespace(point_lps=point, score=score, probability=None, reported=score >= 0.5)
            for point, score in scores_by_point.items()
        ],
        thresholds=Thresholds(score=0.5),
        cancer_probability=None,
        quality_flags=(),
    )
    return build_answer_key(
        "phantom", analysis, replace(reference, findings=findings), isup_list="0,2"
    )


@pytest.mark.parametrize(
    ("scores_by_point", "expected_phrases"),
    [
        ({CANCER_LPS: 0.8}, ["model found the cancer.", "above 0.80, it would miss"]),
        (
            {CANCER_LPS: 0.3},
            ["model missed the cancer.", "was 0.30, short of the threshold of 0.50"],
        ),
        ({}, ["model missed the cancer.", "no candidate"]),
        ({BENIGN_LPS: 0.9, CANCER_LPS: 0.6}, ["shared its false alarm", "PI-RADS 4", "outscored"]),
        ({CANCER_LPS: 0.9, OTHER_LPS: 0.6}, ["raised 1 false alarm. A mark is a reason to look"]),
    ],
)
def test_teaching_point_follows_result(phantom, scores_by_point, expected_phrases):
    text = generate_teaching_point(build_key(phantom, scores_by_point))
    assert all(phrase in text for phrase in expected_phrases), text


def test_findings_have_grade_location_and_report(phantom):
    cancer_report = ReportedFinding(
        2, CANCER_LPS, radius_mm=4, is_significant=True, isup=3, pirads=5
    )
    findings = build_key(phantom, {}, (BENIGN_FINDING, cancer_report)).findings
    assert [(item.name, describe_grade(item), item.location[:15]) for item in findings] == [
        ("Cancer 1", "ISUP 3", "left posterior,"),
        ("Finding A", "benign biopsy", "right posterior"),
    ]
    assert describe_radiologist(findings[0]) == "The radiologist gave it PI-RADS 5."
    unreported = build_key(phantom, {}).findings[0]
    assert (unreported.isup, unreported.is_reported) == (2, False)
    assert describe_radiologist(build_key(phantom, {}, None).findings[0]) == ""
