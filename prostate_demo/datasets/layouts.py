"""Finds labeled cases in case directories and in public data sets' published layouts."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from prostate_demo.datasets import metadata as tables
from prostate_demo.datasets.findings import assign_scores, locate_findings
from prostate_demo.datasets.labels import rasterize_spheres, resample_label
from prostate_demo.errors import DataError
from prostate_demo.imaging.case import Case, Reference, ReportedFinding
from prostate_demo.imaging.geometry import Grid
from prostate_demo.imaging.volume import LabelMap
from prostate_demo.io import names
from prostate_demo.io.image_files import is_image_file, read_labels
from prostate_demo.io.loading import get_case_name, load_case
from prostate_demo.io.tables import read_table

LABELS = ("gland", "zones", "lesions", "findings")
# The validation patients of PROSTATEx, which include the teaching cases, and their PI-CAI studies.
VALIDATION_STUDIES = {
    "ProstateX-0000": "11373_1001396",
    "ProstateX-0002": "11149_1001172",
    "ProstateX-0008": "10327_1000333",
    "ProstateX-0010": "11020_1001040",
    "ProstateX-0012": "11338_1001361",
    "ProstateX-0014": "10350_1000356",
    "ProstateX-0024": "10237_1000241",
    "ProstateX-0026": "10730_1000746",
    "ProstateX-0046": "11444_1001468",
}
# Held out in every layout, unless a cases.csv gives them a split.
VALIDATION = frozenset(
    {f"Case{number:02}" for number in range(0, 50, 5)}
    | {"prostate_37", "prostate_41", *VALIDATION_STUDIES}
)
_IS_HELD_OUT = {"train": False, "training": False, "validation": True, "val": True, "test": True}
_PICAI_STUDY = re.compile(r"\d{5}_\d{7}")
_PROSTATEX_PATIENT = re.compile(r"ProstateX-\d{4}")
_PICAI_LABELS = {"csPCa_lesion": "lesions", "whole_gland": "gland", "zonal_pz_tz": "zones"}
_PROMISE12_TEST_DIRECTORY = re.compile(
    r"(livechallenge|(?<![a-z])test(ing)?)[ _-]?(data|set|$|test)"
)


@dataclass(frozen=True, slots=True)
class LabeledCase:
    """A case on disk with its reference labels. Nothing is read until `load`."""

    name: str
    collection: str  # the name of its data set
    path: Path
    labels: Mapping[str, Path] = field(default_factory=dict)  # keyed by the names in LABELS
    sequences: Mapping[str, Path | str] = field(default_factory=dict)  # keywords of `load_case`
    metadata: Mapping[str, str] = field(default_factory=dict)  # its row of cases.csv or marksheet
    grades: Mapping[int, tables.Grade] = field(default_factory=dict)  # its rows of grades.csv
    point_findings: tuple[ReportedFinding, ...] | None = None  # if it has points instead of masks

    @property
    def held_out(self) -> bool:
        """Whether training must exclude it. Raises `DataError` for an unknown `split`."""
        split = self.metadata.get("split", "").lower()
        if split and split not in _IS_HELD_OUT:
            raise DataError(
                f'{self.name} has the split "{split}": write train, validation or test.'
            )
        return _IS_HELD_OUT[split] if split else not VALIDATION.isdisjoint(self.patient_ids)

    @property
    def patient_ids(self) -> set[str]:
        """The patient's identifier in each data set. Two studies of one patient share one."""
        columns = ("patient", "picai_id", "prostatex_id")
        identifiers = {self.name, *(self.metadata.get(column, "") for column in columns)} - {""}
        identifiers = set(map(_strip_study_id, identifiers))
        for patient, study in VALIDATION_STUDIES.items():
            if identifiers & (aliases := {patient, _strip_study_id(study)}):
                identifiers |= aliases
        return identifiers

    @property
    def gland_is_model_labelled(self) -> bool:
        """From the `gland_labels` column; without it, true for PI-CAI's studies.

        Raises:
            DataError: If `gland_labels` is neither "expert" nor "model".
        """
        source = self.metadata.get("gland_labels", "").lower()
        if source not in {"", "expert", "model"}:
            raise DataError(f'{self.name} has gland_labels "{source}": write expert or model.')
        return source == "model" if source else bool(_PICAI_STUDY.fullmatch(self.name))

    @property
    def findings_lps(self) -> tuple[tuple[float, ...], ...] | None:
        """The significant findings, if the case has points instead of a lesion mask."""
        if self.point_findings is None:
            return None
        return tuple(finding.point_lps for finding in self.point_findings if finding.is_significant)

    @property
    def age_years(self) -> float | None:
        return tables.parse_number(self.metadata.get("patient_age", "")) or None

    @property
    def psa_ng_ml(self) -> float | None:
        return tables.parse_number(self.metadata.get("psa", "")) or None

    def load(self) -> tuple[Case, Reference]:
        """Read the scan and its labels. Raises `CaseError` if either is invalid."""
        case = load_case(self.path, **self.sequences)
        return replace(case, name=self.name), self.load_reference(case.t2.grid)

    def load_reference(self, grid: Grid) -> Reference:
        """Read the labels onto `grid`. Raises `CaseError` if one is unreadable or misses it."""
        labels = {
            name: resample_label(read_labels(path), grid, f"{path.name} of {self.name}")
            for name, path in self.labels.items()
        }
        zones, finding_labels = labels.get("zones"), labels.get("findings")
        gland, lesions = (
            label and LabelMap.from_array(label.mask, grid)
            for label in (labels.get("gland", zones), labels.get("lesions"))
        )
        if lesions is None and self.point_findings is not None:
            cancers = [finding for finding in self.point_findings if finding.is_significant]
            lesions = rasterize_spheres([(c.point_lps, c.radius_mm) for c in cancers], grid)
        findings = self.point_findings
        if finding_labels:
            findings = tuple(locate_findings(finding_labels, self.grades, lesions))
        if findings is not None:
            scores = (self.metadata.get(name, "") for name in ("lesion_pirads", "lesion_isup"))
            findings = assign_scores(list(findings), *scores)
        return Reference(gland, zones, lesions, findings, finding_labels)


