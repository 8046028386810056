"""Reorientation from a file's voxel order to the canonical order, and back."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from nibabel import orientations
from numpy.typing import NDArray

from prostate_demo.imaging.geometry import Floats, Grid, Shape

LPS_FROM_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])  # its own inverse
_CANONICAL_AXES = orientations.axcodes2ornt("SPL")


@dataclass(frozen=True, eq=False)
class FileLayout:
    """An image's shape and affine, in its file's voxel order."""

    shape: Shape
    affine_ras: Floats  # (4, 4), as NIfTI defines it

    @classmethod
    def from_grid(cls, grid: Grid) -> FileLayout:
        """Columns first, then rows, then slices: the order that scanners write."""
        return cls(grid.shape[::-1], (LPS_FROM_RAS @ grid.affine)[:, [2, 1, 0, 3]])

    @property
    def affine_lps(self) -> Floats:
        affine: Floats = LPS_FROM_RAS @ self.affine_ras
        return affine

    @cached_property
    def _file_axes(self) -> Floats:
        return np.asarray(orientations.io_orientation(self.affine_ras))

    @cached_property
    def _axis_transform(self) -> Floats:
        """(3, 2): for each axis of the file, its canonical axis, and -1 if it is reversed."""
        return np.asarray(orientations.ornt_transform(self._file_axes, _CANONICAL_AXES))

    @cached_property
    def grid(self) -> Grid:
        to_file_index = orientations.inv_ornt_aff(self._axis_transform, self.shape)
        shape = tuple(self.shape[axis] for axis in np.argsort(self._axis_transform[:, 0]))
        return Grid(shape, self.affine_lps @ to_file_index)

    @property
    def is_axial(self) -> bool:
        """False where the thick slices are stacked from side to side or from front to back."""
        spacing_mm = self.grid.spacing_mm
        return bool(spacing_mm[1:].max() < 1.5 * spacing_mm[0] or spacing_mm.max() < 1.6)

    @property
    def slice_numbers(self) -> list[int]:
        """The file's own index for each of our slices, from feet to head."""
        axis = int(np.argmin(self._axis_transform[:, 0]))
        return list(range(self.shape[axis]))[:: int(self._axis_transform[axis, 1])]

    def from_file_order(self, data: NDArray[Any]) -> NDArray[Any]:
        return np.ascontiguousarray(orientations.apply_orientation(data, self._axis_transform))

    def to_file_order(self, data: NDArray[Any]) -> NDArray[Any]:
        inverse = orientations.ornt_transform(_CANONICAL_AXES, self._file_axes)
        return np.asarray(orientations.apply_orientation(data, inverse))
