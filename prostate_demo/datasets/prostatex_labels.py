"""Builds PROSTATEx patients' labels from Cuocolo et al.'s masks and PI-CAI's clinical data."""

import logging
import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

import httpx2
import numpy as np
from numpy.typing import NDArray

from prostate_demo.datasets import metadata as tables
from prostate_demo.datasets.github import Repository
from prostate_demo.datasets.labels import resample_label
from prostate_demo.datasets.layouts import VALIDATION_STUDIES
from prostate_demo.errors import CaseError
from prostate_demo.imaging.geometry import Grid, Mask
from prostate_demo.imaging.volume import LabelMap, Zone
from prostate_demo.io.image_files import read_labels
from prostate_demo.io.tables import read_table

MASKS = Repository("rcuocolo/PROSTATEx_masks", "21b9dfde9da4f7b719c206fe1ca00ae31d6f5cf3")
PICAI_LABELS = Repository("DIAGNijmegen/picai_labels", "ce4a4723d7c46d882a6cbaacb40ed6c4be86282f")
_PICAI_LESION_DIRECTORY = "csPCa_lesion_delineations/human_expert/resampled"
_FINDING_DIRECTORY = "Files/lesions/Masks/T2"
_ANATOMY_DIRECTORIES = [f"Files/prostate/mask_{name}" for name in ("prostate", "pz", "tz")]
_MARKSHEET_COLUMNS = ("center", "patient_age", "psa", "lesion_pirads", "lesion_isup")
_FINDING_NUMBER = re.compile(r"finding(\d+)", re.IGNORECASE)

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class PatientLabels:
    volumes: dict[str, NDArray[Any]]  # on the T2's grid, keyed by the names in `layouts.LABELS`
    grades: dict[int, tables.Grade]  # by value in the "findings" volume


