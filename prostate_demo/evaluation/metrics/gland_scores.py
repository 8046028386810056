"""Scores outlines against their references, case by case and together."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from prostate_demo.evaluation.metrics.intervals import Estimate, estimate_mean
from prostate_demo.evaluation.metrics.overlap import (
    METRICS,
    PARTS,
    SegmentationMetrics,
    compute_dice,
    compute_segmentation_metrics,
)
from prostate_demo.imaging.volume import LabelMap, Zone
from prostate_demo.segmentation.measures import SliceMeasures
from prostate_demo.segmentation.result import Segmentation

type GlandScores = dict[str, dict[str, Estimate]]  # by part, then by metric


@dataclass(frozen=True, slots=True)
class ScoredSlice:
    measures: SliceMeasures
    dice: float
    hd_mm: float | None  # None where the reference has no gland on the slice


def summarize_gland_scores(cases: Sequence[dict[str, SegmentationMetrics]]) -> GlandScores:
    """Return means over cases. A case without an outline has no distance, and lowers its n."""
    return {
        part: {
            metric: estimate_mean(values)
            for metric in METRICS
            if (values := [v for case in cases if (v := getattr(case[part], metric)) is not None])
        }
        for part in PARTS
    }


def compute_zone_dice(predicted: LabelMap, reference: LabelMap) -> dict[str, float]:
    return {
        zone.name.lower(): compute_dice(predicted.data == zone, reference.data == zone)
        for zone in Zone
    }


def score_slices(segmentation: Segmentation, reference: LabelMap) -> list[ScoredSlice]:
    """Each slice on which a gland was predicted, including those where there is none."""
    predicted, truth = segmentation.pad_to_image_grid(segmentation.gland).mask, reference.mask
    pixel_mm = np.asarray(reference.grid.spacing_mm[1:])
    return [
        ScoredSlice(item.measures, result.dice, result.hd_mm)
        for item in segmentation.slices
        for result in [
            compute_segmentation_metrics(
                predicted[item.measures.index], truth[item.measures.index], pixel_mm
            )
        ]
    ]
