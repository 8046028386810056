"""Stacks DICOM frames into a volume."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from prostate_demo.errors import CaseError
from prostate_demo.imaging.geometry import Floats
from prostate_demo.imaging.orientation import LPS_FROM_RAS, FileLayout
from prostate_demo.imaging.volume import Image
from prostate_demo.io.dicom_frames import DicomFrame, read_pixels
from prostate_demo.io.series import to_image, validate_layout

POSITION_TOLERANCE_MM = 0.05
STEP_TOLERANCE_MM = 0.01
SLICE_GAP_TOLERANCE = 0.1  # as a fraction of the median gap


@dataclass(frozen=True, slots=True, eq=False)
class FrameStack:
    slices: list[list[DicomFrame]]  # the frames at each position, in order along the normal
    layout: FileLayout

    @property
    def repeat_count(self) -> int:
        return max(map(len, self.slices))

    def read(
        self, signal_rank: int | None = None, is_adc: bool = False
    ) -> tuple[Image, FileLayout]:
        """Decode the volume. Raises `CaseError` if a file is damaged.

        Args:
            signal_rank: Which frame to take at each position, counted from 0 for the brightest.
                If None, the frames at each position are averaged.
            is_adc: Whether the values are physical, in which case MONOCHROME1 may describe only
                how to display them.
        """
        voxels = np.empty(self.layout.shape[::-1], dtype=np.float32)
        read_cached_pixels = cache(read_pixels)

        def read_frame(frame: DicomFrame) -> Floats:
            values: Floats = read_cached_pixels(frame.path)[frame.index].astype(np.float32)
            if (frame.slope, frame.intercept) != (1, 0):
                values = values * np.float32(frame.slope) + np.float32(frame.intercept)
            return values

        is_inverted = self.slices[0][0].is_inverted
        for index, frames in enumerate(self.slices):
            planes = list(map(read_frame, frames))
            if signal_rank is not None:
                planes = [sorted(planes, key=np.sum, reverse=not is_inverted)[signal_rank]]
            voxels[index] = planes[0] if len(planes) == 1 else np.mean(planes, axis=0)
        # Tissue and air lie in the lower half of an ADC map's range, unless it is inverted.
        if is_inverted and (not is_adc or 2 * np.median(voxels) > voxels.min() + voxels.max()):
            voxels = voxels.max() - voxels
        return to_image(voxels.T, self.layout), self.layout


def split_by_geometry(frames: Sequence[DicomFrame]) -> list[list[DicomFrame]]:
    """Group frames of equal size, spacing and orientation, largest group first."""
    groups: list[list[DicomFrame]] = []
    for frame in frames:
        group = next((group for group in groups if _is_parallel(group[0], frame)), None)
        if group is None:
            groups.append(group := [])
        group.append(frame)
    return sorted(groups, key=len, reverse=True)


def build_stack(frames: Sequence[DicomFrame], label: str) -> FrameStack:
    """Sort one group of `split_by_geometry` into slices, from the headers alone.

    Raises:
        CaseError: Naming `label`, if a slice is missing or `validate_layout` refuses the volume.
    """
    header, steps = frames[0].header, frames[0].steps_lps
    shape = (int(header.Columns), int(header.Rows))
    if steps is None or any(frame.position_lps is None for frame in frames):
        return FrameStack([], validate_layout(label, (*shape, len(frames)), None))
    positions = np.array([frame.position_lps for frame in frames])
    normal = np.cross(*steps)
    offsets_mm = positions @ normal / max(float(np.linalg.norm(normal)), 1e-9)
    order = np.argsort(offsets_mm, kind="stable")
    gaps_mm = np.diff(offsets_mm[order])
    is_new_slice = gaps_mm > POSITION_TOLERANCE_MM
    groups = np.split(order, np.flatnonzero(is_new_slice) + 1)
    gaps_mm = gaps_mm[is_new_slice]
    if gaps_mm.size and np.ptp(gaps_mm) > SLICE_GAP_TOLERANCE * np.median(gaps_mm):
        raise CaseError(
            f"A slice is missing from {label}, whose gaps range from {gaps_mm.min():.1f} to "
            f"{gaps_mm.max():.1f} mm: export the whole series again."
        )
    affine, origin = np.eye(4), positions[order[0]]
    slice_step = (positions[order[-1]] - origin) / max(len(groups) - 1, 1)
    affine[:3] = np.column_stack([*steps, slice_step, origin])
    full_shape = (*shape, len(groups), len(frames) // len(groups))
    layout = validate_layout(label, full_shape, LPS_FROM_RAS @ affine)
    return FrameStack([[frames[index] for index in group] for group in groups], layout)


def _is_parallel(first: DicomFrame, second: DicomFrame) -> bool:
    if (first.header.Rows, first.header.Columns) != (second.header.Rows, second.header.Columns):
        return False
    if first.steps_lps is None or second.steps_lps is None:
        return first.steps_lps is second.steps_lps
    return bool(np.abs(first.steps_lps - second.steps_lps).max() <= STEP_TOLERANCE_MM)
