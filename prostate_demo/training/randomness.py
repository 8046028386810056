"""Seeded random tensors with one draw for each example of a batch."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from prostate_demo.imaging.geometry import Floats
from prostate_demo.imaging.tensors import apply_matrices, to_tensor
from prostate_demo.simulation.fields import build_spline_matrices


class BatchRandom:
    """Draws scalars on the host and volumes on the device, so that no draw synchronizes them.

    Scalars have shape (count, 1, 1, 1, 1) and volumes (count, 1, slices, rows, columns).
    """

    def __init__(self, seed: Sequence[int], count: int, device: torch.device) -> None:
        self.rng, self.count, self.device = np.random.default_rng(seed), count, device
        self._generator = torch.Generator(device).manual_seed(int(self.rng.integers(2**62)))

    def to_scalars(self, values: ArrayLike) -> Tensor:
        """Move one value for each example to the device."""
        return to_tensor(values, self.device).view(self.count, 1, 1, 1, 1)

    def draw_uniform(self, low: float, high: float, probability: float = 1.0) -> Tensor:
        """Draw from U(low, high) with `probability`, and 0 otherwise."""
        is_active = self.rng.random(self.count) < probability
        return self.to_scalars(self.rng.uniform(low, high, self.count) * is_active)

    def draw_log_normal(self, sigma: float) -> Tensor:
        return self.to_scalars(self.rng.lognormal(0, sigma, self.count))

    def draw_bernoulli(self, probability: float) -> Tensor:
        return self.draw_uniform(1, 1, probability)

    def draw_noise(self, shape: Sequence[int]) -> Tensor:
        """Draw white Gaussian noise of variance 1."""
        return torch.randn((self.count, 1, *shape), generator=self._generator, device=self.device)

    def draw_field(self, shape: Sequence[int], spacing_mm: Floats, knot_mm: float) -> Tensor:
        """Draw a cubic B-spline field of variance 1, with knots `knot_mm` apart."""
        matrices = build_spline_matrices(self.rng, shape, np.divide(spacing_mm, knot_mm))
        knots = self.draw_noise([matrix.shape[1] for matrix in matrices])
        return apply_matrices(knots, [to_tensor(matrix[None], self.device) for matrix in matrices])

    def draw_blob(self, weights: Tensor, spacing_mm: Floats, radii_mm: Floats) -> Tensor:
        """Draw the soft mask of an irregular ellipsoid.

        Args:
            weights: Each voxel's relative probability of being the center.
            spacing_mm: Of shape (count, 3).
            radii_mm: Of shape (count, 3).
        """
        shape = weights.shape[2:]
        race = torch.empty_like(weights).exponential_(generator=self._generator)
        index = (weights / race.clamp(min=1e-12)).flatten(1).argmax(1)
        center = (index // (shape[1] * shape[2]), index // shape[2] % shape[1], index % shape[2])
        steps = to_tensor(np.divide(spacing_mm, radii_mm).T, self.device)
        slices, rows, columns = (
            ((torch.arange(size, device=self.device) - origin[:, None]) * step[:, None]).square()
            for size, origin, step in zip(shape, center, steps, strict=True)
        )
        squared = slices[:, :, None, None] + rows[:, None, :, None] + columns[:, None, None, :]
        roughness = 0.2 * self.draw_field(shape, np.mean(spacing_mm, axis=0), 5)
        mask: Tensor = (8 * (1 - squared[:, None].sqrt() * roughness.exp())).sigmoid()
        return mask

    def add_rician_noise(self, signal: Tensor, sigma: Tensor) -> Tensor:
        real, imaginary = (sigma * self.draw_noise(signal.shape[2:]) for _ in range(2))
        return torch.hypot(signal + real, imaginary)
