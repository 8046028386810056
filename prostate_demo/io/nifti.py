"""Reads and writes NIfTI files."""

import gzip
import io
import itertools
import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from isal import igzip, isal_zlib
from nibabel.filebasedimages import ImageFileError
from nibabel.spatialimages import HeaderDataError
from nibabel.volumeutils import apply_read_scaling
from numpy.typing import NDArray

from prostate_demo.errors import CaseError
from prostate_demo.imaging.geometry import Floats
from prostate_demo.imaging.orientation import FileLayout
from prostate_demo.io.series import Header, create_unreadable_error, validate_layout

_READ_ERRORS: Any = (
    ImageFileError,
    HeaderDataError,
    OSError,
    EOFError,
    ValueError,
    isal_zlib.error,
)
_MM_PER_UNIT = {"meter": 1000.0, "micron": 0.001}


def read_nifti_header(path: Path) -> Header:
    """Read a NIfTI-1 or NIfTI-2 header. The sform takes precedence over the qform.

    Raises:
        CaseError: If the file is damaged or not scalar, or its geometry is unusable.
    """
    with _open_nifti(path) as (image, _):
        shape, affines = tuple(int(size) for size in image.shape), _read_affines_ras(image)
    layout = validate_layout(path.name, shape, affines[0] if affines else None)
    warnings = _compare_forms(path.name, layout, affines[1]) if len(affines) == 2 else ()
    if image.get_data_dtype().kind not in "iuf":
        raise CaseError(f"{path.name} holds colors or complex numbers: export it as grayscale.")

    @cache
    def read_volumes() -> NDArray[Any]:
        with _open_nifti(path) as (reopened, file):
            voxels = _read_voxels(reopened.dataobj, file)
            file.read(1)  # gzip verifies its checksum only at the end of the stream
        return voxels.reshape(*layout.shape, -1, order="F")

    return Header(layout, math.prod(shape[3:]), lambda index: read_volumes()[..., index], warnings)


def encode_nifti(data: NDArray[Any], layout: FileLayout) -> bytes:
    """Return a .nii.gz file of `data`, converted from our voxel order to that of `layout`."""
    image = nibabel.Nifti1Image(layout.to_file_order(data), layout.affine_ras)
    image.set_qform(layout.affine_ras, "scanner")
    image.set_sform(layout.affine_ras, "scanner")
    image.header.set_xyzt_units("mm")
    buffer = io.BytesIO()
    with gzip.GzipFile(fileobj=buffer, mode="wb", compresslevel=1, mtime=0) as stream:
        image.to_stream(stream)
    return buffer.getvalue()


@contextmanager
def _open_nifti(path: Path) -> Iterator[tuple[nibabel.Nifti1Image, io.IOBase]]:
    """`nibabel.load` can't find a file whose extension is in mixed case."""
    # ISA-L's gzip decoder is faster than zlib's, and decoding dominates the time to read a scan.
    open_file: Any = igzip.open if path.suffix.lower() == ".gz" else open
    try:
        with open_file(path, "rb") as file:
            header_bytes = file.read(nibabel.Nifti2Header.sizeof_hdr)
            for image_class in (nibabel.Nifti1Image, nibabel.Nifti2Image):
                if image_class.header_class.may_contain_header(header_bytes):
                    break
            else:
                raise create_unreadable_error(path.name)
            file.seek(0)
            file_map = image_class.make_file_map({"image": file})
            yield image_class.from_file_map(file_map, mmap=False), file
    except _READ_ERRORS as error:
        raise create_unreadable_error(path.name) from error


def _read_voxels(proxy: Any, file: Any) -> NDArray[Any]:  # noqa: ANN401
    """Decode into NumPy's memory, which is several times faster to allocate than nibabel's."""
    stored = np.empty(math.prod(proxy.shape), proxy.dtype)
    file.seek(proxy.offset)
    if file.readinto(stored.view(np.uint8)) < stored.nbytes:
        raise EOFError
    return np.asarray(apply_read_scaling(stored, proxy.slope, proxy.inter))


def _read_affines_ras(image: nibabel.Nifti1Image) -> list[Floats]:
    """Return whichever of the sform and the qform are set, in that order, in millimeters."""
    forms = [image.get_sform(coded=True), image.get_qform(coded=True)]
    scale = _MM_PER_UNIT.get(image.header.get_xyzt_units()[0], 1.0)
    return [np.diag([scale, scale, scale, 1.0]) @ affine for affine, code in forms if code]


def _compare_forms(name: str, layout: FileLayout, qform: Floats) -> tuple[str, ...]:
    """Raise if the forms mirror each other; return a warning if they differ by over a voxel."""
    sform = layout.affine_ras
    if ((sform * qform)[:3, :3].sum(axis=0) < 0).any():
        raise CaseError(
            f"The qform and sform of {name} disagree on which way it faces, so left and right "
            "can't be trusted: convert it again from the scanner's DICOM."
        )
    corners = np.array(list(itertools.product(*((0, size - 1) for size in layout.shape), [1])))
    offsets_mm = (corners @ (qform - sform).T)[:, :3]
    if np.abs(np.linalg.solve(sform[:3, :3], offsets_mm.T)).max() <= 1:
        return ()
    warning = (
        f"The qform and sform of {name} differ by up to "
        f"{np.linalg.norm(offsets_mm, axis=1).max():.1f} mm, which is more than a voxel. The sform "
        "was used: check that the images are aligned."
    )
    return (warning,)
