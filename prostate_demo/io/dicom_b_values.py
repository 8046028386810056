"""Reads the b-value where each vendor stores it, as listed in dcm2niix's vendor notes."""

import re
import struct
from dataclasses import dataclass

from pydicom import Dataset

from prostate_demo.io.acquisition import parse_sequence_b_value
from prostate_demo.io.dicom_tags import FrameTags

_GE_OFFSET = 1e9  # GE adds multiples of this to some b-values
_CANON_COMMENT = re.compile(r"\bb=(\d+)")  # "b=1500(0.445,0.000,0.895)"
_OMITS_B0_TAG = re.compile(r"CANON|TOSHIBA|^GE\b")


@dataclass(frozen=True, slots=True)
class _PrivateTag:
    manufacturer_pattern: str
    creator: str
    group: int
    offset: int
    binary_format: str = ""  # for a value whose VR was lost; empty if it is text


_PRIVATE_TAGS = (
    _PrivateTag(r"SIEMENS", "SIEMENS MR HEADER", 0x0019, 0x0C),
    _PrivateTag(r"^GE", "GEMS_PARM_01", 0x0043, 0x39),
    _PrivateTag(r"PHILIPS", "Philips Imaging DD 001", 0x2001, 0x03, "<f"),
    _PrivateTag(r"UIH|UNITED IMAGING", "Image Private Header", 0x0065, 0x09, "<d"),
)


def read_b_value(tags: FrameTags) -> float | None:
    """Return a frame's b-value in s/mm², or None if no attribute states it."""
    if (b_value := tags.get("DiffusionBValue")) is not None:
        return float(b_value)
    manufacturer = tags.get_text("Manufacturer").upper()
    for tag in _PRIVATE_TAGS:
        for dataset in tags.datasets:
            if (b_value := _read_private_tag(dataset, tag, manufacturer)) is not None:
                return b_value
    if match := _CANON_COMMENT.search(tags.get_text("ImageComments")):
        return float(match[1])
    return parse_sequence_b_value(tags.get_text("SequenceName"))


def omits_b0_tag(header: Dataset) -> bool:
    """Return whether the vendor writes DiffusionBValue only where b is above 0."""
    return bool(_OMITS_B0_TAG.search(str(header.get("Manufacturer", "")).upper()))


def _read_private_tag(dataset: Dataset, tag: _PrivateTag, manufacturer: str) -> float | None:
    """Find the block by its creator or, if an anonymizer removed that, by the manufacturer."""
    try:
        number = int(dataset.private_block(tag.group, tag.creator).get_tag(tag.offset))
    except KeyError:
        if not re.search(tag.manufacturer_pattern, manufacturer):
            return None
        number = tag.group << 16 | 0x1000 | tag.offset
    value = dataset[number].value if number in dataset else None
    if isinstance(value, bytes) and tag.binary_format:
        is_complete = len(value) == struct.calcsize(tag.binary_format)
        value = struct.unpack(tag.binary_format, value)[0] if is_complete else None
    text = value.decode("ascii", "replace") if isinstance(value, bytes) else str(value)
    return float(match[0]) % _GE_OFFSET if (match := re.search(r"\d+(\.\d+)?", text)) else None
