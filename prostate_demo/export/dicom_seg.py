"""The zones and reported lesions as a DICOM SEG: the only output that copies patient tags."""

import copy
import importlib.metadata
import importlib.util
import io
import warnings

import numpy as np
from pydicom import Dataset, uid

from prostate_demo.analysis import Analysis
from prostate_demo.detection.detection_map import build_detection_map
from prostate_demo.errors import CaseError, ProstateDemoError
from prostate_demo.export.report import GENERATOR
from prostate_demo.export.wording import describe_thresholds
from prostate_demo.imaging.volume import Zone

DICOM_SEG = "segmentation.dcm"
_SERIES_NUMBER = 900
_MISSING_HIGHDICOM = 'A DICOM SEG needs highdicom: pip install ".[dicom-seg]".'
_SHARED_GROUPS = ("PixelMeasuresSequence", "PlaneOrientationSequence")
_REQUIRED_UIDS = ("StudyInstanceUID", "SOPClassUID", "SOPInstanceUID", "FrameOfReferenceUID")
# Type 2: a SEG must have them, but they may be empty. De-identification often removes them.
_OPTIONAL_TAGS = (
    "PatientID PatientName PatientBirthDate PatientSex AccessionNumber StudyID StudyDate StudyTime"
).split()


def can_write_dicom_seg() -> bool:
    """Return whether the optional dependency highdicom is installed."""
    return importlib.util.find_spec("highdicom") is not None


def require_highdicom() -> None:
    """Raise `ProstateDemoError` if highdicom is not installed."""
    if not can_write_dicom_seg():
        raise ProstateDemoError(_MISSING_HIGHDICOM)


def find_dicom_seg_error(analysis: Analysis) -> str | None:
    """Return why no SEG can be written, as far as the headers show without encoding one."""
    headers = analysis.case.dicom_headers
    if not can_write_dicom_seg():
        return _MISSING_HIGHDICOM
    if not headers:
        return "A DICOM SEG must refer to a DICOM T2, but the T2 is an image file: give the DICOM."
    if missing := [tag for tag in _REQUIRED_UIDS if not all(h.get(tag) for h in headers)]:
        return (
            f"A DICOM SEG must copy {', '.join(missing)} from the T2, whose headers lack it: "
            "export the study again and keep its UIDs."
        )
    return None


def encode_dicom_seg(analysis: Analysis) -> bytes:
    """Return a binary SEG of both zones and, if there are any, the reported lesions.

    Raises:
        CaseError: The T2 is not DICOM, its headers are incomplete, or highdicom is missing.
    """
    if reason := find_dicom_seg_error(analysis):
        raise CaseError(reason)
    # Both pydicom's warnings and highdicom's errors may quote the patient's name.
    with warnings.catch_warnings(action="ignore"):
        try:
            _build_segmentation(analysis).save_as(file := io.BytesIO())
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise CaseError(
                f"highdicom rejects the T2's headers as the source of a DICOM SEG "
                f"({type(error).__name__}): export the study again, with its tags unchanged."
            ) from error
    return file.getvalue()


def _build_segmentation(analysis: Analysis) -> Dataset:
    import highdicom  # noqa: PLC0415
    from pydicom.sr.codedict import codes  # noqa: PLC0415

    case, zones, sct = analysis.case, analysis.zones, codes.SCT
    version = importlib.metadata.version("prostate-demo")
    algorithm = highdicom.AlgorithmIdentificationSequence(
        GENERATOR, codes.DCM.ArtificialIntelligence, version
    )
    zone_codes = {
        Zone.PERIPHERAL: sct.PeripheralZoneOfTheProstate,
        Zone.TRANSITION: sct.TransitionZoneOfTheProstate,
    }
    segments = [
        (f"{zone.name.title()} zone", sct.AnatomicalStructure, code, zones.data == zone)
        for zone, code in zone_codes.items()
    ]
    if analysis.detection and analysis.reported_lesions:
        lesions = analysis.segmentation.pad_to_image_grid(
            build_detection_map(analysis.detection, analysis.reported_lesions)
        )
        segments.append(
            (
                "Suspected lesions",
                sct.MorphologicallyAbnormalStructure,
                sct.Lesion,
                lesions.data > 0,
            )
        )
    algorithm_type = "SEMIAUTOMATIC" if analysis.is_edited else "AUTOMATIC"
    descriptions = [
        highdicom.seg.SegmentDescription(number, label, category, code, algorithm_type, algorithm)
        for number, (label, category, code, _) in enumerate(segments, start=1)
    ]
    for description in descriptions[len(zone_codes) :]:
        description.SegmentDescription = describe_thresholds(analysis.thresholds)
    masks = np.stack([case.layout.to_file_order(mask).T for *_, mask in segments], axis=-1)
    marks = ["edited"] * analysis.is_edited + ["scan flagged"] * bool(analysis.quality_flags)
    segmentation: Dataset = highdicom.seg.Segmentation(
        source_images=[_normalize_header(header) for header in case.dicom_headers],
        pixel_array=highdicom.Volume(
            masks.view(np.uint8),
            case.layout.affine_lps[:, [2, 1, 0, 3]],
            "PATIENT",
            frame_of_reference_uid=case.dicom_headers[0].FrameOfReferenceUID,
            channels={"SegmentNumber": list(range(1, len(segments) + 1))},
        ),
        segmentation_type="BINARY",
        segment_descriptions=descriptions,
        series_instance_uid=uid.generate_uid(),
        series_number=_SERIES_NUMBER,
        sop_instance_uid=uid.generate_uid(),
        instance_number=1,
        manufacturer=GENERATOR,
        manufacturer_model_name=GENERATOR,
        software_versions=version,
        device_serial_number="none",
        series_description=", ".join([GENERATOR, *marks, "not for diagnosis"]),
    )
    return segmentation


def _normalize_header(original: Dataset) -> Dataset:
    """Return a copy of a T2 header that has the elements which highdicom reads."""
    header = copy.deepcopy(original)
    for keyword in _OPTIONAL_TAGS:
        header.setdefault(keyword)
    if frames := header.get("PerFrameFunctionalGroupsSequence"):
        # Siemens XA repeats these in each frame, but highdicom looks only in the shared group.
        shared = (header.get("SharedFunctionalGroupsSequence") or [Dataset()])[0]
        for keyword in _SHARED_GROUPS:
            if keyword not in shared:
                shared[keyword] = frames[0][keyword]
        header.SharedFunctionalGroupsSequence = [shared]
    return header
