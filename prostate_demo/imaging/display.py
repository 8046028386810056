"""The gray levels that each sequence is first shown with."""

import numpy as np

from prostate_demo.imaging.case import Role
from prostate_demo.imaging.geometry import Floats, Mask

ADC_WINDOW = (400.0, 2200.0)


def compute_display_window(role: Role, values: Floats, gland: Mask) -> tuple[float, float]:
    """Return the values for black and white, from the gland: an artifact can be far brighter."""
    if role == "adc":
        return ADC_WINDOW
    typical, bright = np.percentile(values[gland], (50, 99.8)).tolist()
    return 0.0, max(bright, (2.6 if role == "t2" else 2.1) * typical, 1e-30)