def find_cases(root: Path) -> list[LabeledCase]:
    """Return every case under `root`, in any mixture of the layouts in docs/datasets.md.

    Raises:
        DataError: If `root` is not a directory, or a table under it is invalid.
    """
    if not root.is_dir():
        raise DataError(f"There is no directory at {root}: check the path.")
    files = []
    for directory, subdirectories, filenames in root.absolute().walk(follow_symlinks=True):
        subdirectories[:] = [name for name in subdirectories if not name.startswith(".")]
        files += [directory / name for name in filenames if not name.startswith(".")]
    files.sort()
    images = [path for path in files if is_image_file(path)]
    layouts = (
        _find_directory_cases(images),
        _find_promise12_cases(images),
        _find_decathlon_cases(images),
        _find_picai_cases(images),
        _find_prostatex_cases(root, files),
    )
    cases = [case for layout in layouts for case in _qualify_duplicate_names(list(layout))]
    # A study that is present in two layouts counts once, in the first.
    unique_cases: dict[str, LabeledCase] = {}
    picai_studies = set()
    for case in _link_picai_tables(cases, files):
        study = case.metadata.get("picai_id", "")
        if not _PICAI_STUDY.fullmatch(study) or study not in picai_studies:
            unique_cases.setdefault(case.name, case)
            picai_studies.add(study)
    return sorted(unique_cases.values(), key=lambda case: case.name)


