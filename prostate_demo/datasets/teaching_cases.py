"""The six PROSTATEx patients that `fetch` downloads by default, and published facts about them."""

from dataclasses import dataclass, replace
from pathlib import Path

from prostate_demo.datasets.layouts import VALIDATION_STUDIES, LabeledCase, describe_cases
from prostate_demo.imaging.case import ReportedFinding

CREDIT = (
    "Scans: PROSTATEx (Litjens et al., Radboudumc; doi 10.7937/K9TCIA.2017.MURS5CL), CC BY 3.0. "
    "Gland, zones and findings: Cuocolo et al. 2021 (doi 10.1016/j.ejrad.2021.109647), CC BY 4.0. "
    "Clinical facts and the teaching cases' cancers: PI-CAI (Saha et al.), CC BY-NC 4.0."
)


@dataclass(frozen=True, slots=True)
class _ClinicalRecord:
    """The marksheet's cells, and the findings as points for use until the masks are downloaded."""

    patient_age: str
    psa: str
    lesion_pirads: str
    lesion_isup: str
    findings: tuple[ReportedFinding, ...]


# A cancer has the centroid and volume of PI-CAI's mask. Other points are PROSTATEx's.
_RECORDS = {
    "ProstateX-0000": _ClinicalRecord("63", "13", "4", "3", (
        ReportedFinding(1, (28.0, 33.2, -38.4), True, radius_mm=4.2),
    )),
    "ProstateX-0002": _ClinicalRecord("61", "6.1", "5,2", "2,1", (
        ReportedFinding(1, (-21.9, 42.2, -28.0), True, radius_mm=5.5),
        ReportedFinding(2, (-2.1, 38.7, -34.6), False),
    )),
    "ProstateX-0008": _ClinicalRecord("59", "11", "2", "", (
        ReportedFinding(1, (25.2, 38.7, -26.9), False),
    )),
    "ProstateX-0010": _ClinicalRecord("59", "1.2", "2", "1", (
        ReportedFinding(1, (-31.8, 51.4, -56.0), False),
    )),
    "ProstateX-0012": _ClinicalRecord("71", "9.91", "4,N/A", "0,2", (
        ReportedFinding(1, (4.1, 49.8, -3.7), False),
        ReportedFinding(2, (-2.0, 22.5, 1.8), True, radius_mm=6.4),
    )),
    "ProstateX-0014": _ClinicalRecord("72", "10.2", "5", "2", (
        ReportedFinding(1, (-24.2, 31.3, 4.0), True, radius_mm=7.1),
    )),
}  # fmt: skip
TEACHING_PATIENTS = tuple(_RECORDS)


def list_fetched_teaching_cases(directory: Path) -> list[LabeledCase]:
    """Return the teaching cases whose scans are in `directory`.

    A case whose masks have not been downloaded has spheres for its cancers, no gland label, and
    `findings_lps` that is not None.
    """
    paths = [directory / name for name in TEACHING_PATIENTS if (directory / name).is_dir()]
    return [_add_record(case) for case in describe_cases(directory, paths)]


def list_unfetched_patients(directory: Path) -> list[str]:
    """Return the teaching patients whose scan or masks are missing from `directory`."""
    complete = {case.name for case in list_fetched_teaching_cases(directory) if case.labels}
    return [name for name in TEACHING_PATIENTS if name not in complete]


def _add_record(case: LabeledCase) -> LabeledCase:
    record = _RECORDS[case.name]
    metadata = {
        "picai_id": VALIDATION_STUDIES[case.name],
        "patient_age": record.patient_age,
        "psa": record.psa,
        "lesion_pirads": record.lesion_pirads,
        "lesion_isup": record.lesion_isup,
    } | {column: value for column, value in case.metadata.items() if value}
    point_findings = None if "lesions" in case.labels else record.findings
    return replace(case, metadata=metadata, point_findings=point_findings)
