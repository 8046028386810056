"""PI-CAI's detection map: separate blobs, each filled with its candidate's score."""

from collections.abc import Container

import numpy as np
from scipy import ndimage

from prostate_demo.detection.lesions import Lesion
from prostate_demo.detection.result import Detection
from prostate_demo.imaging.morphology import FULL_CONNECTIVITY
from prostate_demo.imaging.volume import Image


def build_detection_map(detection: Detection, lesions: Container[Lesion] | None = None) -> Image:
    """Draw `lesions`, by default every candidate, in descending order of score.

    Touching blobs would count as one, so each keeps one voxel clear of those before it.
    """
    grid = detection.score.grid
    values = np.zeros(grid.shape, dtype=np.float32)
    occupied = np.zeros(np.add(grid.shape, 2), dtype=bool)  # padded, to hold a border at the edge
    for lesion, extent in zip(detection.lesions, detection.extents, strict=True):
        if lesions is not None and lesion not in lesions:
            continue
        blob, origin = extent.mask, [part.start for part in extent.region]
        peak = tuple(np.rint(grid.to_index(lesion.point_lps)).astype(np.intp) - origin)
        window = occupied[tuple(slice(part.start, part.stop + 2) for part in extent.region)]
        blocked = window[1:-1, 1:-1, 1:-1]
        if blocked[peak]:
            continue
        if (blob & blocked).any():
            labels, _ = ndimage.label(blob & ~blocked, FULL_CONNECTIVITY)
            blob = labels == labels[peak]
        values[extent.region][blob] = lesion.score
        for offset in np.ndindex(FULL_CONNECTIVITY.shape):
            window[tuple(map(slice, offset, np.add(offset, blob.shape)))] |= blob
    return Image(values, grid)
