"""Global-local cross-slice attention (Hung et al. 2024, section 3)."""

from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

REDUCTION = 16
MIN_HIDDEN = 4  # so that narrow networks keep a usable perceptron


class CrossSliceAttention(nn.Module):
    """GLCSA on (batch, slices, channels, rows, columns); GCSA when `local` is off."""

    def __init__(self, channels: int, slices: int, local: bool) -> None:
        super().__init__()
        self.local = local
        hidden = max(channels // REDUCTION, MIN_HIDDEN)
        self.perceptron = nn.Sequential(
            nn.Linear(channels, hidden), nn.ReLU(), nn.Linear(hidden, channels)
        )
        self.convolution = nn.Conv2d(4 if local else 2, 1, 7, padding=3)
        self.slice_weights = nn.Parameter(torch.ones(slices))

    def compute_semantic_attention(self, features: Tensor) -> Tensor:
        """Return channel weights: (batch, slices, channels), or one row for all slices in GCSA."""
        maxima = features.movedim(2, -1).amax(2).amax(2)  # vectorized, unlike amax((3, 4))
        pools = self._pool_features(maxima, features.mean((3, 4)))
        logits: Tensor = self.perceptron(torch.stack(pools))
        return logits.sum(0).sigmoid().to(features.dtype)

    def compute_positional_attention(self, features: Tensor) -> Tensor:
        """Return pixel weights: (batch, slices, rows, columns), or one map for all in GCSA."""
        pools = torch.stack(self._pool_features(features.amax(2), features.mean(2)), dim=2)
        # A CPU pads a convolution's one output channel to eight, so each map is its own group.
        maps, convolution = pools.flatten(1, 2), self.convolution
        kernels = convolution.weight.transpose(0, 1).repeat(pools.shape[1], 1, 1, 1)
        terms = functional.conv2d(maps, kernels, None, 1, convolution.padding, 1, len(kernels))
        logits = terms.reshape(pools.shape).sum(2) + cast("Tensor", convolution.bias)
        return logits.sigmoid()

    def forward(self, features: Tensor) -> Tensor:
        features = features * self.compute_semantic_attention(features)[..., None, None]
        weights = self.compute_positional_attention(features) * self.slice_weights[:, None, None]
        return features * weights[:, :, None].to(features.dtype)

    def _pool_features(self, slice_max: Tensor, slice_mean: Tensor) -> list[Tensor]:
        """The global poolings are the local ones, pooled again over slices."""
        pools = [slice_max.amax(1, keepdim=True), slice_mean.mean(1, keepdim=True)]
        if not self.local:
            return pools
        return [*(pool.expand_as(slice_max) for pool in pools), slice_max, slice_mean]
