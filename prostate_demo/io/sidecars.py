"""Reads the .json and .bval files that dcm2niix writes beside an image."""

import json
import logging
import re
from dataclasses import dataclass
from pathlib import Path

from prostate_demo.errors import CaseError
from prostate_demo.io import names
from prostate_demo.io.acquisition import Acquisition, parse_number, parse_sequence_b_value

MAX_B_VALUE = 100_000
_STUDY_TIMESTAMP = re.compile(r"_(\d{14})_\d")  # in dcm2niix's default file name

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Sidecar:
    acquisition: Acquisition
    b_value: float | None  # from SequenceName, which describes only the first volume
    identifiers: dict[str, str]  # of the examination; dcm2niix omits most by default


def read_sidecar(image_path: Path) -> Sidecar | None:
    """Return the attributes in an image's .json file, or None if it has no valid one."""
    stem = names.get_stem(image_path)
    if not (path := image_path.with_name(f"{stem}.json")).is_file():
        return None
    try:
        fields = dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError):
        logger.info("Ignored a sidecar that is not a JSON object.")
        return None

    def get_text(keyword: str) -> str:
        return str(fields.get(keyword) or "")

    acquisition = Acquisition(
        get_text("SeriesDescription") or get_text("ProtocolName"),
        frozenset(re.findall(r"\w[\w ]*", get_text("ImageType").upper())),
        get_text("ScanningSequence"),
        get_text("ScanOptions").replace("\\", " "),
        echo_ms=1000 * parse_number(fields.get("EchoTime")),
        repetition_ms=1000 * parse_number(fields.get("RepetitionTime")),
        series_number=parse_number(fields.get("SeriesNumber")),
        time=parse_number(fields.get("AcquisitionTime")),
    )
    identifiers = {keyword: get_text(keyword) for keyword in ("PatientID", "StudyInstanceUID")}
    if match := _STUDY_TIMESTAMP.search(stem):
        identifiers["study time in the file name"] = match[1]
    return Sidecar(acquisition, parse_sequence_b_value(get_text("SequenceName")), identifiers)


def read_b_values(image_path: Path, volume_count: int) -> list[float] | None:
    """Return the b-values in an image's .bval file, or None if they are unknown.

    Raises:
        CaseError: If the file does not hold `volume_count` valid numbers.
    """
    path = image_path.with_name(f"{names.get_stem(image_path)}.bval")
    if not path.is_file():
        return None
    error = CaseError(
        f"{path.name} must hold {volume_count} numbers from 0 to {MAX_B_VALUE:,}, one b-value for "
        "each volume: correct it, or convert the series again."
    )
    try:
        values = [float(word) for word in re.findall(r"[^\s,;]+", path.read_text("utf-8-sig"))]
    except ValueError as cause:
        raise error from cause
    if len(values) != volume_count or not all(0 <= value <= MAX_B_VALUE for value in values):
        raise error
    # A converter writes zeros for a series whose b-values were stripped.
    return values if any(values) or volume_count == 1 else None
