"""Locates a lesion among the 38 prostate sectors of PI-RADS v2.1.

Each axial section is mapped to a unit disc. The angle is in degrees from anterior, positive to
the patient's left, and the radius is the fraction of the way from the centroid to the capsule.
"""

from dataclasses import dataclass

import numpy as np

from prostate_demo.detection.lesions import Lesion
from prostate_demo.imaging.volume import LabelMap

INNER_RADIUS = 0.62  # the schematic boundary between the transition and peripheral zones
_BOUNDARY_MARGIN = 0.1  # keeps a point visibly inside its zone
_RAY_HALF_ANGLE_DEGREES = 10


@dataclass(frozen=True)
class Sector:
    """An annular sector of one side."""

    name: str
    zone: str
    angles: tuple[float, float]
    radii: tuple[float, float]


@dataclass(frozen=True, slots=True)
class SectorPosition:
    sector: Sector
    angle: float
    radius: float


_STROMA = Sector("AFS", "anterior stroma", (0, 30), (INNER_RADIUS, 1))
_CENTRAL_ZONE = Sector("CZ", "central zone", (135, 180), (0.3, INNER_RADIUS))
_COMMON_SECTORS = (
    _STROMA,
    Sector("PZa", "peripheral zone", (30, 90), (INNER_RADIUS, 1)),
    Sector("PZpl", "peripheral zone", (90, 145), (INNER_RADIUS, 1)),
    Sector("PZpm", "peripheral zone", (145, 180), (INNER_RADIUS, 1)),
    Sector("TZa", "transition zone", (0, 90), (0, INNER_RADIUS)),
    Sector("TZp", "transition zone", (90, 180), (0, INNER_RADIUS)),
)
# Where two sectors overlap, the first applies.
SECTORS = {
    "base": (_CENTRAL_ZONE, *_COMMON_SECTORS),
    "mid": _COMMON_SECTORS,
    "apex": _COMMON_SECTORS,
}


def locate_sector(lesion: Lesion, gland: LabelMap) -> SectorPosition:
    """Return the lesion's position in its section, and the sector there.

    The direction comes from the lesion's position. The radius is moved into the band of the zone
    that the segmentation gives, since the real boundary between zones differs from the schematic.
    """
    angle, radius = _compute_polar_position(gland, lesion.point_lps)
    is_stroma = angle <= _STROMA.angles[1] and radius > INNER_RADIUS
    if lesion.zone == "peripheral" or is_stroma:
        radius = float(np.clip(radius, INNER_RADIUS + _BOUNDARY_MARGIN, 1 - _BOUNDARY_MARGIN))
    else:
        radius = min(radius, INNER_RADIUS - _BOUNDARY_MARGIN)
    sector = next(
        sector
        for sector in SECTORS[lesion.level]
        if sector.angles[0] <= angle <= sector.angles[1]
        and sector.radii[0] <= radius <= sector.radii[1]
    )
    return SectorPosition(sector, angle if lesion.side == "left" else -angle, radius)


def _compute_polar_position(gland: LabelMap, point_lps: tuple[float, ...]) -> tuple[float, float]:
    """Return the unsigned angle and the radius, in the nearest slice that holds gland."""
    index = gland.grid.to_index(point_lps)
    slice_indices = np.flatnonzero(gland.data.any(axis=(1, 2)))
    voxels = np.argwhere(gland.data[slice_indices[np.abs(slice_indices - index[0]).argmin()]])
    # The point goes last. Dividing by the section's extent makes an ellipse a circle.
    offsets = (np.vstack([voxels, index[1:]]) - voxels.mean(axis=0)) / (np.ptp(voxels, axis=0) + 1)
    positions = -offsets[:, 0] + 1j * offsets[:, 1]
    point = positions[-1]
    on_ray = np.abs(np.angle(positions * point.conjugate(), deg=True)) <= _RAY_HALF_ANGLE_DEGREES
    capsule_distance = max(float(np.abs(positions[on_ray]).max()), 1e-9)
    return abs(float(np.angle(point, deg=True))), float(abs(point)) / capsule_distance
