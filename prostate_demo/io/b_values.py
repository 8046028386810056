"""Groups diffusion volumes by b-value, and handles those whose b-value is unknown."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from prostate_demo.imaging.volume import Image

B_VALUE_STEP = 50  # the actual b-values of one shell's directions differ by less
# Measured on 33 patients: at least 1.24 for b = 0, and at most 1.18 for b = 1400.
MAX_HIGH_B_ADC_RATIO = 1.2


def group_by_shell(b_values: Sequence[float]) -> dict[float, list[int]]:
    """Return the indices into `b_values` of each shell, keyed by its mean b-value, ascending."""
    shells: defaultdict[int, list[int]] = defaultdict(list)
    for index, b_value in enumerate(b_values):
        shells[round(b_value / B_VALUE_STEP)].append(index)
    return {
        float(np.mean([b_values[index] for index in indices])): indices
        for _, indices in sorted(shells.items())
    }


def describe_signal_rank(rank: int, volume_count: int) -> str:
    """Return the label suffix of the volume with the given 0-based rank by descending signal."""
    return f"volume {rank + 1} of {volume_count} by signal"


def has_low_b_contrast(image: Image, adc: Image) -> bool:
    """Return whether fluid is the brightest tissue in `image`, as it is only at a low b-value."""
    center = tuple(slice(size // 4, size - size // 4) for size in image.grid.shape)
    cropped = image.crop(center)
    adc_values = adc.resample(cropped.grid).data
    signal, adc_values = cropped.data[adc_values > 0], adc_values[adc_values > 0]
    if not signal.size:
        return False
    brightest_adc = np.median(adc_values[signal >= np.percentile(signal, 95)])
    return bool(brightest_adc > MAX_HIGH_B_ADC_RATIO * np.median(adc_values))
