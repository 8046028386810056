"""Artifacts of k-space sampling. Strength 0 changes nothing, and 1 is severe.

The rules of `quality` were set without these, so they test whether those rules generalize. If a
rule is ever tuned on one of them, that artifact no longer counts as held out.
"""

import numpy as np

from prostate_demo.imaging.case import Case
from prostate_demo.imaging.geometry import Floats
from prostate_demo.imaging.volume import Image
from prostate_demo.simulation.artifacts import DIFFUSION_ROLES, transform_images

SPIKE_PERIOD_MM = (3.0, 12.0)
GHOST_SHIFT_MM = 30.0


def add_spikes(case: Case, strength: float) -> Case:
    """Add stripes of amplitude `strength` times the mean to each T2 slice, as a spark does."""
    rng = np.random.default_rng(0)

    def add_stripes(image: Image) -> Floats:
        shape = (image.grid.shape[0], 1, 1)
        angle, phase = rng.uniform(0, 2 * np.pi, (2, *shape))
        _, y, x = np.ix_(*map(np.multiply, map(np.arange, image.grid.shape), image.grid.spacing_mm))
        cycles = (y * np.sin(angle) + x * np.cos(angle)) / rng.uniform(*SPIKE_PERIOD_MM, shape)
        stripes = strength * image.data.mean() * np.exp(1j * (2 * np.pi * cycles + phase))
        return np.asarray(np.abs(image.data + stripes))

    return transform_images(case, add_stripes, ["t2"])


def add_fold_over(case: Case, strength: float) -> Case:
    """Overlay the T2 with itself, half a field of view to the side, as failed unfolding does."""
    return transform_images(
        case,
        lambda image: image.data + strength * np.roll(image.data, image.grid.shape[2] // 2, axis=2),
        ["t2"],
    )


def add_diffusion_ghost(case: Case, strength: float) -> Case:
    """Blend `strength / 2` of a copy that is displaced posteriorly into ADC and high-b."""

    def blend_ghost(image: Image) -> Floats:
        ghost = np.roll(image.data, round(GHOST_SHIFT_MM / image.grid.spacing_mm[1]), axis=1)
        return np.asarray(image.data + strength / 2 * (ghost - image.data))

    return transform_images(case, blend_ghost, DIFFUSION_ROLES)
