"""Separable filters as one small matrix per axis, whose cost does not grow with their width."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from prostate_demo.imaging.geometry import Floats, Grid

BLOCK_SIZE = 64  # of a banded matrix: smaller blocks skip more zeros, but take more calls


def apply_axis_matrices(data: NDArray[Any], matrices: Sequence[Floats]) -> Floats:
    """Apply an (outputs, inputs) matrix along each axis of (slices, rows, columns) data."""
    spans = tuple(map(_find_support, matrices))
    matrices = [matrix[:, span] for matrix, span in zip(matrices, spans, strict=True)]
    result: Floats = data[spans].astype(np.float32, copy=False)
    for axis in sort_axes_by_cost([matrix.shape for matrix in matrices]):
        if axis or not np.array_equal(matrices[0], np.eye(len(result))):
            result = _apply_banded_matrix(
                result, matrices[axis].astype(np.float32, copy=False), axis
            )
    return result


def sort_axes_by_cost(matrix_shapes: Sequence[Sequence[int]]) -> list[int]:
    """Return the order of axes that takes the fewest multiplications, given (outputs, inputs)."""
    costs = [1 / inputs - 1 / max(outputs, 1) for outputs, inputs in matrix_shapes]
    return sorted(range(len(costs)), key=costs.__getitem__)


def _apply_banded_matrix(data: Floats, matrix: Floats, axis: int) -> Floats:
    """Multiply along `axis`, one block of outputs at a time, over that block's nonzero columns."""
    output = np.empty((*data.shape[:axis], len(matrix), *data.shape[axis + 1 :]), np.float32)
    source, target = data.swapaxes(1, axis), output.swapaxes(1, axis)
    step = max(len(matrix) // max(max(matrix.shape) // BLOCK_SIZE, 1), 1)
    for start in range(0, len(matrix), step):
        block = slice(start, start + step)
        span = _find_support(matrix[block])
        np.matmul(matrix[block, span], source[:, span], out=target[:, block])
    return output


def _find_support(matrix: Floats) -> slice:
    indices = np.flatnonzero(matrix.any(axis=0))
    return slice(indices[0], indices[-1] + 1) if indices.size else slice(0, 1)


def build_interpolation_matrix(inputs: int, outputs: int, start: float, step: float) -> Floats:
    """Return linear interpolation at `start + step * i`: antialiased, and zero out of bounds."""
    positions = start + step * np.arange(outputs)
    width = max(abs(step), 1)
    # Only the taps within `width` of each position are computed.
    taps = np.ceil(positions - width).astype(int)[:, None] + np.arange(math.ceil(2 * width) + 1)
    weights = 1 - np.abs(positions[:, None] - taps) / width
    # Headers hold single precision, so two copies of one grid differ by about this much.
    is_used = (weights >= 1e-3) & (taps >= 0) & (taps < inputs)
    is_used[(positions < -0.501) | (positions > inputs - 0.499)] = False
    weights *= is_used
    weights /= np.maximum(weights.sum(axis=1, keepdims=True), 1e-9)
    matrix = np.zeros((outputs, inputs), np.float32)
    matrix[is_used.nonzero()[0], taps[is_used]] = weights[is_used]
    return matrix


def blur(data: NDArray[Any], sigma_mm: ArrayLike, spacing_mm: Floats) -> Floats:
    """Apply a Gaussian filter whose kernel is renormalized at the array's boundary."""
    matrices = []
    for size, sigma in zip(data.shape, np.asarray(sigma_mm) / spacing_mm, strict=True):
        sigmas = np.abs(np.subtract.outer(np.arange(size), np.arange(size))) / max(sigma, 1e-3)
        weights = np.exp(-(np.minimum(sigmas, 5) ** 2) / 2) * (sigmas <= 4)
        matrices.append(weights / weights.sum(axis=1, keepdims=True))
    return apply_axis_matrices(data, matrices)


def build_resampling_matrices(source: Grid, target: Grid) -> list[Floats]:
    """Return one interpolation matrix for each axis of two parallel grids."""
    index_map = np.linalg.solve(source.affine, target.affine)
    axes = zip(source.shape, target.shape, index_map[:3, 3], np.diag(index_map)[:3], strict=True)
    return [build_interpolation_matrix(*axis) for axis in axes]