class LabelSource:
    """The two repositories' tables. Masks are downloaded on demand.

    The constructor and `build_labels` raise `DataError` if a download fails.
    """

    def __init__(self, client: httpx2.Client, temporary_directory: Path) -> None:
        self._client, self._directory = client, temporary_directory
        self._mask_paths = [
            PurePosixPath(path) for path in MASKS.list_files(client) if path.endswith(".nii.gz")
        ]
        # A single-column table, with one "ProstateX-0000_t2_tse_tra_4" for each patient.
        image_list = self._download(MASKS, "Files/prostate/image_list.csv").read_text("utf-8-sig")
        self.t2_numbers = {
            patient: int(number)
            for patient, number in re.findall(r"(ProstateX-\d{4})_\S*_(\d+)", image_list)
        }
        self._classes = read_table(
            self._download(MASKS, "Files/lesions/PROSTATEx_Classes.csv"),
            *("id", "clinically_significant", "gleason_grade_group"),
        )
        self._marksheet = tables.read_marksheet(
            self._download(PICAI_LABELS, f"clinical_information/{tables.MARKSHEET}")
        )
        self._picai_studies = tables.read_prostatex_mapping(
            self._download(PICAI_LABELS, f"additional_resources/{tables.PROSTATEX_MAPPING}")
        )

    def get_clinical_row(self, patient: str, study_date: str) -> tables.Row:
        """Return the columns of cases.csv that PI-CAI gives for a study dated YYYY-MM-DD."""
        year, _, month_and_day = study_date.partition("-")
        study = self._picai_studies.get(f"{patient}_{month_and_day}-{year}", "")
        row = self._marksheet.get(study, {})
        return {"picai_id": study} | {name: row.get(name, "") for name in _MARKSHEET_COLUMNS}

    def build_labels(self, patient: str, picai_id: str, grid: Grid) -> PatientLabels:
        """Download a patient's masks, and combine them on the `grid` of the outlined T2.

        A label is omitted, with a logged warning, if one of its masks is absent or misses `grid`.

        Raises:
            CaseError: If a downloaded mask is unreadable.
        """
        volumes: dict[str, NDArray[Any]] = {}
        anatomy_paths = [self._find_masks(name, patient) for name in _ANATOMY_DIRECTORIES]
        # ProstateX-0025 has two studies with the same series numbers, but not the same shape.
        if (
            anatomy_paths[0]
            and self._read_mask(MASKS, anatomy_paths[0][0]).grid.shape != grid.shape
        ):
            logger.warning("%s gets no labels: its masks belong to another T2.", patient)
            return PatientLabels({}, {})
        gland, peripheral, transition = (
            self._load_mask(MASKS, paths[0], grid) if paths else None for paths in anatomy_paths
        )
        if gland is not None:
            volumes["gland"] = gland
        if peripheral is not None and transition is not None:
            volumes["zones"] = np.where(peripheral, Zone.PERIPHERAL, transition * Zone.TRANSITION)

        grades = self._get_grades(patient)
        masks = {
            int(match[1]): self._load_mask(MASKS, path, grid)
            for path in self._find_masks(_FINDING_DIRECTORY, patient)
            if (match := _FINDING_NUMBER.search(path.name))
        }
        findings, lesions = np.zeros(grid.shape, np.uint8), np.zeros(grid.shape, bool)
        label_grades = {}
        # Significant findings are drawn last, so they win where two overlap.
        for number, grade in sorted(grades.items(), key=lambda item: item[1].is_significant):
            if (mask := masks.get(number)) is not None:
                label = number or max(grades) + 1  # ProstateX-0005 has a finding numbered 0
                findings[mask], label_grades[label] = label, grade
                lesions |= mask & grade.is_significant
        if label_grades:
            volumes["findings"] = findings

        has_every_cancer = all(
            masks.get(number) is not None for number in grades if grades[number].is_significant
        )
        has_no_cancer = self._marksheet.get(picai_id, {}).get("case_cspca") == "NO"
        if patient in VALIDATION_STUDIES:
            # PI-CAI's later review found a cancer in ProstateX-0012 that PROSTATEx calls benign.
            path = PurePosixPath(_PICAI_LESION_DIRECTORY, f"{VALIDATION_STUDIES[patient]}.nii.gz")
            if (mask := self._load_mask(PICAI_LABELS, path, grid)) is not None:
                volumes["lesions"] = mask
        elif not has_every_cancer or masks.keys() - grades.keys():
            logger.warning("%s gets no lesion label: its masks and grades disagree.", patient)
        elif grades or (volumes and has_no_cancer):
            volumes["lesions"] = lesions
        return PatientLabels(volumes, label_grades)

    def _download(self, repository: Repository, path: str) -> Path:
        return repository.download_file(self._client, path, self._directory)

    def _find_masks(self, directory: str, patient: str) -> list[PurePosixPath]:
        """Match by patient number, since names vary: "ProstateX-080", "VOLUME-0202_pz"."""
        pattern = re.compile(rf"\D*0*{int(patient.rpartition('-')[2])}(?!\d)")
        return [
            path
            for path in self._mask_paths
            if str(path.parent) == directory and pattern.match(path.name)
        ]

    def _get_grades(self, patient: str) -> dict[int, tables.Grade]:
        grades = {}
        for row in self._classes:
            if row["id"].startswith(patient) and (match := _FINDING_NUMBER.search(row["id"])):
                isup = row["gleason_grade_group"]  # or "No biopsy information"
                grades[int(match[1])] = tables.Grade(
                    tables.parse_boolean(row["clinically_significant"], row["id"]),
                    int(isup) if isup.isdigit() else None,
                )
        return grades

    def _read_mask(self, repository: Repository, path: PurePosixPath) -> LabelMap:
        return read_labels(self._download(repository, str(path)))

    def _load_mask(self, repository: Repository, path: PurePosixPath, grid: Grid) -> Mask | None:
        labels = self._read_mask(repository, path)
        try:
            return resample_label(labels, grid, path.name).mask
        except CaseError as error:
            logger.warning("Skipped a mask. %s", error)
            return None
