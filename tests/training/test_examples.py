"""Augmentation keeps labels aligned with images. The images here are drawn from their labels."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn import functional

from prostate_demo.imaging.case import Case
from prostate_demo.imaging.geometry import Grid
from prostate_demo.imaging.orientation import FileLayout
from prostate_demo.imaging.volume import Image, LabelMap
from prostate_demo.training import gland_examples
from prostate_demo.training.gland_examples import GlandSampler, GlandScan
from prostate_demo.training.lesion_examples import LesionSampler, LesionScan
from prostate_demo.training.randomness import BatchRandom
from prostate_demo.training.recipes import RECIPES

CPU, GRID = torch.device("cpu"), Grid.create_axial((30, 130, 130), (3, 1, 1))


def rasterize_ellipsoid(center_lps, radii_mm):
    points_lps = GRID.to_lps(np.moveaxis(np.indices(GRID.shape), 0, -1))
    return np.linalg.norm((points_lps - center_lps) / radii_mm, axis=-1) < 1


def find_best_shift(images, labels):
    """Return the shift of `labels`, in voxels, that maximizes the mean of `images` under them."""
    shifts = [(z, y, x) for z in (-1, 0, 1) for y in (-1, 0, 1) for x in (-1, 0, 1)]
    return max(shifts, key=lambda shift: (images * labels.roll(shift, (1, 2, 3))).sum())


GLAND = rasterize_ellipsoid((4, -3, 2), (26, 19, 21))
LESION = rasterize_ellipsoid((17, 3, 3), 7)


@pytest.mark.parametrize("name", ["stage1", "stage2"])
@pytest.mark.parametrize("seed", range(2))
def test_gland_labels_follow_t2(name, seed, monkeypatch):
    monkeypatch.setattr(gland_examples, "TUMOR_PROBABILITY", 0)
    recipe, mask = RECIPES["cpu"].get_network_recipe(name), GLAND & ~LESION
    t2, gland = Image(1 + 3 * mask.astype(np.float32), GRID), LabelMap.from_array(mask, GRID)
    scan = GlandScan.from_labels(t2, gland, None, recipe.network, name == "stage1", CPU)
    sampler = GlandSampler([scan], np.ones(1), recipe, name == "stage1")
    inputs, targets = sampler.sample(BatchRandom([seed], 4, CPU))
    assert not torch.equal(targets[0], targets[1])
    assert find_best_shift(inputs[:, 0], targets[:, 0]) == (0, 0, 0)
    assert (inputs[:, 0][targets[:, 0] > 0.9] > 0).float().mean() > 0.98


@pytest.mark.parametrize("seed", range(2))
def test_lesion_labels_follow_t2_and_adc(seed):
    changes = {"paste_probability": 0.5, "cutmix_probability": 0.5}
    recipe = RECIPES["cpu"].detector.model_copy(update=changes)
    signal = (1 - 0.6 * LESION).astype(np.float32)
    case = Case("case", Image(signal, GRID), None, None, FileLayout.from_grid(GRID))
    scan = LesionScan.from_labels(
        replace(case, adc=Image(1400 * signal, GRID)),
        LabelMap.from_array(2 * GLAND, GRID),
        LabelMap.from_array(LESION, GRID),
        recipe.network,
        CPU,
    )
    inputs, targets = LesionSampler([scan], recipe).sample(BatchRandom([seed], 8, CPU))
    lesion = targets[:, 0]
    ring = functional.max_pool3d(lesion, (1, 7, 7), 1, (0, 3, 3)) - lesion
    for channel in (0, 1):
        assert find_best_shift(-inputs[:, channel], lesion) == (0, 0, 0)
        assert inputs[:, channel][lesion > 0].mean() < inputs[:, channel][ring > 0].mean() - 0.7
