"""The shape of a simulated lesion."""

import numpy as np
from numpy.typing import ArrayLike

from prostate_demo.imaging.geometry import Floats, Grid
from prostate_demo.simulation.fields import sample_smooth_field


def sample_ellipsoid_distance(
    rng: np.random.Generator, grid: Grid, center_mm: Floats, radii_mm: ArrayLike, roughness: float
) -> Floats:
    """Return each voxel's distance from the center of an irregular ellipsoid, in radii."""
    axes = zip(grid.shape, grid.spacing_mm, center_mm, np.broadcast_to(radii_mm, 3), strict=True)
    slices, rows, columns = np.ix_(
        *(((np.arange(size) + 0.5) * step - center) / radius for size, step, center, radius in axes)
    )
    distance = np.sqrt((slices**2 + rows**2 + columns**2).astype(np.float32))
    irregular: Floats = distance * np.exp(float(roughness) * sample_smooth_field(rng, grid, 5))
    return irregular
