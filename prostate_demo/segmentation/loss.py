"""The segmenter's loss."""

from torch import Tensor
from torch.nn import functional

ZONE_WEIGHT = 0.5


def compute_segmentation_loss(
    logits: Tensor, targets: Tensor, cross_entropy_weight: float
) -> Tensor:
    """Dice loss (Pan et al. 2019) plus cross-entropy, for the gland and for its zones.

    `targets` is (batch, 4, slices, rows, columns): each voxel's fraction of gland, peripheral zone
    and transition zone, and whether it was scanned. A case without zone labels has zeros for
    both zones, and so contributes no zone gradient.
    """
    gland, peripheral, transition, scanned = targets.unbind(1)
    has_zone = peripheral + transition
    gland_loss = _compute_binary_loss(logits[:, 0], gland, scanned, cross_entropy_weight)
    zone_loss = _compute_binary_loss(
        logits[:, 1],
        peripheral / has_zone.clamp(min=1e-6),
        has_zone * scanned,
        cross_entropy_weight,
    )
    return gland_loss + ZONE_WEIGHT * zone_loss


def _compute_binary_loss(
    logits: Tensor, truth: Tensor, weights: Tensor, entropy_weight: float
) -> Tensor:
    predicted = logits.sigmoid()
    overlap = (weights * predicted * truth).sum()
    # Squared terms put the minimum at the target, also where a voxel is only partly inside.
    dice = (2 * overlap + 1) / ((weights * (predicted**2 + truth**2)).sum() + 1)
    entropy = functional.binary_cross_entropy_with_logits(logits, truth, weights, reduction="sum")
    return 1 - dice + entropy_weight * entropy / (weights.sum() + 1)
