"""Grids and boxes. docs/architecture.md explains the coordinates."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

type Floats = NDArray[np.floating[Any]]
type Mask = NDArray[np.bool_]
type Shape = tuple[int, ...]
type Region = tuple[slice, ...]


@dataclass(frozen=True, slots=True, eq=False)
class Box:
    """A box along a grid's axes, in millimeters from the outer corner of its first voxel."""

    low_mm: Floats  # (3,)
    high_mm: Floats  # (3,)

    @classmethod
    def from_mask(cls, mask: Mask, spacing_mm: Floats) -> Box:
        """Return the bounding box of a non-empty mask."""
        starts, stops = np.array(
            [(part.start, part.stop) for part in compute_bounding_region(mask)]
        ).T
        return cls(starts * spacing_mm, stops * spacing_mm)

    @classmethod
    def from_center(cls, center_mm: Floats, size_mm: ArrayLike) -> Box:
        half_mm = np.asarray(size_mm, dtype=float) / 2
        return cls(center_mm - half_mm, center_mm + half_mm)

    @property
    def size_mm(self) -> Floats:
        return self.high_mm - self.low_mm

    @property
    def center_mm(self) -> Floats:
        return (self.low_mm + self.high_mm) / 2

    def expand(self, margins_mm: ArrayLike) -> Box:
        """Add one margin on every face, one per axis (3,), or one per face (2, 3)."""
        below, above = np.broadcast_to(np.asarray(margins_mm, dtype=float), (2, 3))
        return Box(self.low_mm - below, self.high_mm + above)


@dataclass(frozen=True, eq=False, repr=False)
class Grid:
    """The patient position of each voxel of a (slices, rows, columns) array."""

    shape: Shape
    affine: Floats  # (4, 4): a voxel's index to its center in LPS millimeters

    def __repr__(self) -> str:
        return f"Grid(shape={self.shape}, spacing_mm={tuple(self.spacing_mm.round(2).tolist())})"

    @classmethod
    def create_axial(cls, shape: Shape, spacing_mm: ArrayLike) -> Grid:
        """An untilted grid centered on the origin."""
        affine = np.eye(4)
        affine[:3, :3] = np.diag(np.asarray(spacing_mm, dtype=float))[::-1]
        affine[:3, 3] = -affine[:3, :3] @ (np.array(shape) - 1) / 2
        return cls(shape, affine)

    @cached_property
    def spacing_mm(self) -> Floats:
        spacing: Floats = np.linalg.norm(self.affine[:3, :3], axis=0)
        spacing.flags.writeable = False
        return spacing

    @property
    def voxel_ml(self) -> float:
        return abs(float(np.linalg.det(self.affine[:3, :3]))) / 1000

    @property
    def box(self) -> Box:
        """The whole field of view."""
        return Box(np.zeros(3), self.spacing_mm * self.shape)

    def to_lps(self, indices: ArrayLike) -> Floats:
        """(..., 3) voxel indices to (..., 3) points in the patient."""
        return _apply_affine(self.affine, indices)

    def to_index(self, points_lps: ArrayLike) -> Floats:
        """(..., 3) points in the patient to (..., 3) fractional voxel indices."""
        return _apply_affine(np.linalg.inv(self.affine), points_lps)

    def cover_box(self, box: Box, shape: Shape) -> Grid:
        """A grid of `shape`, parallel to this one, that exactly fills `box`."""
        step = box.size_mm / shape / self.spacing_mm
        index_map = np.diag([*step, 1.0])
        index_map[:3, 3] = box.low_mm / self.spacing_mm + (step - 1) / 2
        return Grid(tuple(shape), self.affine @ index_map)

    def with_spacing(self, spacing_mm: ArrayLike) -> Grid:
        """The same field of view, with voxels as near to `spacing_mm` as will fill it."""
        counts = np.maximum(np.round(self.box.size_mm / np.asarray(spacing_mm)), 1)
        return self.cover_box(self.box, tuple(int(count) for count in counts))

    def get_region(self, box: Box) -> Region:
        """The index ranges of this grid's voxels that `box` touches."""
        # The tolerance keeps rounding from adding a layer when a face lies on a voxel's edge.
        starts = np.clip(np.floor(box.low_mm / self.spacing_mm + 1e-3), 0, self.shape)
        stops = np.clip(np.ceil(box.high_mm / self.spacing_mm - 1e-3), 0, self.shape)
        return tuple(slice(int(a), int(b)) for a, b in zip(starts, stops, strict=True))

    def crop(self, region: Region) -> Grid:
        affine = self.affine.copy()
        affine[:3, 3] = self.to_lps([part.start for part in region])
        return Grid(tuple(part.stop - part.start for part in region), affine)


def compute_bounding_region(mask: Mask, margins: ArrayLike = 0) -> Region:
    """Return the bounding region of a non-empty mask, with a margin in voxels on each axis."""
    region, projection = [], mask
    for size, margin in zip(mask.shape, np.broadcast_to(margins, mask.ndim).tolist(), strict=True):
        first, last = np.flatnonzero(projection.reshape(size, -1).any(axis=1))[[0, -1]].tolist()
        region.append(slice(max(first - int(margin), 0), min(last + 1 + int(margin), size)))
        projection = projection[first : last + 1].any(axis=0)
    return tuple(region)


def _apply_affine(affine: Floats, points: ArrayLike) -> Floats:
    transformed: Floats = np.asarray(points, dtype=float) @ affine[:3, :3].T + affine[:3, 3]
    return transformed


def convert_lps_to_corner_mm(scan: Grid, points_lps: ArrayLike) -> Floats:
    return (scan.to_index(points_lps) + 0.5) * scan.spacing_mm


def convert_corner_mm_to_lps(scan: Grid, points_mm: ArrayLike) -> Floats:
    return scan.to_lps(np.asarray(points_mm) / scan.spacing_mm - 0.5)
