"""Overlap and surface distances between two masks."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage, spatial

from prostate_demo.imaging.geometry import Floats, Mask, compute_bounding_region
from prostate_demo.imaging.volume import LabelMap

PARTS = ("whole", "apex", "base")
METRICS = ("dice", "msd_mm", "hd_mm", "hd95_mm")


@dataclass(frozen=True, slots=True)
class SegmentationMetrics:
    """Distances are between the centers of surface voxels, and None if either mask is empty."""

    dice: float
    msd_mm: float | None  # mean surface distance, both directions pooled
    hd_mm: float | None
    hd95_mm: float | None


def compute_dice(first: Mask, second: Mask) -> float:
    """Two empty masks agree, and score 1."""
    total = np.count_nonzero(first) + np.count_nonzero(second)
    return float(2 * np.count_nonzero(first & second) / total) if total else 1.0


def compute_segmentation_metrics(
    first: Mask, second: Mask, spacing_mm: Floats
) -> SegmentationMetrics:
    """For volumes or for single slices."""
    if not (first.any() and second.any()):
        return SegmentationMetrics(compute_dice(first, second), None, None, None)
    region = compute_bounding_region(first | second)
    a, b = (
        np.argwhere(mask & ~ndimage.binary_erosion(mask)) * spacing_mm
        for mask in (first[region], second[region])
    )
    distances = np.concatenate([spatial.KDTree(a).query(b)[0], spatial.KDTree(b).query(a)[0]])
    values = (distances.mean(), distances.max(), np.percentile(distances, 95))
    return SegmentationMetrics(compute_dice(first, second), *map(float, values))


def compute_metrics_by_part(
    predicted: LabelMap, reference: LabelMap
) -> dict[str, SegmentationMetrics]:
    """Apex and base are the outer thirds of the reference's slices, and all that lies beyond."""
    indices = np.flatnonzero(reference.data.any(axis=(1, 2)))
    third = max(round((indices[-1] - indices[0] + 1) / 3), 1)
    spans = (slice(None), slice(None, indices[0] + third), slice(indices[-1] + 1 - third, None))
    return {
        part: compute_segmentation_metrics(
            predicted.mask[span], reference.mask[span], reference.grid.spacing_mm
        )
        for part, span in zip(PARTS, spans, strict=True)
    }
