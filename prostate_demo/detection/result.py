"""A detector's result: its maps inside the searched region, and their candidates."""

from dataclasses import dataclass

import numpy as np

from prostate_demo.detection.calibration import DetectorCalibration
from prostate_demo.detection.candidates import Thresholds, find_peaks
from prostate_demo.detection.lesions import (
    SCORE_FLOOR,
    Extent,
    Lesion,
    compute_extent,
    describe_lesion,
)
from prostate_demo.detection.settings import DEFAULT_EXTENT_RULE, ExtentRule
from prostate_demo.imaging.case import Case
from prostate_demo.imaging.geometry import Mask, compute_bounding_region
from prostate_demo.imaging.morphology import dilate_mask
from prostate_demo.imaging.volume import Image, LabelMap

SEARCH_MARGIN_MM = 2.0  # lesions cross the capsule


@dataclass(frozen=True, slots=True, eq=False)
class ScoreMaps:
    """`disagreement` is the standard deviation of an ensemble's scores; None for one network."""

    score: Image
    uncertainty: Image
    disagreement: Image | None = None


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Detection:
    """The maps are on the zones' grid, and zero outside `searched`.

    Attributes:
        lesions: Every candidate, in descending order of score.
        extents: The voxels of each candidate.
        thresholds: The defaults, which decide `Lesion.reported`.
        cancer_probability: That the patient has significant cancer; None without a calibration.
    """

    score: Image
    uncertainty: Image
    disagreement: Image | None
    searched: Mask
    lesions: tuple[Lesion, ...]
    extents: tuple[Extent, ...]
    thresholds: Thresholds
    cancer_probability: float | None = None

    def __repr__(self) -> str:
        reported_count = sum(lesion.reported for lesion in self.lesions)
        return f"Detection({reported_count} reported of {len(self.lesions)} candidates)"


def compute_search_region(zones: LabelMap) -> Mask:
    return dilate_mask(zones.mask, SEARCH_MARGIN_MM, zones.grid.spacing_mm)


def build_detection(
    case: Case,
    zones: LabelMap,
    maps: ScoreMaps,
    thresholds: Thresholds,
    searched: Mask | None = None,
    calibration: DetectorCalibration | None = None,
    floor: float = SCORE_FLOOR,
    extent_rule: ExtentRule = DEFAULT_EXTENT_RULE,
) -> Detection:
    """Resample `maps` to the grid of `zones`, mask them with `searched`, and find candidates.

    `searched` defaults to `compute_search_region(zones)`. Candidates score `floor` or more.
    """
    grid, region = zones.grid, compute_search_region(zones) if searched is None else searched

    bounds = compute_bounding_region(region if region.any() else ~region)

    def mask_map(image: Image) -> Image:
        values = np.zeros(grid.shape, np.float32)
        resampled = image.resample(grid.crop(bounds)).data
        np.clip(resampled, 0, 1, out=values[bounds], where=region[bounds])
        return Image(values, grid)

    score, uncertainty = mask_map(maps.score), mask_map(maps.uncertainty)
    disagreement = maps.disagreement and mask_map(maps.disagreement)
    adc, gland_box = case.adc, zones.box
    lesions, extents = [], []
    for rank, peak in enumerate(find_peaks(score, floor), start=1):
        index = tuple(peak)
        value, vacuity = float(score.data[index]), float(uncertainty.data[index])
        extents.append(compute_extent(score, peak, extent_rule))
        lesions.append(
            Lesion(
                rank=rank,
                score=value,
                uncertainty=vacuity,
                reported=thresholds.is_met_by(value, vacuity),
                probability=calibration.lesion.predict(value, bool(case.hbv))
                if calibration
                else None,
                disagreement=float(disagreement.data[index]) if disagreement else None,
                **describe_lesion(peak, extents[-1], zones, gland_box, adc),
            )
        )
    top_score = lesions[0].score if lesions else SCORE_FLOOR
    return Detection(
        score,
        uncertainty,
        disagreement,
        region,
        tuple(lesions),
        tuple(extents),
        thresholds,
        calibration.patient.predict(top_score, bool(case.hbv)) if calibration else None,
    )
