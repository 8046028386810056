"""A linear classifier that tells an upright axial T2 from a flipped one or from diffusion.

Its coefficients are fitted by `prostate_demo.training.anatomy_classifier`. They do not depend on
the networks' weights.
"""

from functools import cache
from pathlib import Path

import numpy as np

from prostate_demo.imaging.filters import blur
from prostate_demo.imaging.geometry import Box, Floats, Grid
from prostate_demo.imaging.volume import Image

COEFFICIENTS_PATH = Path(__file__).with_name("anatomy.npz")
# The classes other than an upright T2, each as the predicate of a sentence about the image.
FAULTS = {
    "front_back": "is flipped from front to back",
    "head_foot": "has its slices in reverse order",
    "front_back_head_foot": "is flipped from front to back and from head to foot",
    "transposed": "is rotated by 90 degrees",
    "adc": "is an ADC map, not a T2",
    "hbv": "is a diffusion-weighted (high-b) image, not a T2",
}
MIN_REFUSAL_LOG_ODDS = 2.5
MIN_FLAG_LOG_ODDS = 0.0
THUMBNAIL_SHAPE = (7, 32, 32)
THUMBNAIL_MARGIN_MM = (9.0, 18.0, 18.0)
LOCAL_SIGMA_VOXELS = (1.5, 5.0, 5.0)


def classify_anatomy(image: Image, grid: Grid, gland_box: Box) -> tuple[str, float]:
    """Return the most probable key of `FAULTS`, and its log odds against an upright T2.

    Args:
        image: The image that was given as the T2.
        grid: A grid parallel to that of `image`.
        gland_box: The bounding box of the gland on `grid`.
    """
    log_odds = _load_coefficients() @ extract_features(create_thumbnail(image, grid, gland_box))
    return list(FAULTS)[log_odds.argmax()], float(log_odds.max())


def create_thumbnail(image: Image, grid: Grid, gland_box: Box) -> Floats:
    """Resample the gland and its surroundings to `THUMBNAIL_SHAPE`, whatever its size."""
    box = gland_box.expand(THUMBNAIL_MARGIN_MM)
    return image.resample(grid.cover_box(box, THUMBNAIL_SHAPE)).data


def extract_features(thumbnail: Floats) -> Floats:
    """Return local contrast and its two gradient magnitudes, pooled, and a constant 1.

    Local contrast is invariant to gain and nearly so to coil shading. Left and right are averaged,
    because the pelvis is symmetric.
    """
    is_scanned = thumbnail > 0
    signal = np.sqrt(np.maximum(thumbnail, 0) / max(float(thumbnail.max()), 1e-30))
    weight, total, squares = (
        blur(values, LOCAL_SIGMA_VOXELS, np.ones(3)) for values in (is_scanned, signal, signal**2)
    )
    mean = total / (weight + 1e-6)
    deviation = np.sqrt(np.maximum(squares / (weight + 1e-6) - mean**2, 0)) + 1e-3
    contrast = np.clip((signal - mean) / deviation, -3, 3) * is_scanned
    channels = np.stack([contrast, *(2 * np.abs(np.gradient(contrast, axis=(1, 2))))])
    size = THUMBNAIL_SHAPE[1] // 2
    pooled = channels.reshape(-1, size, 2, size, 2).mean(axis=(2, 4))
    return np.append((pooled + pooled[..., ::-1])[..., : size // 2] / 2, np.float32(1))


@cache
def _load_coefficients() -> Floats:
    with np.load(COEFFICIENTS_PATH) as archive:
        return np.asarray(archive["coefficients"], dtype=np.float32)
