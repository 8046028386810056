"""Everything that the segmenter's tables measure on one case."""

import zlib
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from prostate_demo.datasets.layouts import LabeledCase
from prostate_demo.errors import CaseError
from prostate_demo.evaluation.metrics.gland_scores import (
    ScoredSlice,
    compute_zone_dice,
    score_slices,
)
from prostate_demo.evaluation.metrics.overlap import (
    SegmentationMetrics,
    compute_dice,
    compute_metrics_by_part,
)
from prostate_demo.imaging.case import Case, Reference
from prostate_demo.imaging.geometry import compute_bounding_region
from prostate_demo.imaging.volume import LabelMap
from prostate_demo.pipeline import Models
from prostate_demo.segmentation.passes import SamplingMethod
from prostate_demo.segmentation.quality import CaseMeasures
from prostate_demo.segmentation.result import Segmentation
from prostate_demo.simulation.acquisitions import ACQUISITIONS
from prostate_demo.simulation.artifacts import add_motion, add_noise

# Clean scans alone span too narrow a range of Dice to fit the case regression to.
CORRUPTION_LEVELS = ((add_noise, 0.7), (add_noise, 1.6), (add_motion, 0.5), (add_motion, 1.2))
REDUCED_PASS_COUNTS = (10, 4)
_CROP_MARGIN_VOXELS = (0, 32, 32)

type CaseSample = tuple[CaseMeasures, float]  # with the true Dice


@dataclass(frozen=True, slots=True, eq=False)
class Trial:
    """
    Attributes:
        gland: The outline, cropped in plane to itself and `reference`.
        metrics: By outline ("stage 1", or a sampling method), then by part of the gland.
        corrupted: The same scan under one of `CORRUPTION_LEVELS`, unless that was refused.
        dice_changes: Under one of the simulated protocols, and with each reduced pass count.
        cancer_fractions: Of the cancer inside the reference gland, the fraction that is inside
            the outline, and the fraction that has the reference's zone.
    """

    gland: LabelMap
    reference: LabelMap
    metrics: dict[str, dict[str, SegmentationMetrics]]
    zone_dice: dict[str, float]
    slices: dict[SamplingMethod, list[ScoredSlice]]
    cases: dict[SamplingMethod, CaseSample]
    corrupted: list[CaseSample]
    dice_changes: dict[str, float]
    cancer_fractions: dict[str, float]
    is_ensemble: bool


def run_trial(models: Models, labeled: LabeledCase) -> Trial | None:
    """Return None if the case has no gland label.

    Each case gets one corruption and one simulated protocol, chosen by its name.

    Raises:
        CaseError: If the pipeline refuses the unchanged scan.
    """
    case, reference = labeled.load()
    if not (truth := reference.gland) or not truth.data.any():
        return None
    result = models.analyze(case).segmentation
    results: dict[SamplingMethod, Segmentation] = {
        "variable-input": result,
        "dropout": models.segmenter.segment(case.t2, "dropout"),
    }
    outlines: dict[str, LabelMap] = {
        "stage 1": LabelMap.from_array(result.stage1.resample(truth.grid).data > 0.5, truth.grid)
    }
    outlines |= {method: item.pad_to_image_grid(item.gland) for method, item in results.items()}
    gland, zones = outlines["variable-input"], result.pad_to_image_grid(result.zones)
    dice, choice = compute_dice(gland.mask, truth.mask), zlib.crc32(labeled.name.encode())

    t2_only = replace(case, adc=None, hbv=None)
    corrupt, strength = CORRUPTION_LEVELS[choice % len(CORRUPTION_LEVELS)]
    protocol, acquire = [*ACQUISITIONS.items()][choice % len(ACQUISITIONS)]
    t2, acquired_truth = acquire(case, truth)
    acquired = _score_unless_refused(models, replace(t2_only, t2=t2), acquired_truth)
    dice_changes = {protocol: (acquired[0][1] if acquired else 0.0) - dice}
    for count in REDUCED_PASS_COUNTS:
        reduced = models.segmenter.segment(case.t2, pass_count=count)
        dice_changes[f"{count} passes"] = _score_case(reduced, truth)[1] - dice
    _, *in_plane = compute_bounding_region(gland.mask | truth.mask, _CROP_MARGIN_VOXELS)
    region = (slice(0, truth.grid.shape[0]), *in_plane)
    return Trial(
        gland=LabelMap(gland.data[region].copy(), gland.grid.crop(region)),
        reference=LabelMap(truth.data[region].copy(), truth.grid.crop(region)),
        metrics={name: compute_metrics_by_part(item, truth) for name, item in outlines.items()},
        zone_dice=compute_zone_dice(zones, reference.zones) if reference.zones else {},
        slices={method: score_slices(item, truth) for method, item in results.items()},
        cases={method: _score_case(item, truth) for method, item in results.items()},
        corrupted=_score_unless_refused(models, corrupt(t2_only, strength), truth),
        dice_changes=dice_changes,
        cancer_fractions=_measure_cancer_fractions(zones, reference),
        is_ensemble=len(models.segmenter.stage2) > 1,
    )


def _score_case(result: Segmentation, truth: LabelMap) -> CaseSample:
    measures = CaseMeasures.from_slices([item.measures for item in result.slices])
    return measures, compute_dice(result.pad_to_image_grid(result.gland).mask, truth.mask)


def _score_unless_refused(models: Models, case: Case, truth: LabelMap) -> list[CaseSample]:
    with suppress(CaseError):
        return [_score_case(models.analyze(case).segmentation, truth)]
    return []


def _measure_cancer_fractions(zones: LabelMap, reference: Reference) -> dict[str, float]:
    if not (reference.lesions and reference.zones):
        return {}
    cancer = reference.lesions.mask & reference.zones.mask
    if not cancer.any():
        return {}
    predicted, expected = zones.data[cancer], reference.zones.data[cancer]
    return {
        "inside the outline": float(np.mean(predicted > 0)),
        "in the reference's zone": float(np.mean(predicted == expected)),
    }
