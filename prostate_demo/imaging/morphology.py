"""Operations on masks, in millimeters."""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from prostate_demo.imaging.geometry import Floats, Mask, Region, compute_bounding_region

FULL_CONNECTIVITY = np.ones((3, 3, 3), dtype=bool)  # faces, edges and corners


def dilate_mask(mask: Mask, distance_mm: float, spacing_mm: Floats) -> Mask:
    """Return the voxels whose center is within `distance_mm` of a voxel of `mask`."""
    if not mask.any():
        return mask
    radius_mm = distance_mm + 1e-3
    radii = (radius_mm / spacing_mm).astype(int)
    region, dilated = compute_bounding_region(mask, radii), np.zeros_like(mask)
    padded, shape = np.pad(mask[region], np.c_[radii, radii]), mask[region].shape
    # A ball is a set of runs along the last axis. Shifting the mask once for each run is many
    # times faster than a distance transform.
    runs = []
    for start in np.ndindex(*(2 * radii[:-1] + 1)):
        offset_mm = np.linalg.norm((start - radii[:-1]) * spacing_mm[:-1])
        if offset_mm <= radius_mm:
            runs.append((int(np.sqrt(radius_mm**2 - offset_mm**2) / spacing_mm[-1]), start))
    shifts = np.lib.stride_tricks.sliding_window_view(padded, shape[-1], axis=-1)
    widened, width = shifts[..., radii[-1], :].copy(), 0
    for half_width, start in sorted(runs):
        while width < half_width:
            width += 1
            widened |= shifts[..., radii[-1] - width, :] | shifts[..., radii[-1] + width, :]
        dilated[region] |= widened[tuple(map(slice, start, np.add(start, shape[:-1])))]
    return dilated


def find_components(mask: Mask) -> Iterator[tuple[Region, Mask]]:
    """Yield each 26-connected component's bounding region, and its mask in that region."""
    labels, _ = ndimage.label(mask, FULL_CONNECTIVITY)
    for label, region in enumerate(ndimage.find_objects(labels), start=1):
        if region is not None:
            yield region, labels[region] == label


def find_largest_component(mask: Mask) -> Mask:
    if not mask.any():
        return mask
    region, largest = compute_bounding_region(mask), np.zeros_like(mask)
    labels, count = ndimage.label(mask[region])
    if count < 2:
        return mask
    largest[region] = labels == 1 + np.bincount(labels[mask[region]])[1:].argmax()
    return largest
