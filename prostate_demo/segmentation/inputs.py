"""Intensity normalization for both stages, shared by training and inference."""

import torch
from numpy.typing import ArrayLike
from torch import Tensor

from prostate_demo.imaging.tensors import blur_batch

NEIGHBORHOOD_SIGMA_MM = 14.0


def standardize_t2(t2: Tensor, spacing_mm: ArrayLike) -> Tensor:
    """Return each voxel's z-score within its Gaussian neighborhood, and 0 outside the scan.

    A local z-score is invariant to gain and field of view, and nearly so to coil shading. The
    square root compresses the bright band next to an endorectal coil.

    Args:
        t2: Of shape (batch, 1, slices, rows, columns).
        spacing_mm: Broadcasts to (batch, 3).
    """
    signal = t2.clamp(min=0)
    is_scanned = (signal > 0).float()
    total, voxel_count = (part.sum((2, 3, 4), keepdim=True) for part in (signal, is_scanned))
    power = signal * (voxel_count / total.clamp(min=1e-30))
    amplitude = power.sqrt()
    moments = torch.cat([is_scanned, amplitude, power], 1)
    weight, first, second = blur_batch(moments, NEIGHBORHOOD_SIGMA_MM, spacing_mm).split(1, 1)
    weight = weight + 1e-6
    mean = first / weight
    deviation = (second / weight - mean.square()).clamp(min=0).sqrt() + 1e-3
    z_scores: Tensor = ((amplitude - mean) / deviation).clamp(-5, 5) * is_scanned
    return z_scores
