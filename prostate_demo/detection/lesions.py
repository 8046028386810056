"""A candidate's row of the lesion table: location, size and ADC."""

from dataclasses import dataclass
from typing import Literal, TypedDict

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from prostate_demo.detection.settings import ExtentRule
from prostate_demo.imaging.geometry import Box, Floats, Mask, Region, compute_bounding_region
from prostate_demo.imaging.morphology import dilate_mask
from prostate_demo.imaging.volume import Image, LabelMap, Zone

type Level = Literal["apex", "mid", "base"]

SCORE_FLOOR = 0.2
WINDOW_MM = 50.0
ZONE_MARGIN_MM = 5.0
CORE_MM = (1.0, 5.0, 5.0)
LEVELS: tuple[Level, ...] = ("apex", "mid", "base")
_ANGLES = np.linspace(0, np.pi, 18, endpoint=False)


@dataclass(frozen=True, slots=True)
class Lesion:
    """A candidate for significant cancer.

    Attributes:
        reported: Whether it meets the default thresholds.
        zone: "peripheral" or "transition".
        side: The patient's.
        diameter_mm: The longest, projected along the slice axis.
        adc: The median around the peak, in 1e-6 mm²/s.
        probability: That it is significant cancer; None if the weights have no calibration.
        disagreement: The standard deviation of the ensemble members' scores; None for one network.
    """

    rank: int
    point_lps: tuple[float, float, float]
    score: float
    uncertainty: float
    reported: bool
    zone: str
    side: Literal["left", "right"]
    level: Level
    diameter_mm: float
    volume_ml: float
    adc: float | None
    probability: float | None = None
    disagreement: float | None = None


@dataclass(frozen=True, slots=True, eq=False)
class Extent:
    """A candidate's voxels: `mask` covers `region` of the score's grid."""

    region: Region
    mask: Mask


class LesionGeometry(TypedDict):
    point_lps: tuple[float, float, float]
    zone: str
    side: Literal["left", "right"]
    level: Level
    diameter_mm: float
    volume_ml: float
    adc: float | None


def describe_lesion(
    peak: NDArray[np.intp], extent: Extent, zones: LabelMap, gland_box: Box, adc: Image | None
) -> LesionGeometry:
    """Return the fields of `Lesion` that do not depend on the detector. `adc` has any grid."""
    grid = zones.grid
    center_mm = (peak + 0.5) * grid.spacing_mm
    height, _, lateral = (center_mm - gland_box.low_mm) / gland_box.size_mm
    core_grid = grid.crop(grid.get_region(Box.from_center(center_mm, CORE_MM)))
    core = adc.resample(core_grid).data if adc else np.zeros(1)
    x, y, z = grid.to_lps(peak).tolist()
    return LesionGeometry(
        point_lps=(x, y, z),
        zone=_classify_zone(zones, peak, extent).name.lower(),
        side="left" if lateral > 0.5 else "right",
        level=LEVELS[int(np.clip(3 * height, 0, 2))],
        diameter_mm=_measure_diameter_mm(extent.mask.any(axis=0), grid.spacing_mm[1:]),
        volume_ml=int(np.count_nonzero(extent.mask)) * grid.voxel_ml,
        adc=float(np.median(core[core > 0])) if (core > 0).any() else None,
    )


def compute_extent(score: Image, peak: NDArray[np.intp], rule: ExtentRule) -> Extent:
    """Return the connected voxels around `peak` whose score is high enough to count as lesion."""
    window = score.grid.get_region(Box.from_center((peak + 0.5) * score.grid.spacing_mm, WINDOW_MM))
    threshold = min(rule.max_score, rule.peak_fraction * score.data[tuple(peak)])
    mask = score.data[window] >= threshold
    occupied = compute_bounding_region(mask)
    labels, _ = ndimage.label(mask[occupied])
    origin = [outer.start + inner.start for outer, inner in zip(window, occupied, strict=True)]
    mask[occupied] = labels == labels[tuple(peak - origin)]
    bounds = compute_bounding_region(mask, (0, *ZONE_MARGIN_MM / score.grid.spacing_mm[1:]))
    region = tuple(
        slice(outer.start + inner.start, outer.start + inner.stop)
        for outer, inner in zip(window, bounds, strict=True)
    )
    return Extent(region, mask[bounds].copy())


def _classify_zone(zones: LabelMap, peak: NDArray[np.intp], extent: Extent) -> Zone:
    """A cancer is dark like the transition zone, so the labels around it take precedence."""
    index = peak[0] - extent.region[0].start
    mask = extent.mask[index]
    ring = dilate_mask(mask, ZONE_MARGIN_MM, zones.grid.spacing_mm[1:]) & ~mask
    counts = np.bincount(zones.data[extent.region][index][ring], minlength=len(Zone) + 1)
    if counts[Zone.PERIPHERAL] > counts[Zone.TRANSITION]:
        return Zone.PERIPHERAL
    return _find_nearest_zone(zones, peak)


def _find_nearest_zone(zones: LabelMap, peak: NDArray[np.intp]) -> Zone:
    if label := zones.data[tuple(peak)]:
        return Zone(label)
    spacing_mm = zones.grid.spacing_mm
    window = zones.grid.get_region(Box.from_center((peak + 0.5) * spacing_mm, 16))
    if not zones.data[window].any():  # another model's candidate can lie far from the gland
        window = zones.grid.get_region(zones.grid.box)
    voxels = np.argwhere(zones.data[window]) + [part.start for part in window]
    nearest = voxels[np.linalg.norm((voxels - peak) * spacing_mm, axis=1).argmin()]
    return Zone(zones.data[tuple(nearest)])


def _measure_diameter_mm(mask: Mask, pixel_mm: Floats) -> float:
    projections = (np.argwhere(mask) * pixel_mm) @ np.stack([np.cos(_ANGLES), np.sin(_ANGLES)])
    return float(np.ptp(projections, axis=0).max() + pixel_mm.mean())
