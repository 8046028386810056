"""Candidates are the score's local maxima (Hung et al. 2024, section 5.2)."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from prostate_demo.imaging.geometry import Floats, compute_bounding_region
from prostate_demo.imaging.morphology import find_components
from prostate_demo.imaging.volume import Image
from prostate_demo.settings import Settings

MIN_DISTANCE_MM = 8.0
PEAK_MERGE_DISTANCE_MM = 25.0
PEAK_MERGE_SADDLE_RATIO = 0.95  # of the lower peak


class Thresholds(Settings):
    """The rule that the sliders, the lesion table and the evaluation share."""

    score: float
    uncertainty: float = 1.0

    def is_met_by(self, score: float, uncertainty: float) -> bool:
        return score >= self.score and uncertainty <= self.uncertainty


def find_peaks(score: Image, floor: float) -> NDArray[np.intp]:
    """Return the (n, 3) indices of the local maxima from `floor` up, in descending order.

    A plateau gives one peak, at its center. A peak is suppressed by a higher one within
    `MIN_DISTANCE_MM`, or within `PEAK_MERGE_DISTANCE_MM` if no saddle separates them.
    """
    if not (is_high := score.data >= floor).any():
        return np.empty((0, 3), dtype=np.intp)
    bounds = compute_bounding_region(is_high)
    values, spacing_mm = score.data[bounds], score.grid.spacing_mm
    is_maximum = is_high[bounds] & (values == ndimage.maximum_filter(values, size=3))
    peaks = []
    for region, plateau in find_components(is_maximum):
        voxels = np.argwhere(plateau) + np.array([part.start for part in region])
        offsets_mm = np.linalg.norm((voxels - voxels.mean(axis=0)) * spacing_mm, axis=1)
        peaks.append(voxels[offsets_mm.argmin()])
    accepted = np.empty((0, 3), dtype=np.intp)
    for peak in sorted(peaks, key=lambda index: -values[tuple(index)]):
        distances_mm = np.linalg.norm((accepted - peak) * spacing_mm, axis=1)
        if (distances_mm < MIN_DISTANCE_MM).any():
            continue
        neighbors = accepted[distances_mm < PEAK_MERGE_DISTANCE_MM]
        if not (
            _find_path_minimum(values, peak, neighbors)
            >= PEAK_MERGE_SADDLE_RATIO * values[tuple(peak)]
        ).any():
            accepted = np.vstack([accepted, peak])
    return accepted + np.array([part.start for part in bounds])


def _find_path_minimum(values: Floats, start: NDArray[np.intp], ends: NDArray[np.intp]) -> Floats:
    steps = np.linspace(0, 1, 25)[:, None, None]
    paths = np.rint(start + steps * (ends - start)).astype(np.intp)
    minima: Floats = values[paths[..., 0], paths[..., 1], paths[..., 2]].min(axis=0)
    return minima
