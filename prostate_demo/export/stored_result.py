"""Reads a result directory of any format version."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pydantic import TypeAdapter, ValidationError

from prostate_demo.detection.lesions import Lesion
from prostate_demo.errors import DataError
from prostate_demo.export.report import Report, read_report
from prostate_demo.imaging.case import Case
from prostate_demo.imaging.volume import Image, LabelMap
from prostate_demo.io.image_files import read_header, read_labels
from prostate_demo.io.tables import read_table

_MAP_SUFFIX = ".nii.gz"


@dataclass(frozen=True, slots=True)
class StoredResult:
    """A result directory. Maps and tables are read on demand."""

    directory: Path
    report: Report

    @classmethod
    def open(cls, directory: Path) -> Self:
        """Read the directory's report.

        Raises:
            DataError: `directory` is not a result, or is from a newer release.
        """
        return cls(directory, read_report(directory))

    @property
    def map_names(self) -> list[str]:
        """The names that `read_map` and `read_labels` accept."""
        names = self.report.files
        return [name.removesuffix(_MAP_SUFFIX) for name in names if name.endswith(_MAP_SUFFIX)]

    def is_result_of(self, case: Case) -> bool:
        """Return whether this result was computed from exactly the voxels of `case`."""
        return self.report.input_sha256 == case.digest

    def read_map(self, name: str) -> Image:
        """Read a map on the T2's grid.

        Raises:
            DataError: `name` is not in `map_names`.
            CaseError: The file is missing or damaged.
        """
        return read_header(self._get_map_path(name)).read_image()

    def read_labels(self, name: str) -> LabelMap:
        """Read "gland", "zones" or "not_assessed". Raises as `read_map` does."""
        return read_labels(self._get_map_path(name))

    def read_lesions(self) -> tuple[Lesion, ...]:
        """Read every candidate. A T2-only result has none.

        Raises:
            DataError: lesions.csv is missing, or has an invalid value.
        """
        if "lesions.csv" not in self.report.files:
            return ()
        path = self.directory / "lesions.csv"
        try:
            records = [
                {"probability": None, "disagreement": None}
                | {column: value or None for column, value in row.items()}
                | {"point_lps": [row.get(f"{axis}_mm") for axis in "xyz"]}
                for row in read_table(path, "rank")
            ]
            return TypeAdapter(tuple[Lesion, ...]).validate_python(records)
        except (OSError, ValidationError) as error:
            raise DataError(f"{path} is missing or damaged: analyze the case again.") from error

    def _get_map_path(self, name: str) -> Path:
        if name not in self.map_names:
            raise DataError(
                f'{self.directory} has no map "{name}": choose from {", ".join(self.map_names)}.'
            )
        return self.directory / f"{name}{_MAP_SUFFIX}"
