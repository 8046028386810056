"""A result as one zip, for the app's download buttons."""

import io
import re
import zipfile
from dataclasses import dataclass

from prostate_demo.analysis import Analysis
from prostate_demo.detection.candidates import Thresholds
from prostate_demo.export.result_files import encode_result_files

DICOM_SEG_ERROR_FILE = "segmentation-not-written.txt"
_MAX_NAME_LENGTH = 60  # four bytes a character still fit a 255-byte file name


@dataclass(frozen=True, slots=True)
class Download:
    """A zip, and why it lacks the DICOM SEG that was asked for, if it does."""

    filename: str
    content: bytes
    dicom_seg_error: str | None


def get_download_filename(analysis: Analysis) -> str:
    """Return the zip's name: the case's, reduced to characters that any file system accepts."""
    name = re.sub(r"[^\w.-]+", "_", analysis.case.name).strip("._-")[:_MAX_NAME_LENGTH] or "case"
    return f"{name}{'-edited' if analysis.is_edited else ''}-results.zip"


def build_download(
    analysis: Analysis, *, with_dicom_seg: bool = False, thresholds: Thresholds | None = None
) -> Download:
    """Zip the files of a result directory.

    Args:
        with_dicom_seg: Add a SEG or, if none can be written, a text file with the reason.
        thresholds: Which candidates count as reported. By default, `analysis.thresholds`.
    """
    if thresholds:
        analysis = analysis.with_thresholds(thresholds)
    files = encode_result_files(analysis, with_dicom_seg=with_dicom_seg)
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in files.contents.items():
            archive.writestr(name, content)
        if error := files.report.dicom_seg_error:
            archive.writestr(DICOM_SEG_ERROR_FILE, f"{error}\n")
    return Download(get_download_filename(analysis), buffer.getvalue(), error)
