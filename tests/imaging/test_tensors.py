import numpy as np
import pytest
import torch

from prostate_demo.imaging.filters import blur
from prostate_demo.imaging.geometry import Box, Grid
from prostate_demo.imaging.tensors import blur_batch, compute_masked_median, resample_batch
from prostate_demo.imaging.volume import Image

GRID = Grid.create_axial((6, 14, 12), (3, 1, 0.8))


@pytest.mark.parametrize("seed", range(3))
def test_batched_filters_match_single_volume_filters(seed):
    rng = np.random.default_rng(seed)
    volumes, sigmas_mm = (
        rng.random((2, 3, *GRID.shape), dtype=np.float32),
        rng.uniform(0, 4, (2, 3)),
    )
    grids = [GRID.cover_box(Box(*rng.uniform((-2, 7), (3, 15), (3, 2)).T), (5, 9, 7)) for _ in "ab"]
    blurred = blur_batch(torch.from_numpy(volumes), sigmas_mm, GRID.spacing_mm)
    resampled = resample_batch(torch.from_numpy(volumes), [(GRID, grid) for grid in grids])
    for index in np.ndindex(2, 3):
        expected = blur(volumes[index], sigmas_mm[index[0]], GRID.spacing_mm)
        np.testing.assert_allclose(blurred[index], expected, atol=1e-5)
        expected = Image(volumes[index], GRID).resample(grids[index[0]]).data
        np.testing.assert_allclose(resampled[index], expected, atol=1e-5)


def test_masked_median_ignores_zeros_and_defaults_to_1():
    volumes = torch.tensor([[0.0, 2, 4, 9, 99], [0, 0, 0, 0, 5]]).view(2, 1, 1, 1, 5)
    assert compute_masked_median(volumes, torch.arange(5) < 4).flatten().tolist() == [4, 1]
