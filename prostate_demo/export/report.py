"""`report.json`: the schema of every format version, and how it is built and read."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from prostate_demo.detection.candidates import Thresholds
from prostate_demo.errors import DataError
from prostate_demo.imaging.case import Role

if TYPE_CHECKING:
    from prostate_demo.analysis import Analysis

FORMAT_VERSION = 2
REPORT = "report.json"
GENERATOR = "prostate-demo"
NOTICE = "For teaching and research. Not for diagnosis."
UNITS = {
    "coordinates": "mm, LPS",
    "volume": "ml",
    "adc": "1e-6 mm²/s",
    "score, uncertainty, disagreement, probability": "0 to 1",
}


class Report(BaseModel):
    """The fields that have a default are absent from format version 1, or optional in it."""

    model_config = ConfigDict(frozen=True)

    format_version: int = Field(ge=1, le=FORMAT_VERSION)
    notice: str
    case: str | None = None
    synthetic: bool
    edited: bool = False
    gland_volume_ml: float
    # A 90% prediction interval. In format version 1, the middle 95% of the passes' volumes.
    gland_volume_range_ml: tuple[float, float] | None
    predicted_dice: float | None
    smoothing: bool
    reported_lesions: int | None
    cancer_probability: float | None = None
    calibration_cohort: str | None = None
    disagreement: float | None = None  # at the highest-scoring candidate
    quality_flags: tuple[str, ...] | None = None  # None: the scan was not checked
    diffusion_shift_mm: tuple[float, ...] | None = None
    thresholds: Thresholds
    units: dict[str, str] = UNITS
    warnings: tuple[str, ...]
    dicom_seg_error: str | None = None
    inputs: dict[Role, str]
    weights: dict[str, str]
    device: str
    case_key: str
    input_sha256: str
    files: dict[str, str] = {}  # SHA-256 by file name
    seconds: dict[str, float] = {}


def build_report(analysis: Analysis) -> Report:
    """Return the report of an analysis, without the fields that describe the written files."""
    case, cohort = analysis.case, analysis.calibration_cohort
    volume_range_ml = analysis.gland_volume_range_ml
    return Report(
        format_version=FORMAT_VERSION,
        notice=NOTICE,
        case=to_printable(case.name),
        synthetic=case.synthetic,
        edited=analysis.is_edited,
        gland_volume_ml=round(analysis.gland_volume_ml, 2),
        gland_volume_range_ml=volume_range_ml
        and (round(volume_range_ml[0], 2), round(volume_range_ml[1], 2)),
        predicted_dice=_round_optional(analysis.segmentation.predicted_dice),
        smoothing=analysis.segmentation.smoothing is not None,
        reported_lesions=len(analysis.reported_lesions) if analysis.detection else None,
        cancer_probability=_round_optional(analysis.cancer_probability),
        calibration_cohort=cohort.describe() if cohort else None,
        disagreement=_round_optional(analysis.lesions[0].disagreement)
        if analysis.lesions
        else None,
        quality_flags=tuple(analysis.quality_flags),
        diffusion_shift_mm=tuple(round(mm, 2) for mm in analysis.diffusion_shift_mm),
        thresholds=analysis.thresholds,
        warnings=tuple(map(to_printable, analysis.warnings)),
        inputs={role: to_printable(label) for role, label in case.inputs.items()},
        weights=dict(analysis.checksums),
        device=analysis.device,
        case_key=case.key,
        input_sha256=case.digest,
    )


def read_report(directory: Path) -> Report:
    """Read the report.json in `directory`.

    Raises:
        DataError: It is missing or invalid, or its format version is newer than this release.
    """
    path = directory / REPORT
    try:
        return Report.model_validate_json(path.read_bytes())
    except OSError as error:
        raise DataError(
            f"{path} can't be read ({error.strerror}): give a directory that `analyze` wrote."
        ) from error
    except ValidationError as error:
        detail = error.errors()[0]
        raise DataError(
            f"{path} is not a result of format version 1 to {FORMAT_VERSION} "
            f"({': '.join(map(str, (*detail['loc'], detail['msg'])))}): "
            "analyze the case again, or upgrade prostate-demo."
        ) from error


def find_report(directory: Path) -> Report | None:
    """Return the report in `directory`, or None if it is not a result directory."""
    try:
        return read_report(directory)
    except DataError:
        return None


def to_printable(name: str) -> str:
    """Replace the surrogates of a file name that is not UTF-8, which JSON can't hold."""
    return name.encode(errors="replace").decode()


def _round_optional(value: float | None) -> float | None:
    return None if value is None else round(value, 3)
