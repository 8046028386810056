"""Joins a radiologist's findings to their biopsy results and PI-RADS scores."""

import math
import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from prostate_demo.datasets.metadata import SIGNIFICANT_ISUP, Grade, parse_number
from prostate_demo.imaging.case import ReportedFinding
from prostate_demo.imaging.volume import LabelMap

MIN_BIOPSIED_PIRADS = 3
MAX_BENIGN_OVERLAP = 0.1  # a benign finding may touch a neighboring cancer

type _Scores = tuple[int | None, int | None]  # PI-RADS and ISUP


def locate_findings(
    labels: LabelMap, grades: Mapping[int, Grade], lesions: LabelMap | None
) -> list[ReportedFinding]:
    """Return one finding for each nonzero value in `labels`.

    Args:
        labels: The `findings` label.
        grades: Each label value's row of grades.csv, where it has one.
        lesions: The reference cancers on the same grid. They take precedence over `grades`: an
            ISUP grade that contradicts them is dropped.
    """
    indices = np.argwhere(labels.data)
    values = labels.data[tuple(indices.T)]
    findings = []
    for label in np.unique(values).tolist():
        voxels, grade = indices[values == label], grades.get(label, Grade(is_significant=False))
        is_significant = grade.is_significant
        if lesions:
            overlap = lesions.data[tuple(voxels.T)].astype(bool).mean()
            is_significant = bool(overlap > (0 if grade.is_significant else MAX_BENIGN_OVERLAP))
        is_consistent = ((grade.isup or 0) >= SIGNIFICANT_ISUP) == is_significant
        volume_mm3 = len(voxels) * labels.grid.voxel_ml * 1000
        findings.append(
            ReportedFinding(
                label,
                tuple(labels.grid.to_lps(voxels.mean(axis=0)).tolist()),
                is_significant,
                grade.isup if is_consistent else None,
                radius_mm=math.cbrt(3 * volume_mm3 / (4 * math.pi)),
            )
        )
    return findings


def assign_scores(
    findings: list[ReportedFinding], pirads_list: str, isup_list: str
) -> tuple[ReportedFinding, ...]:
    """Add the PI-RADS score, and a missing ISUP grade, to each finding where only one fits.

    PI-CAI's marksheet lists a study's findings in no known order, so the position in a list
    identifies nothing: a finding is matched by its biopsy result.

    Args:
        findings: All findings of one study.
        pirads_list: The `lesion_PIRADS` cell, such as "5,2". "N/A" is an unreported lesion.
        isup_list: The `lesion_ISUP` cell. It may omit findings below PI-RADS 3.
    """
    entries = _pair_scores(_parse_scores(pirads_list), _parse_scores(isup_list))
    if len(findings) > len(entries):
        return tuple(findings)
    candidates = [_list_candidates(finding, findings, entries) for finding in findings]
    results = []
    for finding, matches in zip(findings, candidates, strict=True):
        # With more claimants than entries, one of them is unlisted, and it could be any.
        is_contested = candidates.count(matches) > len(matches)
        pirads, isup = (
            None if is_contested else _get_unique({entry[index] for entry in matches})
            for index in (0, 1)
        )
        results.append(
            replace(finding, pirads=pirads, isup=isup if finding.isup is None else finding.isup)
        )
    return tuple(results)


def _list_candidates(
    finding: ReportedFinding, findings: list[ReportedFinding], entries: list[_Scores]
) -> list[_Scores]:
    matches = [entry for entry in entries if _is_compatible(finding, entry[1])]
    # An entry that another finding's grade identifies is not also this one's.
    for other in findings:
        claimed = [entry for entry in matches if entry[1] == other.isup]
        if finding.isup is None and other.isup is not None and len(set(claimed)) == 1:
            matches.remove(claimed[0])
    return matches


def _parse_scores(text: str) -> list[int | None]:
    cells = re.split(r"[,;]", text) if text else []
    return [
        int(score) if score is not None and score in range(6) else None
        for score in map(parse_number, cells)
    ]


def _pair_scores(pirads_scores: list[int | None], isup_grades: list[int | None]) -> list[_Scores]:
    """Return (PI-RADS, ISUP) for each listed finding; empty if the two lists cannot be aligned."""
    if len(isup_grades) == len(pirads_scores):
        return list(zip(pirads_scores, isup_grades, strict=True))
    is_biopsied = [
        bool(isup_grades) and (score is None or score >= MIN_BIOPSIED_PIRADS)
        for score in pirads_scores
    ]
    if sum(is_biopsied) != len(isup_grades):
        return []
    grades = iter(isup_grades)
    return [
        (score, next(grades) if biopsied else None)
        for score, biopsied in zip(pirads_scores, is_biopsied, strict=True)
    ]


def _is_compatible(finding: ReportedFinding, isup: int | None) -> bool:
    if finding.isup is not None:
        return isup == finding.isup
    return ((isup or 0) >= SIGNIFICANT_ISUP) == finding.is_significant


def _get_unique(values: set[int | None]) -> int | None:
    return values.pop() if len(values) == 1 else None
