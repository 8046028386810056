"""Detection and removal of an intensity offset, as z-scoring or a rescale intercept leaves.

A magnitude image is never negative, and is near 0 in air, gas and cortical bone. Its minimum
therefore estimates the offset. Voxels that are exactly 0 are padding, and are left unchanged.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from prostate_demo.imaging.case import Case, Role
from prostate_demo.imaging.volume import Image

# Of the 99th percentile. The noise floor of an acquired high-b image reaches 0.3.
MAX_MINIMUM_FRACTION: dict[Role, float] = {"t2": 0.2, "hbv": 0.45}
MAX_NEGATIVE_FRACTION = 0.2  # of the voxels; spline interpolation leaves a few below 0
SAMPLE_COUNT = 100_000


def estimate_offsets(case: Case) -> dict[Role, float]:
    """Return the offset of the T2 and of the high-b image, for each that has one."""
    offsets = {}
    for role, max_fraction in MAX_MINIMUM_FRACTION.items():
        if image := case.images.get(role):
            step = int(np.sqrt(image.data.size / SAMPLE_COUNT)) + 1
            sample = image.data[:, ::step, ::step]
            if not (sample := sample[sample != 0]).size:
                continue
            is_raised = sample.min() > max_fraction * np.percentile(sample, 99)
            if is_raised or (sample < 0).mean() > MAX_NEGATIVE_FRACTION:
                offsets[role] = float(image.data[image.data != 0].min())
    return offsets


def subtract_offsets(case: Case, offsets: Mapping[Role, float]) -> Case:
    """Return `case` with `offsets` subtracted, or `case` itself if there are none."""
    if not offsets:
        return case
    images = case.images
    for role, offset in offsets.items():
        data = images[role].data
        images[role] = Image((data - np.float32(offset)) * (data != 0), images[role].grid)
    return replace(case, t2=images["t2"], hbv=images.get("hbv"))
