"""Downloads PROSTATEx patients into case directories that `train` and `evaluate` can read."""

import tempfile
import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from prostate_demo.datasets import github, idc
from prostate_demo.datasets import metadata as tables
from prostate_demo.datasets.layouts import VALIDATION, find_label_files
from prostate_demo.datasets.prostatex_labels import LabelSource
from prostate_demo.errors import CaseError, DataError
from prostate_demo.io.atomic import write_atomically
from prostate_demo.io.loading import OMIT_SERIES, load_case
from prostate_demo.io.nifti import encode_nifti
from prostate_demo.io.tables import encode_csv, read_table

_LOCK = threading.Lock()  # two calls would share staging directories and tables

type ProgressCallback = Callable[[str, int, int], object]


@dataclass(frozen=True, slots=True)
class FetchResult:
    patients: tuple[str, ...]  # whose scans are now in the directory
    label_error: str | None = None  # a message for the user, if any patient's masks are missing


def fetch_patients(
    patients: Sequence[str] | None,
    output_directory: Path,
    on_progress: ProgressCallback | None = None,
) -> FetchResult:
    """Download each patient's T2, ADC, high-b and expert masks, and update the two tables.

    Complete patients are skipped, so a repeated call resumes. Existing labels, and existing values
    in cases.csv and grades.csv, are kept.

    Args:
        patients: Names such as "ProstateX-0002", or None for all 346.
        output_directory: Receives one directory for each patient, cases.csv and grades.csv.
        on_progress: Called before each download with the patient's name, the number of patients
            completed and the total.

    Raises:
        DataError: If a patient is unknown, or a scan cannot be downloaded or written. A failure
            of the masks alone is returned as `FetchResult.label_error`.
    """
    index = idc.read_index(patients)
    try:
        with _LOCK:
            errors = _fetch_incomplete_patients(index, output_directory, on_progress)
    except OSError as error:
        raise DataError(
            f"The download can't be written to {output_directory} ({error.strerror}): free some "
            "space or choose another directory, and run it again."
        ) from error
    if not errors:
        return FetchResult(tuple(index))
    return FetchResult(
        tuple(index),
        f"The scans are downloaded, but not all of the experts' masks ({errors[0]}). "
        "Check the network and fetch again.",
    )


def _fetch_incomplete_patients(
    index: dict[str, list[idc.IndexedSeries]],
    output_directory: Path,
    on_progress: ProgressCallback | None,
) -> list[str]:
    """Return the errors that concern only the labels."""
    rows = tables.read_cases_table(output_directory)
    pending = [
        patient
        for patient, series in index.items()
        if _is_incomplete(output_directory / patient, series, rows.get(patient, {}))
    ]
    if not pending:
        return []
    bucket, label_source, errors = idc.Bucket(), None, []
    with github.create_client() as client, tempfile.TemporaryDirectory() as temporary_directory:
        try:
            label_source = LabelSource(client, Path(temporary_directory))
        except DataError as error:
            errors.append(str(error))
        for completed_count, patient in enumerate(pending, start=len(index) - len(pending)):
            if on_progress:
                on_progress(patient, completed_count, len(index))
            t2_number = label_source.t2_numbers.get(patient) if label_source else None
            series = idc.select_series(index[patient], t2_number)
            case_directory = output_directory / patient
            bucket.download_series([row.prefix for row in series.values()], case_directory)
            try:
                if label_source:
                    _write_labels(label_source, series["t2"], case_directory)
            except (DataError, CaseError) as error:
                errors.append(f"{patient}: {error}")
    return errors


def _is_incomplete(directory: Path, series: list[idc.IndexedSeries], row: tables.Row) -> bool:
    """A directory without any of the patient's series is the user's own, and is left alone."""
    if not directory.is_dir():
        return True
    return not row.get("t2_series") and any((directory / entry.prefix).is_dir() for entry in series)


def _write_labels(source: LabelSource, t2_series: idc.IndexedSeries, directory: Path) -> None:
    """The row of cases.csv is written last, and marks the patient as complete."""
    patient, t2_number = directory.name, str(t2_series.number)
    clinical_row = source.get_clinical_row(patient, t2_series.study_date)
    case = load_case(directory, t2=t2_number, adc=OMIT_SERIES, hbv=OMIT_SERIES)
    labels = source.build_labels(patient, clinical_row["picai_id"], case.t2.grid)
    for name in labels.volumes.keys() - find_label_files(directory).keys():
        content = encode_nifti(labels.volumes[name].astype(np.uint8), case.layout)
        write_atomically(directory / f"{name}.nii.gz", content)
    grade_rows = [
        {
            "case": patient,
            "label": str(label),
            "significant": str(grade.is_significant),
            "isup": "" if grade.isup is None else str(grade.isup),
        }
        for label, grade in sorted(labels.grades.items())
    ]
    if grade_rows:
        _merge_rows(directory.with_name(tables.GRADES_TABLE), ("case", "label"), grade_rows)
    case_row = {
        "case": patient,
        "split": "validation" if patient in VALIDATION else "train",
        "t2_series": t2_number,
        "gland_labels": "expert" if "gland" in labels.volumes else "",
    }
    _merge_rows(directory.with_name(tables.CASES_TABLE), ("case",), [case_row | clinical_row])


def _merge_rows(path: Path, key_columns: tuple[str, ...], new_rows: Iterable[tables.Row]) -> None:
    """Add rows to a CSV file. Its nonempty cells take precedence over `new_rows`."""
    existing_rows = read_table(path, *key_columns) if path.is_file() else []
    merged: dict[tuple[str, ...], tables.Row] = {}
    for row in (*existing_rows, *new_rows):
        target = merged.setdefault(tuple(row[column] for column in key_columns), {})
        target |= {column: value for column, value in row.items() if not target.get(column)}
    columns = list(dict.fromkeys(column for row in merged.values() for column in row))
    cells = ([row.get(column, "") for column in columns] for row in merged.values())
    write_atomically(path, encode_csv(columns, cells))
