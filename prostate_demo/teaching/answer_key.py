"""Matches a case's reference, the radiologist's report and the model's answer with each other."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from string import ascii_uppercase

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from prostate_demo.analysis import Analysis
from prostate_demo.detection.lesions import LEVELS
from prostate_demo.evaluation.metrics.froc import (
    HIT_DISTANCE_MM,
    extract_lesion_points,
    find_hit_lesions,
)
from prostate_demo.imaging.case import Reference, ReportedFinding
from prostate_demo.imaging.geometry import Floats, convert_lps_to_corner_mm
from prostate_demo.teaching.lesson import ReferencePoint
from prostate_demo.teaching.responses import Mark, ModelResult

OVERLAP_MARGIN_MM = 2.0  # between a reference cancer and the reported region that stands for it


@dataclass(frozen=True, slots=True, eq=False)
class Finding:
    """A reference cancer, or a region that the radiologist reported and that is not one."""

    name: str  # "Cancer 1" or "Finding A"
    point_lps: Floats  # (3,)
    location: str  # such as "left posterior, mid-gland"
    is_cancer: bool
    is_reported: bool | None  # by the radiologist; None where there is no report
    isup: int | None
    pirads: int | None
    model_marks: tuple[Mark, ...]  # the model's marks that lie on it
    best_score: float | None  # of any candidate on it, reported or not


@dataclass(frozen=True, slots=True, eq=False)
class AnswerKey:
    result: ModelResult
    findings: tuple[Finding, ...]  # cancers first
    cancers: Sequence[Floats]  # each cancer's voxel centers in LPS
    score_threshold: float | None  # None if the model did not look for lesions
    best_unreported_score: float | None  # of the candidates that fail the thresholds


def build_answer_key(
    case_id: str,
    analysis: Analysis,
    reference: Reference,
    graded_points: Sequence[ReferencePoint] = (),
    is_trained_on: bool = False,
    isup_list: str = "",
) -> AnswerKey:
    """Score the model at its default thresholds, and describe each finding.

    Args:
        case_id: The catalog id of the case.
        analysis: The model's answer.
        reference: The labels, which may lack `lesions` and `findings`.
        graded_points: A lesson's own reference points, for their ISUP grades.
        is_trained_on: Whether the model learned from this patient.
        isup_list: The case's biopsy grades, such as "0,2". If it has one cancer and one
            significant grade, they belong together even where no report locates the biopsy.
    """
    cancers = extract_lesion_points(reference.lesions) if reference.lesions else []
    candidates = [
        create_mark(lesion.point_lps, cancers).model_copy(
            update={"score": lesion.score, "probability": lesion.probability}
        )
        for lesion in analysis.lesions
    ]
    result = ModelResult(
        case_id=case_id,
        is_synthetic=analysis.case.synthetic,
        is_trained_on=is_trained_on,
        cancer_count=len(cancers) if reference.lesions else None,
        marks=tuple(
            mark
            for mark, lesion in zip(candidates, analysis.lesions, strict=True)
            if lesion.reported
        ),
        cancer_probability=analysis.cancer_probability,
        quality_flags=tuple(analysis.quality_flags),
    )

    def create_finding(name: str, point_lps: Floats, marks: Sequence[Mark]) -> Finding:
        return Finding(
            name,
            point_lps,
            _describe_location(analysis, point_lps),
            is_cancer=True,
            is_reported=None if reference.findings is None else False,
            isup=None,
            pirads=None,
            model_marks=tuple(mark for mark in marks if mark in result.marks),
            best_score=max((mark.score or 0 for mark in marks), default=None),
        )

    findings, reports = [], reference.findings or ()
    significant_grades = re.findall(r"\b[2-5]\b", isup_list)
    for number, points in enumerate(cancers, start=1):
        center = points[np.linalg.norm(points - points.mean(axis=0), axis=1).argmin()]
        hits = [mark for mark in candidates if number in mark.lesion_numbers]
        finding = create_finding(f"Cancer {number}", center, hits)
        for report in reports:
            if report.is_significant and _is_on_report(
                points, report, reference, OVERLAP_MARGIN_MM
            ):
                finding = replace(finding, is_reported=True, isup=report.isup, pirads=report.pirads)
        if finding.isup is None and len(cancers) == len(significant_grades) == 1:
            finding = replace(finding, isup=int(significant_grades[0]))
        for point in graded_points:
            if find_hit_lesions(point.point_lps, [points]):
                finding = replace(finding, isup=point.isup)
        findings.append(finding)
    benign_reports = [report for report in reports if not report.is_significant]
    for letter, report in zip(ascii_uppercase, benign_reports, strict=False):
        false_alarms = [
            mark
            for mark in candidates
            if not mark.lesion_numbers
            and _is_on_report(np.array([mark.point_lps]), report, reference, HIT_DISTANCE_MM)
        ]
        finding = create_finding(f"Finding {letter}", np.array(report.point_lps), false_alarms)
        findings.append(
            replace(
                finding, is_cancer=False, is_reported=True, isup=report.isup, pirads=report.pirads
            )
        )
    threshold = analysis.thresholds.score if analysis.detection else None
    unreported_scores = [lesion.score for lesion in analysis.lesions if not lesion.reported]
    return AnswerKey(
        result, tuple(findings), cancers, threshold, max(unreported_scores, default=None)
    )


def create_mark(point_lps: ArrayLike, cancers: Sequence[Floats]) -> Mark:
    """Return a mark that records which of `cancers` it hits, by the rule that scores the model."""
    x, y, z = np.asarray(point_lps, dtype=float).tolist()
    numbers = tuple(index + 1 for index in find_hit_lesions(point_lps, cancers))
    return Mark(point_lps=(x, y, z), lesion_numbers=numbers)


def _is_on_report(
    points_lps: Floats, report: ReportedFinding, reference: Reference, margin_mm: float
) -> bool:
    """Whether any of `points_lps`, (n, 3), is within `margin_mm` of the reported region."""
    if labels := reference.finding_labels:
        region_lps = labels.grid.to_lps(np.argwhere(labels.data == report.label))
    else:
        region_lps, margin_mm = np.array([report.point_lps]), margin_mm + report.radius_mm
    distances_mm, _ = KDTree(region_lps).query(points_lps)
    return bool(np.min(distances_mm) <= margin_mm)


def _describe_location(analysis: Analysis, point_lps: Floats) -> str:
    """By position in the gland's bounding box, which does not depend on the predicted zones."""
    gland = analysis.segmentation.gland
    box = gland.box
    height, depth, width = (
        convert_lps_to_corner_mm(gland.grid, point_lps) - box.low_mm
    ) / box.size_mm
    level = LEVELS[int(np.clip(3 * height, 0, 2))].replace("mid", "mid-gland")
    side = "left" if width > 0.5 else "right"
    return f"{side} {'posterior' if depth > 0.5 else 'anterior'}, {level}"
