"""What the pages say about a case's patient, findings and teaching point."""

from prostate_demo.teaching.answer_key import Finding
from prostate_demo.teaching.cases import SYNTHETIC_CASES
from prostate_demo.teaching.teaching_points import (
    describe_grade,
    describe_radiologist,
    generate_teaching_point,
)
from prostate_demo.ui.lessons.step_cases import get_answer_key
from prostate_demo.ui.state.catalog import AnalyzedCase

GRADE_GLOSSARY = (
    "PI-RADS is the radiologist's suspicion, from 1 to 5. ISUP is the biopsy's grade, from 1 to 5; "
    '"cancer" here means ISUP 2 or more.'
)


def get_teaching_point(case: AnalyzedCase) -> str:
    """Return what the model did at its default thresholds; empty for a case without a reference."""
    key = get_answer_key(case)
    if key.result.cancer_count is None:
        return ""
    return f"{describe_simulation(case)} {generate_teaching_point(key)}".strip()


def format_findings(case: AnalyzedCase) -> str:
    """Return Markdown on each finding and its grade; empty without a radiologist's report."""
    findings = get_answer_key(case).findings
    if case.reference.findings is None or not findings:
        return ""
    lines = [f"- **{format_finding_label(item)}.** {describe_finding(item)}" for item in findings]
    return "\n".join([*lines, "", GRADE_GLOSSARY])


def format_finding_label(finding: Finding) -> str:
    return ": ".join(filter(None, (finding.name, describe_grade(finding))))


def describe_finding(finding: Finding) -> str:
    return f"{finding.location.capitalize()}. {describe_radiologist(finding)}".strip()


def describe_simulation(case: AnalyzedCase) -> str:
    """Return what a synthetic teaching case contains; empty for any other case."""
    return SYNTHETIC_CASES[case.entry.id].description if case.entry.source == "synthetic" else ""


def list_patient_facts(case: AnalyzedCase) -> list[str]:
    """Return the case's origin, and the age and PSA where they are known."""
    entry = case.entry
    age, psa = entry.age_years, entry.psa_ng_ml
    if entry.source == "synthetic":
        origin, (_, age, psa, _) = "Synthetic patient", SYNTHETIC_CASES[entry.id]
    else:
        origin = "Real scan, simulated change" if case.analysis.case.synthetic else "Real scan"
    facts = [origin, age and f"Age {age:g}", psa is not None and f"PSA {psa:g} ng/ml"]
    return [fact for fact in facts if isinstance(fact, str)]
