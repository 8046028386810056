"""The baseline's map: the high-b signal relative to the gland's median."""

import numpy as np

from prostate_demo.imaging.filters import blur
from prostate_demo.imaging.geometry import Floats, Mask
from prostate_demo.imaging.volume import Image

SMOOTHING_MM = 2.0
NEUTRAL_HIGH_B = 1.4  # times the gland's median
HIGH_B_RANGE = (0.5, 3.0)


def compute_gland_median(image: Image, gland: Mask) -> float:
    """Return the median of the gland's positive voxels, or 1 if it has none."""
    values = image.data[gland]
    measured = values[values > 0]
    return float(np.median(measured)) if measured.size else 1.0


def compute_relative_high_b(hbv: Image, gland: Mask) -> Floats:
    """Return the high-b signal divided by its gland median, smoothed."""
    return blur(hbv.data / compute_gland_median(hbv, gland), SMOOTHING_MM, hbv.grid.spacing_mm)


def compute_log_odds(hbv: Image, gland: Mask) -> Floats:
    """Return the log-odds of cancer that weights of format version 1 add to their logits."""
    odds: Floats = np.log(compute_relative_high_b(hbv, gland).clip(*HIGH_B_RANGE) / NEUTRAL_HIGH_B)
    return odds
