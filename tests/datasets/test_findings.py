import pytest

from prostate_demo.datasets.findings import assign_scores
from prostate_demo.datasets.labels import rasterize_spheres
from prostate_demo.errors import CaseError
from prostate_demo.imaging.case import ReportedFinding
from prostate_demo.imaging.geometry import Grid


@pytest.mark.parametrize(
    ("grades", "pirads_list", "isup_list", "expected_pirads"),
    [
        ((2, 3), "4,5", "3,2", [5, 4]),  # matched by grade, not by position
        ((2, None, 1), "5,2,3", "2,1", [5, 2, 3]),  # PI-RADS 2 has no entry in isup_list
        ((None, None), "2,2", "", [2, 2]),
        ((None, None), "3,2", "0", [None, None]),
        ((None, None), "4", "0", [None, None]),  # more findings than scores
        ((None, None), "4,N/A", "0,2", [None, None]),  # two findings claim one entry
        ((2,), "", "", [None]),
    ],
)
def test_assigns_pirads_only_where_unambiguous(grades, pirads_list, isup_list, expected_pirads):
    findings = [ReportedFinding(1, (0, 0, 0), (isup or 0) >= 2, isup) for isup in grades]
    scored = assign_scores(findings, pirads_list, isup_list)
    assert [finding.pirads for finding in scored] == expected_pirads


def test_rejects_point_finding_outside_scan():
    with pytest.raises(CaseError, match=r"\(0\.0, 0\.0, 90\.0\) mm lies outside"):
        rasterize_spheres([((0, 0, 90), 0)], Grid.create_axial((8, 8, 8), (3, 3, 3)))
