"""Reads MetaImage (.mha, .mhd) and NRRD (.nrrd, .nhdr) files."""

__lazy_modules__ = ["SimpleITK"]

import math
import re
from functools import cache
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
import SimpleITK
from numpy.typing import NDArray

from prostate_demo.errors import CaseError
from prostate_demo.imaging.orientation import LPS_FROM_RAS
from prostate_demo.io.series import Header, create_unreadable_error, validate_layout

MAX_HEADER_BYTES = 1_000_000
_DATA_FILE = re.compile(rb"(?:ElementDataFile|data ?file)\s*[=:]\s*([^\r\n]*)", re.IGNORECASE)
_NRRD_END = re.compile(rb"\r?\n\r?\n")
_GEOMETRY = re.compile(
    rb"^\s*(?:ElementSpacing|ElementSize|space directions)", re.IGNORECASE | re.MULTILINE
)


def read_itk_header(path: Path) -> Header:
    """Read a MetaImage or NRRD header.

    Raises:
        CaseError: If the file is damaged, its geometry is unusable, or its data file is missing
            or outside its directory.
    """
    is_nrrd = path.suffix.lower() in {".nrrd", ".nhdr"}
    text = _read_validated_header(path, is_nrrd)
    reader = SimpleITK.ImageFileReader()
    reader.SetFileName(str(path))
    reader.SetImageIO("NrrdImageIO" if is_nrrd else "MetaImageIO")
    try:
        reader.ReadImageInformation()
    except RuntimeError as error:
        raise create_unreadable_error(path.name) from error
    size, components = tuple(reader.GetSize()), reader.GetNumberOfComponents()
    affine = None
    if len(size) >= 3 and _GEOMETRY.search(text):
        directions = np.reshape(reader.GetDirection(), (len(size), -1)) * reader.GetSpacing()
        affine = np.eye(4)
        affine[:3, :3], affine[:3, 3] = directions[:3, :3], reader.GetOrigin()[:3]
        affine = LPS_FROM_RAS @ affine
    layout = validate_layout(path.name, size + (components,) * (components > 1), affine)

    @cache
    def read_volumes() -> NDArray[Any]:
        try:
            voxels = np.asarray(SimpleITK.GetArrayFromImage(reader.Execute()))
        except RuntimeError as error:
            raise create_unreadable_error(path.name) from error
        return (np.moveaxis(voxels, -1, 0) if components > 1 else voxels).T.reshape(*size[:3], -1)

    return Header(
        layout, math.prod(size[3:]) * components, lambda index: read_volumes()[..., index]
    )


def _read_validated_header(path: Path, is_nrrd: bool) -> bytes:
    """Return the header's text, after checking the data file that it names."""
    with path.open("rb") as file:
        prefix = file.read(MAX_HEADER_BYTES)
    end = (_NRRD_END if is_nrrd else _DATA_FILE).search(prefix)
    if end is None and len(prefix) == MAX_HEADER_BYTES:
        raise create_unreadable_error(path.name)
    text = prefix[: end.end()] if end else prefix
    for value in _DATA_FILE.findall(text):
        name = value.decode(errors="replace").strip()
        target = PureWindowsPath(name)  # accepts both "/" and "\\" as separators
        if target.anchor or ".." in target.parts or "%" in name or name.startswith(("LIST", "~")):
            raise CaseError(
                f"{path.name} points to data outside its directory, or in several files: "
                "save it as one .mha or .nrrd file."
            )
        if name.upper() != "LOCAL" and not (path.parent / name).is_file():
            raise CaseError(
                f"{path.name} needs its data file {name}, which is missing: put it in the same "
                "directory, or upload both."
            )
    return text
