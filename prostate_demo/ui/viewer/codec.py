"""Lossless compression of a layer's voxels. `frontend/layers.js` decodes it."""

from typing import Any

import numpy as np
from isal import isal_zlib
from numpy.typing import NDArray

DIFFERENCE_BIAS = 128  # keeps the high byte of a small negative difference at 0


def encode_levels(levels: NDArray[Any]) -> bytes:
    """Deflate the differences between consecutive voxels, low bytes first, then high bytes.

    For a scan this is about 30% smaller than deflating the voxels.

    Args:
        levels: uint8 or little-endian uint16. The differences wrap around.
    """
    differences = np.diff(levels.ravel(), prepend=levels.dtype.type(0)) + DIFFERENCE_BIAS
    planes = differences.view(np.uint8).reshape(-1, levels.itemsize).T
    return isal_zlib.compress(planes.tobytes(), 1)
