"""Separable filters on batches of volumes, on the device that holds them.

Every volume argument has shape (batch, channels, slices, rows, columns).
"""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from prostate_demo.imaging.filters import build_resampling_matrices, sort_axes_by_cost
from prostate_demo.imaging.geometry import Grid


def to_tensor(values: ArrayLike, device: torch.device) -> Tensor:
    """Copy `values` to `device` as float32, without waiting for its queued kernels."""
    array = np.array(values, dtype=np.float32)
    return torch.from_numpy(array).to(device, non_blocking=device.type == "cuda")


def apply_matrices(volumes: Tensor, matrices: Sequence[Tensor]) -> Tensor:
    """Multiply along each spatial axis by a (batch, outputs, inputs) matrix.

    A batch size of 1 broadcasts, in `volumes` or in `matrices`.
    """
    result = volumes
    for axis in sort_axes_by_cost([matrix.shape[1:] for matrix in matrices]):
        matrix, shape = matrices[axis], list(result.shape[1:])
        if axis == 2:
            result = result.flatten(1, 3) @ matrix.mT
        else:
            result = matrix[:, None] @ result.flatten(3 + axis).flatten(1, 1 + axis)
        shape[1 + axis] = matrix.shape[1]
        result = result.view(-1, *shape)
    return result


def blur_batch(volumes: Tensor, sigma_mm: ArrayLike, spacing_mm: ArrayLike) -> Tensor:
    """Apply the Gaussian of `filters.blur`. `sigma_mm` and `spacing_mm` broadcast to (batch, 3)."""
    sigmas = np.atleast_2d(np.maximum(np.asarray(sigma_mm) / np.asarray(spacing_mm), 1e-3))
    matrices = []
    for size, sigma in zip(volumes.shape[2:], to_tensor(sigmas.T, volumes.device), strict=True):
        indices = torch.arange(size, device=volumes.device)
        distances = (indices[:, None] - indices).abs() / sigma[:, None, None]
        weights = (-distances.clamp(max=5).square() / 2).exp() * (distances <= 4)
        matrices.append(weights / weights.sum(2, keepdim=True))
    return apply_matrices(volumes, matrices)


def resample_batch(volumes: Tensor, grid_pairs: Sequence[tuple[Grid, Grid]]) -> Tensor:
    """Resample each volume from a source grid to a parallel target grid, as `Image` does.

    Args:
        volumes: One volume for each pair, or one for all pairs.
        grid_pairs: (source, target). All targets have the same shape.
    """
    by_axis = zip(*(build_resampling_matrices(*pair) for pair in grid_pairs), strict=True)
    return apply_matrices(volumes, [to_tensor(matrices, volumes.device) for matrices in by_axis])


def compute_masked_median(volumes: Tensor, mask: Tensor) -> Tensor:
    """Return the median of the positive values inside `mask`, or 1 if there are none.

    The result has shape (batch, channels, 1, 1, 1).
    """
    values = volumes.where(mask & (volumes > 0), torch.nan).flatten(2)
    return values.nanmedian(2).values.nan_to_num(1.0)[..., None, None, None]
