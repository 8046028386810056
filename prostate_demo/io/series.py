"""The volumes of a study, listed from headers and decoded only if they are selected."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset

from prostate_demo.errors import CaseError
from prostate_demo.imaging.geometry import Floats
from prostate_demo.imaging.orientation import FileLayout
from prostate_demo.imaging.volume import Image

MAX_VOXELS = 128_000_000
FIELD_OF_VIEW_MM = (15.0, 2000.0)

# "dwi" is diffusion at any b-value, "other" is known to be unneeded, and None is unknown.
type Kind = Literal["t2", "adc", "hbv", "dwi", "label", "other"] | None
type VolumeReader = Callable[[], tuple[Image, FileLayout]]


class SingleSliceError(CaseError):
    """An image is two-dimensional, so it is a stray file rather than a damaged series."""


@dataclass(frozen=True, slots=True, eq=False)
class Header:
    """An image file's geometry, with deferred access to its voxels."""

    layout: FileLayout
    volumes: int  # how many
    read_voxels: Callable[[int], NDArray[Any]]  # of one volume, in the file's voxel order
    warnings: tuple[str, ...] = ()

    def read_image(self, volume_index: int = 0) -> Image:
        """Decode one volume. Raises `CaseError` if the file is damaged."""
        return to_image(self.read_voxels(volume_index), self.layout)


@dataclass(frozen=True, slots=True, eq=False)
class Series:
    """One volume of a study. An invalid one is listed too, and raises only when it is read."""

    label: str  # shown to the user, who selects the series by it
    kind: Kind
    read: VolumeReader
    layout: FileLayout | None = None  # None if the header is invalid, or was not opened
    is_axial: bool = True
    is_single_slice: bool = False
    b_value: float | None = None
    group: str = ""  # shared by the volumes of one multi-volume series or file
    order: tuple[float, ...] = ()  # (time, series number); empty if the files have neither
    is_fat_suppressed: bool = False
    is_reformatted: bool = False
    identifiers: Mapping[str, str] = field(default_factory=dict, repr=False)  # of the examination
    frame_of_reference: str = ""
    warnings: tuple[str, ...] = ()  # reported if the series is used
    files: tuple[Path, ...] = ()
    dicom_headers: tuple[Dataset, ...] = field(default=(), repr=False)


def defer_error(error: CaseError) -> VolumeReader:
    """Return a `Series.read` that raises `error`."""

    def raise_error() -> tuple[Image, FileLayout]:
        raise error

    return raise_error


def to_image(voxels: NDArray[Any], layout: FileLayout) -> Image:
    """Convert voxels in file order to a finite float32 image in our order."""
    data: Floats = layout.from_file_order(voxels).astype(np.float32, copy=False)
    if voxels.dtype.kind == "f":
        data = _fill_non_finite(data)
    return Image(data, layout.grid)


def _fill_non_finite(data: Floats) -> Floats:
    """Replace each NaN or infinity with the mean of its finite in-plane neighbors, or else 0."""
    is_finite = np.isfinite(data)
    if is_finite.all():
        return data
    is_missing, padding = ~is_finite, ((0, 0), (1, 1), (1, 1))
    total, count = (
        padded[:, :-2, 1:-1][is_missing].astype(np.float32)
        + padded[:, 2:, 1:-1][is_missing]
        + padded[:, 1:-1, :-2][is_missing]
        + padded[:, 1:-1, 2:][is_missing]
        for padded in (np.pad(np.where(is_finite, data, 0), padding), np.pad(is_finite, padding))
    )
    filled = data.copy()
    filled[is_missing] = total / np.maximum(count, 1)
    return filled


def validate_layout(name: str, shape: tuple[int, ...], affine_ras: Floats | None) -> FileLayout:
    """Return the layout of the image called `name`, from its header alone.

    Raises:
        CaseError: If it has over `MAX_VOXELS` voxels, a single slice or no usable geometry.
    """
    if (voxel_count := math.prod(shape)) > MAX_VOXELS:
        raise CaseError(
            f"{name} has over {MAX_VOXELS:,} voxels ({voxel_count:,}): crop it to the pelvis."
        )
    if len(shape) < 3 or min(shape[:3]) < 2:
        raise SingleSliceError(f"{name} is a single slice: export the whole series.")
    if affine_ras is None or not _is_usable(affine_ras, shape[:3]):
        raise CaseError(
            f"{name} has no usable geometry (a direction in the patient, and a field of view of "
            f"{FIELD_OF_VIEW_MM[0]:g} to {FIELD_OF_VIEW_MM[1]:g} mm on each axis): "
            "convert it again from the scanner's DICOM."
        )
    return FileLayout(shape[:3], affine_ras)


def _is_usable(affine: Floats, shape: tuple[int, ...]) -> bool:
    is_placeholder = np.array_equal(np.abs(affine), np.eye(4))
    if is_placeholder or not np.isfinite(affine).all():
        return False
    spacing_mm = np.linalg.norm(affine[:3, :3], axis=0)
    extent_mm = spacing_mm * shape
    if extent_mm.min() < FIELD_OF_VIEW_MM[0] or extent_mm.max() > FIELD_OF_VIEW_MM[1]:
        return False
    return bool(abs(np.linalg.det(affine[:3, :3] / spacing_mm)) > 0.5)


def create_unreadable_error(name: str) -> CaseError:
    """Return the error for a file called `name` that fails to parse."""
    return CaseError(
        f"{name} can't be read, because it is truncated, damaged or not the format that its name "
        "says: copy or export it again."
    )
