"""Reads the frames of a classic, enhanced or legacy converted DICOM file."""

__lazy_modules__ = ["SimpleITK"]

import struct
import tempfile
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
import SimpleITK
from numpy.typing import NDArray
from pydicom import Dataset, uid
from pydicom.errors import BytesLengthException, InvalidDicomError

from prostate_demo.imaging.geometry import Floats
from prostate_demo.io.acquisition import Acquisition, parse_number
from prostate_demo.io.dicom_b_values import read_b_value
from prostate_demo.io.dicom_tags import FrameTags, list_frame_tags
from prostate_demo.io.series import create_unreadable_error

_READ_ERRORS = (
    *(InvalidDicomError, BytesLengthException, struct.error, zlib.error, OSError, EOFError),
    *(ValueError, TypeError, LookupError, AttributeError, RuntimeError),
)
_MR_STORAGE_CLASSES = frozenset(
    {uid.MRImageStorage, uid.EnhancedMRImageStorage, uid.LegacyConvertedEnhancedMRImageStorage}
)
_IDENTIFYING_TAGS = ("PatientID", "PatientName", "StudyDate")
_PIXEL_TAGS = (
    "SamplesPerPixel NumberOfFrames Rows Columns BitsAllocated BitsStored HighBit "
    "PixelRepresentation PixelData"
).split()


@dataclass(frozen=True, slots=True, eq=False)
class DicomFrame:
    path: Path
    header: Dataset
    index: int  # within its file
    position_lps: Floats | None  # of the first pixel
    steps_lps: Floats | None  # (2, 3): from one column to the next, and from one row to the next
    slope: float
    intercept: float
    is_inverted: bool  # MONOCHROME1, without a real-world value mapping
    b_value: float | None
    acquisition: Acquisition
    patient: tuple[tuple[str, str], ...]  # the keywords and values of _IDENTIFYING_TAGS


def read_frames(path: Path) -> list[DicomFrame]:
    """Read a file's frames from its header; empty if it is not a DICOM MR image.

    Raises:
        CaseError: If the header is damaged.
    """
    with path.open("rb") as file:
        has_signature = file.read(132)[128:] == b"DICM"
    if not has_signature and path.suffix.lower() not in {".dcm", ".ima"}:
        return []
    with _translate_read_errors(path):
        header = pydicom.dcmread(path, stop_before_pixels=True, force=True)
        storage_class = header.get("SOPClassUID") or header.file_meta.MediaStorageSOPClassUID
        if storage_class not in _MR_STORAGE_CLASSES and (
            header.get("Modality") != "MR" or "ImagePositionPatient" not in header
        ):
            return []
        if not (header.Rows and header.Columns and header.SeriesInstanceUID):
            raise create_unreadable_error(path.name)
        # pydicom decodes a value, and may warn or raise, at its first use.
        for keyword in ("SOPInstanceUID", "StudyInstanceUID", "FrameOfReferenceUID"):
            header.get(keyword)
        frame_tags = list_frame_tags(header)
        return [_parse_frame(path, header, index, tags) for index, tags in enumerate(frame_tags)]


def read_pixels(path: Path) -> NDArray[Any]:
    """Return the stored values, as (frames, rows, columns). Raises `CaseError` if damaged."""
    with _translate_read_errors(path):
        dataset = pydicom.dcmread(path, force=True)
        syntax = dataset.file_meta.setdefault("TransferSyntaxUID", uid.ImplicitVRLittleEndian).value
        pixels = _decode_pixels(dataset) if syntax.is_compressed else dataset.pixel_array
        frame_count = len(dataset.get("PerFrameFunctionalGroupsSequence") or [0])
        return np.reshape(pixels, (frame_count, dataset.Rows, dataset.Columns))


@contextmanager
def _translate_read_errors(path: Path) -> Iterator[None]:
    try:
        # pydicom's warnings quote invalid values, which may identify the patient.
        with warnings.catch_warnings(action="ignore"):
            yield
    except _READ_ERRORS as error:
        raise create_unreadable_error(path.name) from error


def _parse_frame(path: Path, header: Dataset, index: int, tags: FrameTags) -> DicomFrame:
    position, directions = tags.get("ImagePositionPatient"), tags.get("ImageOrientationPatient")
    spacing = tags.get("PixelSpacing")  # between rows, then between columns
    steps = None
    if directions and spacing:
        steps = np.array(directions, float).reshape(2, 3) * np.array(spacing, float)[::-1, None]
    # A real-world value mapping applies to the stored values, instead of the rescale.
    real_world_slope = tags.get("RealWorldValueSlope")
    intercept = tags.get("RealWorldValueIntercept" if real_world_slope else "RescaleIntercept")
    return DicomFrame(
        path,
        header,
        index,
        np.array(position, float).reshape(3) if position else None,
        steps,
        float(real_world_slope or tags.get("RescaleSlope") or 1),
        float(intercept or 0),
        header.get("PhotometricInterpretation") == "MONOCHROME1" and not real_world_slope,
        read_b_value(tags),
        _parse_acquisition(tags),
        tuple((keyword, tags.get_text(keyword)) for keyword in _IDENTIFYING_TAGS),
    )


def _parse_acquisition(tags: FrameTags) -> Acquisition:
    is_echo_planar = tags.get("EchoPlanarPulseSequence") == "YES"
    return Acquisition(
        tags.get_text("SeriesDescription", "ProtocolName"),
        frozenset(tags.get_all("FrameType") + tags.get_all("ImageType")),
        "EP" if is_echo_planar else tags.get_text("ScanningSequence"),
        " ".join(tags.get_all("ScanOptions") + tags.get_all("SpectrallySelectedSuppression")),
        tags.get_text("AcquisitionContrast"),
        parse_number(tags.get_text("EchoTime", "EffectiveEchoTime")),
        parse_number(tags.get("RepetitionTime")),
        parse_number(tags.get("SeriesNumber")),
        parse_number(tags.get_text("SeriesTime", "AcquisitionTime")),
    )


def _decode_pixels(dataset: Dataset) -> NDArray[Any]:
    """SimpleITK has every codec. It gets only the pixel tags, so that it transforms no value."""
    pixels_only = Dataset()
    pixels_only.file_meta = pydicom.FileMetaDataset()
    pixels_only.file_meta.TransferSyntaxUID = dataset.file_meta.TransferSyntaxUID
    pixels_only.SOPClassUID = uid.MultiFrameGrayscaleWordSecondaryCaptureImageStorage
    pixels_only.SOPInstanceUID = uid.generate_uid()
    pixels_only.PhotometricInterpretation = "MONOCHROME2"
    for keyword in _PIXEL_TAGS:
        if keyword in dataset:
            pixels_only[keyword] = dataset[keyword]
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "pixels.dcm")
        pixels_only.save_as(path, enforce_file_format=True)
        return np.asarray(SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(path)))
