"""The mono-exponential signal model of diffusion: S(b) = S0 exp(-b ADC)."""

from collections.abc import Mapping

import numpy as np

from prostate_demo.imaging.geometry import Floats
from prostate_demo.imaging.volume import Image

HIGH_B = 1400.0  # s/mm², as in Hung et al. 2024
# Diffusion's echo time is about 0.6 of the T2's, so it has that power of the T2 contrast.
ECHO_TIME_RATIO = 0.6
FREE_WATER_ADC = 4000.0  # with room for noise; nothing in the body diffuses faster
NOISE_FLOOR = 0.07  # of the bright tissue at the low_b b


def compute_attenuation(b: float, adc: Floats | float) -> Floats:
    """Return the fraction of signal that remains at `b` s/mm², for an ADC in 1e-6 mm²/s."""
    return np.asarray(np.exp(-b * 1e-6 * adc))


def fit_diffusion(images: Mapping[float, Image]) -> tuple[Image, Image]:
    """ADC and a computed b = 1400 image, from two or more b-values on one grid.

    Both are zero where there is only noise to fit, as on a scanner's own maps.
    """
    low_b = images[min(images)]
    bright = float(np.percentile(low_b.data, 99))
    b_values = np.array(list(images), dtype=np.float32)
    logs = np.log(np.maximum([image.data for image in images.values()], np.float32(1e-3 * bright)))
    centered = b_values - b_values.mean()
    slope = np.tensordot(centered, logs, axes=1) / (centered @ centered)
    adc = np.clip(-1e6 * slope, 0, FREE_WATER_ADC)
    hbv = np.exp(logs.mean(axis=0)) * compute_attenuation(HIGH_B - float(b_values.mean()), adc)
    measured = low_b.data > NOISE_FLOOR * bright
    return Image(adc * measured, low_b.grid), Image(hbv * measured, low_b.grid)
