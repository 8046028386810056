import pytest

from prostate_demo import analyze, load_case
from prostate_demo.errors import CaseError
from prostate_demo.simulation.perturbations import Perturbation
from prostate_demo.teaching.lesson import CaseStep, PlantedLesion, ReferencePoint
from prostate_demo.teaching.lesson_file import load_bundled_lessons
from prostate_demo.teaching.reader_study import Tally, tally_marks
from prostate_demo.ui.lessons.step_cases import open_step_case

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("name", ["automation-bias", "reader-study"])
def test_bundled_lesson_has_miss_false_alarm_and_corrupted_scan(name):
    """With the bundled weights. Only steps with one case count, since a download changes others."""
    steps = load_bundled_lessons()[name].case_steps.values()
    results = [open_step_case(step).key.result for step in steps if len(step.case) == 1]
    tally = sum((tally_marks(result.marks, result.cancer_count) for result in results), Tally())
    assert tally.missed_count > 0
    assert tally.false_alarm_count > 0
    for step in steps:
        step_case = open_step_case(step)  # raises if the pipeline refuses the step's scan
        if step.corruption:
            flags = set(step_case.key.result.quality_flags)
            assert flags > set(step_case.uncorrupted_key.result.quality_flags)


def test_corrupted_real_cases_of_bundled_lessons_are_flagged_and_not_refused(shared_data):
    steps = [s for lesson in load_bundled_lessons().values() for s in lesson.case_steps.values()]
    for name, corruption in {(s.case[0], s.corruption) for s in steps if s.corruption}:
        case = load_case(shared_data / "prostatex" / name)
        perturbation = Perturbation(corruption.kind, corruption.strength)
        assert analyze(perturbation.apply(case, analyze(case).segmentation.gland)).quality_flags


def test_reference_points_replace_labels_and_planted_lesion_adds_to_them():
    point = ReferencePoint(point_lps=(-10, -8, 3), radius_mm=4, isup=4)
    planted = PlantedLesion(point_lps=(12, 9, 0))
    step = CaseStep(case=("synthetic-4",), reference=(point,), planted_lesion=planted)
    findings = sorted(open_step_case(step).key.findings, key=lambda finding: finding.point_lps[0])
    assert [(finding.isup, finding.location) for finding in findings] == [
        (4, "right anterior, mid-gland"),
        (None, "left posterior, mid-gland"),
    ]
    assert findings[1].point_lps == pytest.approx(planted.point_lps, abs=2)


def test_point_outside_scan_is_refused():
    step = CaseStep(case=("synthetic-4",), reference=(ReferencePoint(point_lps=(0, 0, 400)),))
    with pytest.raises(CaseError, match=r"400.* outside the T2 of synthetic-4"):
        open_step_case(step)
