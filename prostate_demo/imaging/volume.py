"""Arrays with a grid. Images are interpolated; label maps never are."""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from prostate_demo.imaging.filters import apply_axis_matrices, build_resampling_matrices
from prostate_demo.imaging.geometry import Box, Grid, Mask, Region


class Zone(IntEnum):
    PERIPHERAL = 1
    TRANSITION = 2


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Volume:
    """Slices run from feet to head, rows from front to back, columns from right to left."""

    data: NDArray[Any]  # (slices, rows, columns)
    grid: Grid

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.data.dtype}, {self.grid!r})"

    def crop(self, region: Region) -> Self:
        return type(self)(self.data[region], self.grid.crop(region))

    def _compute_index_map(self, grid: Grid) -> NDArray[np.float64]:
        return np.asarray(np.linalg.solve(self.grid.affine, grid.affine), dtype=np.float64)

    def _interpolate(self, grid: Grid, order: Literal[0, 1]) -> NDArray[Any]:
        """Values at the voxel centers of any grid; zero beyond this volume's outer faces."""
        index_map = self._compute_index_map(grid)
        values = ndimage.affine_transform(
            self.data, index_map, output_shape=grid.shape, order=order, mode="nearest"
        )
        indices = np.ix_(*(np.arange(size, dtype=np.float32) for size in grid.shape))
        for row, size in zip(index_map[:3].astype(np.float32), self.grid.shape, strict=True):
            position = sum(w * index for w, index in zip(row, (*indices, 1), strict=True))
            values[(position < -0.501) | (position > size - 0.499)] = 0
        return values


class Image(Volume):
    """Signal or any other continuous value, in float32."""

    __slots__ = ()

    def resample(self, grid: Grid) -> Image:
        """Linear interpolation, zero outside. On a parallel grid, shrinking also averages."""
        index_map = self._compute_index_map(grid)
        steps = np.diag(index_map)[:3]
        drift_voxels = np.abs(index_map[:3, :3] - np.diag(steps)) @ grid.shape
        if drift_voxels.max() > 0.01:
            return Image(self._interpolate(grid, order=1), grid)
        matrices = build_resampling_matrices(self.grid, grid)
        return Image(apply_axis_matrices(self.data, matrices), grid)


class LabelMap(Volume):
    """Whole numbers, in uint8, with 0 for background."""

    __slots__ = ()

    @classmethod
    def from_array(cls, labels: NDArray[Any], grid: Grid) -> LabelMap:
        return cls(labels.astype(np.uint8), grid)

    @property
    def mask(self) -> Mask:
        return self.data > 0

    @property
    def box(self) -> Box:
        return Box.from_mask(self.mask, self.grid.spacing_mm)

    @property
    def volume_ml(self) -> float:
        return int(np.count_nonzero(self.data)) * self.grid.voxel_ml

    def resample(self, grid: Grid) -> LabelMap:
        """The nearest voxel's label, zero outside."""
        return LabelMap(self._interpolate(grid, order=0), grid)

    def to_indicator(self, label: int | None = None) -> Image:
        """Return 1 inside `label`, or inside any label. Resampling it gives volume fractions."""
        inside = self.mask if label is None else self.data == label
        return Image(inside.astype(np.float32), self.grid)
