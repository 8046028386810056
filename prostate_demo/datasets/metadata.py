"""Reads the tables that describe cases: cases.csv, grades.csv, PI-CAI's marksheet and mapping."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from prostate_demo.errors import DataError
from prostate_demo.io.tables import read_table

CASES_TABLE, GRADES_TABLE = "cases.csv", "grades.csv"
MARKSHEET, PROSTATEX_MAPPING = "marksheet.csv", "ProstateX-mapping.json"
SIGNIFICANT_ISUP = 2
_BOOLEANS = dict.fromkeys(("true", "1", "yes", "y"), True) | dict.fromkeys(
    ("false", "0", "no", "n"), False
)
_MISSING_VALUES = frozenset({"", "n/a", "na", "nan", "null", "none", "-"})

type Row = dict[str, str]


@dataclass(frozen=True, slots=True)
class Grade:
    """The outcome of one finding."""

    is_significant: bool
    isup: int | None = None


def read_cases_table(directory: Path) -> dict[str, Row]:
    """Return the rows of `directory`/cases.csv by case name; empty if there is no such file.

    Raises:
        DataError: If the `case` column is missing, or a case has two rows that differ.
    """
    path = directory / CASES_TABLE
    rows: dict[str, Row] = {}
    for row in read_table(path, "case") if path.is_file() else ():
        if rows.setdefault(row["case"], row) != row:
            raise DataError(f'{path.name} has two different rows for "{row["case"]}": keep one.')
    return rows


def read_grades_table(directory: Path) -> dict[str, dict[int, Grade]]:
    """Return the rows of `directory`/grades.csv by case name and label value.

    Raises:
        DataError: If a column is missing or a value is invalid.
    """
    path = directory / GRADES_TABLE
    grades: defaultdict[str, dict[int, Grade]] = defaultdict(dict)
    for row in read_table(path, "case", "label", "significant") if path.is_file() else ():
        source = f"{path.name}, case {row['case']}"
        label = parse_integer(row["label"], f"{source}: label", 1, 255)
        if label is None:
            raise DataError(f"{source}: label is empty. Write its value in the findings image.")
        grades[row["case"]][label] = Grade(
            parse_boolean(row["significant"], f"{source}: significant"),
            parse_integer(row.get("isup", ""), f"{source}: isup", 0, 5),
        )
    return dict(grades)


def read_marksheet(path: Path) -> dict[str, Row]:
    """Return the rows of PI-CAI's marksheet.csv by study name, such as "10000_1000000"."""
    rows = read_table(path, "patient_id", "study_id")
    return {
        f"{_normalize_name(row['patient_id'])}_{_normalize_name(row['study_id'])}": row
        for row in rows
    }


def read_prostatex_mapping(path: Path) -> dict[str, str]:
    """Return PI-CAI's study names by PROSTATEx study, such as "ProstateX-0000_07-07-2011".

    Raises:
        DataError: If the file is not a JSON object.
    """
    try:
        return {name: str(study) for name, study in json.loads(path.read_bytes()).items()}
    except (ValueError, AttributeError) as error:
        raise DataError(
            f"{path.name} is not a JSON object of study names: copy it again from picai_labels."
        ) from error


def parse_boolean(text: str, source: str) -> bool:
    """Parse a table cell. Raises `DataError`, naming `source`, unless it is true or false."""
    if text.lower() not in _BOOLEANS:
        raise DataError(f'{source} is "{text}": write TRUE or FALSE.')
    return _BOOLEANS[text.lower()]


def parse_integer(text: str, source: str, minimum: int, maximum: int) -> int | None:
    """Parse a table cell, or return None if it is empty or "N/A".

    Raises:
        DataError: Naming `source`, unless the cell is an integer from `minimum` to `maximum`.
    """
    if text.strip().lower() in _MISSING_VALUES:
        return None
    number = parse_number(text)
    if number is None or not number.is_integer() or not minimum <= number <= maximum:
        raise DataError(f'{source} is "{text}": write an integer from {minimum} to {maximum}.')
    return int(number)


def parse_number(text: str) -> float | None:
    """Parse a finite, non-negative number with a decimal point or comma; None for other text."""
    try:
        number = float(text.replace(",", "."))
    except ValueError:
        return None
    return number if 0 <= number < math.inf else None


def find_row[T](rows: Mapping[str, T], name: str) -> T | None:
    """Return the entry for a case, also where a spreadsheet changed its case or leading zeros."""
    if name in rows:
        return rows[name]
    matches = [row for key, row in rows.items() if _normalize_name(key) == _normalize_name(name)]
    return matches[0] if len(matches) == 1 else None


def _normalize_name(name: str) -> str:
    match = re.fullmatch(r"0*(\d+)(\.0)?", name)
    return match[1] if match else name.casefold()
