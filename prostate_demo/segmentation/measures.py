"""Per-slice measures of how much the passes agree (Pan et al. 2019, section 2.2)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
import torch
from torch import Tensor

from prostate_demo.imaging.geometry import Floats, Mask

MEASURES = ("mean_probability", "probability_std", "pairwise_dice")


@dataclass(frozen=True, slots=True)
class SliceMeasures:
    """
    Attributes:
        index: Among the T2's slices, from feet to head.
        mean_probability: The paper's type 1 measure.
        probability_std: Type 2.
        pairwise_dice: Type 3.
        expected_dice: The outline's Dice with the mean probability map.
        area_fraction: The area divided by that of the gland's largest slice.
        from_end_mm: The distance to the nearer of the gland's first and last slices.
    """

    index: int
    mean_probability: float
    probability_std: float
    pairwise_dice: float
    expected_dice: float
    area_mm2: float
    area_fraction: float
    from_end_mm: float

    @property
    def inverse_width(self) -> float:
        """The loss of Dice per millimeter of boundary error is proportional to this."""
        return float(1 / np.sqrt(self.area_mm2 + 50))

    @property
    def end_proximity(self) -> float:
        """1 on the gland's first and last slices, where readers differ most, decaying to 0."""
        return float(np.exp(-self.from_end_mm / 3))


def compute_moments(maps: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
    """Return the mean and the standard deviation of `maps`, voxel by voxel."""
    mean = reduce(torch.add, maps) / len(maps)
    variance = torch.zeros_like(mean)
    for probability in maps:  # several times faster on a CPU than stacking them for `Tensor.std`
        variance += (probability - mean).square_()
    return mean, (variance / len(maps)).sqrt()


def measure_slices(
    votes: Mask, moments: tuple[Floats, Floats], gland: Mask, spacing_mm: Floats, first_index: int
) -> tuple[SliceMeasures, ...]:
    """Return the measures of each slice that has gland. They are undefined on the others.

    Args:
        votes: Each pass's mask, of shape (passes, slices, rows, columns).
        moments: From `compute_moments`.
        gland: The final mask, on the same grid.
        spacing_mm: Of that grid.
        first_index: The T2 slice on which that grid begins.
    """
    mean, deviation = moments
    areas_mm2 = gland.sum(axis=(1, 2)) * float(spacing_mm[1] * spacing_mm[2])
    indices = np.flatnonzero(areas_mm2)
    pairwise_dice = compute_pairwise_dice(votes[:, indices[0] : indices[-1] + 1]).tolist()
    measures = []
    for index in indices:
        inside = mean[index][gland[index]]
        measures.append(
            SliceMeasures(
                index=first_index + int(index),
                mean_probability=float(inside.mean()),
                probability_std=float(deviation[index][gland[index]].mean()),
                pairwise_dice=pairwise_dice[index - indices[0]],
                expected_dice=float(2 * inside.sum() / (inside.size + mean[index].sum())),
                area_mm2=float(areas_mm2[index]),
                area_fraction=float(areas_mm2[index] / areas_mm2.max()),
                from_end_mm=float(min(index - indices[0], indices[-1] - index) * spacing_mm[0]),
            )
        )
    return tuple(measures)


def compute_pairwise_dice(votes: Mask) -> Floats:
    """Return each slice's mean Dice over all pairs of passes. Two empty masks score 1.

    Args:
        votes: Of shape (passes, slices, rows, columns).
    """
    packed = np.packbits(votes.reshape(*votes.shape[:2], -1), axis=2)
    words = np.pad(packed, ((0, 0), (0, 0), (0, -packed.shape[2] % 8))).view(np.uint64)
    first, second = np.triu_indices(len(votes), 1)
    areas, overlaps = (np.bitwise_count(x).sum(2) for x in (words, words[first] & words[second]))
    totals = areas[first] + areas[second]
    dice: Floats = np.where(totals, 2 * overlaps / np.maximum(totals, 1), 1).mean(0)
    return dice
