"""CSV reading and writing."""

import csv
import io
import itertools
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

from prostate_demo.errors import DataError


def read_table(path: Path, key: str, *required_columns: str) -> list[dict[str, str]]:
    """Read a CSV file whose columns are separated by commas, semicolons or tabs.

    Args:
        path: The file. Its header is the first line that names the `key` column.
        key: A lowercase column name. Rows in which it is empty are skipped.
        required_columns: Further lowercase column names that the header must have.

    Returns:
        One dictionary for each row, keyed by lowercase column name with "_" for spaces.

    Raises:
        DataError: If `key` or one of `required_columns` is missing.
    """
    lines = path.read_text("utf-8-sig", "replace").splitlines()
    missing_column = key
    for index, separator in itertools.product(range(len(lines)), ",;\t"):
        parse_lines = partial(csv.reader, delimiter=separator, skipinitialspace=True)
        header = ["_".join(name.lower().split()) for name in next(parse_lines([lines[index]]))]
        if key not in header or len(header) == 1:
            continue
        if missing_columns := [name for name in required_columns if name not in header]:
            missing_column = missing_columns[0]
            break
        rows = (
            itertools.zip_longest(header, map(str.strip, cells), fillvalue="")
            for cells in parse_lines(lines[index + 1 :])
        )
        records = ({name: value for name, value in row if name} for row in rows)
        return [record for record in records if record[key]]
    raise DataError(
        f'{path.name} has no column "{missing_column}": add one, and save it as UTF-8 CSV.'
    )


type Cell = str | int | float | bool | None


def encode_csv(columns: Sequence[str], rows: Iterable[Sequence[Cell]]) -> bytes:
    """Return a UTF-8 CSV file. Floats get four decimals, and no text cell can be a formula."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(columns)
    writer.writerows([_format_cell(value) for value in row] for row in rows)
    return text.getvalue().encode(errors="replace")


def _format_cell(value: Cell) -> Cell:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return round(value, 4)
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{value}"  # or a spreadsheet would run it as a formula
    return value
