"""`summary.csv`: one row for each case in an output directory, whichever batch wrote it."""

import csv
import hashlib
import itertools
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict

from prostate_demo.export.output_lock import lock_output_directory
from prostate_demo.export.report import Report, find_report
from prostate_demo.imaging.case import ROLE_NAMES
from prostate_demo.io.atomic import write_atomically
from prostate_demo.io.tables import Cell, encode_csv

_VERSION_1_COLUMNS = (
    "case,status,folder,gland_volume_ml,predicted_dice,reported_lesions,inputs,message"
).split(",")
COLUMNS = [
    *_VERSION_1_COLUMNS,
    *("quality_flags", "cancer_probability", "disagreement", "edited", "source_key"),
]
_NOT_CHECKED = "This result (format version 1) has no quality flags: analyze it into a new --out."

type _Record = Mapping[str, Cell]


class SummaryRow(BaseModel):
    """One case of a batch."""

    model_config = ConfigDict(frozen=True)

    case: str
    status: Literal["done", "refused"]
    directory_name: str | None = None  # the column "folder"
    gland_volume_ml: float | None = None
    predicted_dice: float | None = None
    reported_lesions: int | None = None
    inputs: str = ""
    message: str = ""  # the warnings, or the reason for the refusal
    quality_flags: tuple[str, ...] = ()
    cancer_probability: float | None = None
    disagreement: float | None = None  # at the highest-scoring candidate
    edited: bool = False
    source_key: str = ""  # from `compute_source_key`

    @classmethod
    def from_report(
        cls, report: Report, directory_name: str | None = None, source_key: str = ""
    ) -> Self:
        """Return the row of a finished case."""
        not_checked = _NOT_CHECKED if report.quality_flags is None else None
        return cls(
            case=report.case or directory_name or "",
            status="done",
            directory_name=directory_name,
            gland_volume_ml=report.gland_volume_ml,
            predicted_dice=report.predicted_dice,
            reported_lesions=report.reported_lesions,
            inputs="; ".join(
                f"{ROLE_NAMES[role]} is {name}" for role, name in report.inputs.items()
            ),
            message=" ".join(filter(None, (*report.warnings, report.dicom_seg_error, not_checked))),
            quality_flags=report.quality_flags or (),
            cancer_probability=report.cancer_probability,
            disagreement=report.disagreement,
            edited=report.edited,
            source_key=source_key,
        )


def compute_source_key(path: Path) -> str:
    """Identify an input path without disclosing it, since paths often name patients."""
    # The prefix keeps a spreadsheet from reading the digits as a number.
    return "k" + hashlib.sha256(os.fsencode(path.resolve())).hexdigest()[:12]


def encode_summary_csv(rows: Iterable[SummaryRow]) -> bytes:
    """Return rows in the format of summary.csv."""
    return _encode_records(map(_to_record, rows))


def find_summary(output_directory: Path) -> Path:
    """Return `summary.csv`, or `summary-2.csv` and so on if that file is not a batch's."""
    names = itertools.chain(["summary.csv"], (f"summary-{n}.csv" for n in itertools.count(2)))
    headers = [encode_csv(columns, []) for columns in (COLUMNS, _VERSION_1_COLUMNS)]
    return next(
        path
        for path in map(output_directory.joinpath, names)
        if not path.exists() or (path.is_file() and path.read_bytes().startswith(tuple(headers)))
    )


def update_summary(output_directory: Path, rows: Iterable[SummaryRow]) -> Path:
    """Merge `rows` into the summary, and return its path.

    A row replaces the earlier row of its result directory, and an earlier refusal of its input.
    """
    with lock_output_directory(output_directory):
        path = find_summary(output_directory)
        records = {_get_merge_key(record): record for record in _read_records(path)}
        for record in map(_to_record, rows):
            if record["folder"]:
                records.pop(("refused", record["source_key"]), None)
            records.pop(("refused", record["case"]), None)  # a refusal of format version 1
            records[_get_merge_key(record)] = record
        write_atomically(path, _encode_records(records.values()))
    return path


def list_results(output_directory: Path) -> list[SummaryRow]:
    """Return a row for each result directory, by name, and then the summary's refused cases."""
    finished = [
        SummaryRow.from_report(report, directory.name)
        for directory in sorted(output_directory.glob("*/"))
        if (report := find_report(directory))
    ]
    refused = [
        SummaryRow(case=str(record["case"]), status="refused", message=str(record["message"]))
        for record in _read_records(find_summary(output_directory))
        if record["status"] == "refused"
    ]
    return finished + refused


def _to_record(row: SummaryRow) -> _Record:
    return row.model_dump() | {
        "folder": row.directory_name,
        "quality_flags": " ".join(row.quality_flags),
    }


def _get_merge_key(record: _Record) -> tuple[str, Cell]:
    if record["folder"]:
        return "done", record["folder"]
    return "refused", record.get("source_key") or record["case"]


def _read_records(path: Path) -> list[_Record]:
    """Read a summary, less the apostrophe by which `encode_csv` disarms a formula."""
    if not path.exists():
        return []
    with path.open(newline="", encoding="utf-8", errors="replace") as file:
        return [
            {column: _unescape_formula(row.get(column) or "") for column in COLUMNS}
            for row in csv.DictReader(file)
        ]


def _unescape_formula(cell: str) -> str:
    is_escaped = cell.startswith("'") and cell[1:].lstrip().startswith(("=", "+", "-", "@"))
    return cell[1:] if is_escaped else cell


def _encode_records(records: Iterable[_Record]) -> bytes:
    return encode_csv(COLUMNS, ([record[column] for column in COLUMNS] for record in records))
