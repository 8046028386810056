"""Smooth random fields: shading, texture and deformation."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import BSpline

from prostate_demo.imaging.filters import apply_axis_matrices
from prostate_demo.imaging.geometry import Floats, Grid

_CUBIC = BSpline.basis_element(np.arange(-2.0, 3.0), extrapolate=False)


def build_spline_matrices(
    rng: np.random.Generator, shape: Sequence[int], knots_per_voxel: Floats
) -> list[Floats]:
    """Return a (voxels, knots) cubic B-spline basis for each axis, with rows of norm 1."""
    matrices = []
    for size, step in zip(shape, knots_per_voxel, strict=True):
        positions = 1 + rng.random() + step * np.arange(size)
        weights = np.nan_to_num(_CUBIC(positions[:, None] - np.arange(int(positions[-1]) + 3)))
        matrices.append(weights / np.linalg.norm(weights, axis=1, keepdims=True))
    return matrices


def sample_smooth_field(rng: np.random.Generator, grid: Grid, knot_mm: ArrayLike) -> Floats:
    """A cubic B-spline with random knots `knot_mm` apart: mean 0 and variance 1 at each voxel."""
    matrices = build_spline_matrices(rng, grid.shape, grid.spacing_mm / np.asarray(knot_mm))
    knots = rng.standard_normal([matrix.shape[1] for matrix in matrices], dtype=np.float32)
    return apply_axis_matrices(knots, matrices)


def sample_rician(rng: np.random.Generator, signal: Floats, sigma: float) -> Floats:
    """The magnitude of a signal with complex Gaussian noise, as a scanner records it."""
    real, imaginary = float(sigma) * rng.standard_normal((2, *signal.shape), dtype=np.float32)
    magnitude: Floats = np.sqrt((signal + real) ** 2 + imaginary**2)
    return magnitude