def list_directory_cases(directory: Path) -> list[LabeledCase]:
    """Return each directory, zip or image in `directory`, or `directory` if it is one case.

    Unlike `find_cases`, this does not recurse, and includes cases without labels.

    Raises:
        DataError: If `directory` holds no case, or its cases.csv or grades.csv is invalid.
    """
    children = sorted(path for path in directory.iterdir() if not path.name.startswith("."))
    stems = [names.get_stem(path).lower() for path in children if is_image_file(path)]
    has_diffusion = any(names.classify_name(stem) in {"adc", "hbv", "dwi"} for stem in stems)
    has_dicom = any(path.suffix.lower() == ".dcm" for path in children)
    if has_diffusion or has_dicom or any(stem in {"t2", *LABELS} for stem in stems):
        return list(describe_cases(directory.resolve().parent, [directory]))
    paths = [
        path
        for path in children
        if path.is_dir() or is_image_file(path) or path.suffix.lower() == ".zip"
    ]
    if not paths:
        raise DataError(
            f"{directory} holds no case: give a directory with a directory or zip for each."
        )
    return list(describe_cases(directory, paths))


def find_label_files(directory: Path) -> dict[str, Path]:
    """Return the image files in `directory` that have one of the names in `LABELS`."""
    files = {
        names.get_stem(path).lower(): path for path in directory.iterdir() if is_image_file(path)
    }
    return {name: files[name] for name in LABELS if name in files}


def describe_cases(parent: Path, paths: Iterable[Path]) -> Iterator[LabeledCase]:
    """Yield the cases at `paths`, with their rows of the cases.csv and grades.csv in `parent`."""
    rows, grades = tables.read_cases_table(parent), tables.read_grades_table(parent)
    for path in paths:
        name = get_case_name(path)
        row = tables.find_row(rows, name) or {}
        yield LabeledCase(
            name,
            parent.resolve().name,
            path,
            find_label_files(path) if path.is_dir() else {},
            {"t2": row["t2_series"]} if row.get("t2_series") else {},
            row,
            tables.find_row(grades, name) or {},
        )


def _strip_study_id(name: str) -> str:
    return name.partition("_")[0] if _PICAI_STUDY.fullmatch(name) else name


def _qualify_duplicate_names(cases: list[LabeledCase]) -> Iterator[LabeledCase]:
    """Prefix cases that share a name with their directories, unless the name is a public ID."""
    parents: defaultdict[str, list[Path]] = defaultdict(list)
    for case in cases:
        parents[case.name].append(case.path.parent)
    for case in cases:
        is_public_id = _PICAI_STUDY.fullmatch(case.name) or _PROSTATEX_PATIENT.fullmatch(case.name)
        if is_public_id or len(parents[case.name]) == 1:
            yield case
            continue
        common_parts = set.intersection(*(set(parent.parts) for parent in parents[case.name]))
        prefix = [part for part in case.path.parent.parts if part not in common_parts]
        # The bare name stays a patient ID, so that it matches when one directory is used alone.
        metadata = {**case.metadata, "patient": case.metadata.get("patient") or case.name}
        yield replace(case, name="-".join([*prefix, case.name]), metadata=metadata)


def _link_picai_tables(cases: list[LabeledCase], files: list[Path]) -> Iterator[LabeledCase]:
    """Add each case's IDs in both PROSTATEx and PI-CAI, and its row of the marksheet."""
    marksheet: dict[str, tables.Row] = {}
    prostatex_ids: dict[str, str] = {}
    for path in files:
        if path.name.lower() == tables.MARKSHEET:
            marksheet |= tables.read_marksheet(path)
        elif path.name.lower() == tables.PROSTATEX_MAPPING.lower():
            mapping = tables.read_prostatex_mapping(path)
            prostatex_ids |= {study: name.partition("_")[0] for name, study in mapping.items()}
    picai_ids = {patient: study for study, patient in prostatex_ids.items()} | VALIDATION_STUDIES
    patient_links = {_strip_study_id(study): name for study, name in prostatex_ids.items()}
    for case in cases:
        study = case.metadata.get("picai_id") or picai_ids.get(case.name, "")
        study = case.name if _PICAI_STUDY.fullmatch(case.name) else study
        links = {"picai_id": study, "prostatex_id": patient_links.get(_strip_study_id(study), "")}
        inherited = {
            column: value
            for column, value in (marksheet.get(study, {}) | links).items()
            if value and not case.metadata.get(column)
        }
        yield replace(case, metadata={**case.metadata, **inherited})


