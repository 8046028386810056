import numpy as np
import pytest
from scipy.spatial.distance import cdist

from prostate_demo.imaging.morphology import dilate_mask


@pytest.mark.parametrize("seed", range(8))
def test_dilate_mask_matches_pairwise_distances(seed):
    rng = np.random.default_rng(seed)
    shape = (7, 20, 20)[seed % 2 :]
    spacing_mm, mask = rng.choice([0.5, 1, 2.5], len(shape)), np.zeros(shape, dtype=bool)
    mask.flat[rng.integers(mask.size, size=2)] = True
    distances_mm = cdist(np.argwhere(np.ones(shape)) * spacing_mm, np.argwhere(mask) * spacing_mm)
    assert np.array_equal(dilate_mask(mask, 5, spacing_mm).ravel(), distances_mm.min(axis=1) <= 5)