def _find_directory_cases(images: list[Path]) -> Iterator[LabeledCase]:
    """A directory is a case if it has a `t2` image, or a label and a row in cases.csv."""
    with_t2 = {path.parent for path in images if names.get_stem(path).lower() == "t2"}
    with_label = {path.parent for path in images if names.get_stem(path).lower() in LABELS}
    children: defaultdict[Path, list[Path]] = defaultdict(list)
    for directory in sorted(with_t2 | with_label):
        children[directory.parent].append(directory)
    for parent, directories in children.items():
        cases = describe_cases(parent, directories)
        yield from (case for case in cases if case.path in with_t2 or case.metadata)


def _find_promise12_cases(images: list[Path]) -> Iterator[LabeledCase]:
    """The training, test and live-challenge archives each number their cases from Case00."""
    for label in images:
        image = label.with_name(label.name.replace("_segmentation", ""))
        if image != label and image.is_file():
            name, metadata = names.get_stem(image), {}
            if match := _PROMISE12_TEST_DIRECTORY.search(image.parent.name.lower()):
                archive = "livechallenge" if match[1] == "livechallenge" else "test"
                name, metadata = f"{archive}-{name}", {"split": "test"}
            yield LabeledCase(name, "promise12", image, {"gland": label}, metadata=metadata)


def _find_decathlon_cases(images: list[Path]) -> Iterator[LabeledCase]:
    for image in (image for image in images if image.parent.name == "imagesTr"):
        if (label := image.parent.with_name("labelsTr") / image.name).is_file():
            yield LabeledCase(names.get_stem(image), "decathlon", image, {"zones": label})


def _find_picai_cases(images: list[Path]) -> Iterator[LabeledCase]:
    labels: defaultdict[str, dict[str, Path]] = defaultdict(dict)
    # Experts' labels sort last, so they replace a model's.
    for path in sorted(images, key=lambda path: ("human_expert" in path.parts, str(path))):
        for directory_name, label in _PICAI_LABELS.items():
            if directory_name in str(path.parent) and _PICAI_STUDY.fullmatch(names.get_stem(path)):
                labels[names.get_stem(path)][label] = path
    for t2 in images:
        study, _, sequence = names.get_stem(t2).rpartition("_")
        if sequence == "t2w" and _PICAI_STUDY.fullmatch(study):
            paths = {role: t2.with_name(t2.name.replace("t2w", role)) for role in ("adc", "hbv")}
            sequences = {role: path for role, path in paths.items() if path.is_file()}
            yield LabeledCase(study, "picai", t2, labels[study], sequences)


def _find_prostatex_cases(root: Path, files: list[Path]) -> Iterator[LabeledCase]:
    directories = [path for path in root.rglob("ProstateX-" + "[0-9]" * 4) if path.is_dir()]
    findings: dict[str, tuple[ReportedFinding, ...]] = {}
    for path in files if directories else ():
        if "findings" in path.name.lower() and path.suffix.lower() == ".csv":
            findings |= _read_prostatex_findings(path)
    for directory in sorted(directories):
        if directory.name in findings:
            yield LabeledCase(
                directory.name, "prostatex", directory, point_findings=findings[directory.name]
            )


def _read_prostatex_findings(path: Path) -> dict[str, tuple[ReportedFinding, ...]]:
    findings: defaultdict[str, tuple[ReportedFinding, ...]] = defaultdict(tuple)
    # The test set's table has no ClinSig column.
    for row in (row for row in read_table(path, "proxid", "pos") if "clinsig" in row):
        patient = row["proxid"]
        source = f"{path.name}, {patient}"
        try:
            x, y, z = map(float, row["pos"].split())
        except ValueError as error:
            raise DataError(
                f'{source}: pos is "{row["pos"]}". Write three numbers with spaces between them.'
            ) from error
        is_significant = tables.parse_boolean(row["clinsig"], f"{source}: ClinSig")
        label = len(findings[patient]) + 1
        findings[patient] += (ReportedFinding(label, (x, y, z), is_significant),)
    return findings
