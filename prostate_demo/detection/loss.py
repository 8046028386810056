"""The detector's losses, voxel by voxel. `lesion` is a boolean (batch, ...) tensor."""

import torch
from torch import Tensor
from torch.nn import functional

from prostate_demo.detection.evidence import Opinion

LESION_WEIGHT = 30.0  # the paper's beta
KL_EPOCHS = 20


def compute_evidential_critical_loss(
    opinion: Opinion, lesion: Tensor, gamma: float, beta: float = LESION_WEIGHT
) -> Tensor:
    """Hung et al. 2024, eq. 7 on the Bayes risk of eq. 6, whose two classes' terms are equal."""
    error = torch.where(lesion, 1 - opinion.score, opinion.score)
    risk = 2 * (error**2 + error * (1 - error) / (opinion.strength + 1))
    return error**gamma * torch.where(lesion, beta, 1.0) * risk


def compute_kl_regularizer(opinion: Opinion, lesion: Tensor) -> Tensor:
    """The KL term of eq. 8, with the true class's evidence taken out as in Sensoy et al. 2018.

    As printed, eq. 8 penalizes true evidence too, and drives uncertainty to 1 everywhere. With two
    classes, KL(Dir(1, alpha) || Dir(1, 1)) has this closed form.
    """
    alpha = 1 + torch.where(lesion, opinion.evidence[:, 0], opinion.evidence[:, 1])
    return alpha.log() + 1 / alpha - 1


def compute_kl_weight(epoch: Tensor) -> Tensor:
    return (epoch / KL_EPOCHS).clamp(max=1)


def compute_focal_loss(
    logits: Tensor, lesion: Tensor, gamma: float, beta: float = LESION_WEIGHT
) -> Tensor:
    """Lin et al. 2017, with the same weight on lesion voxels as the EC loss has."""
    margin = (logits[:, 1] - logits[:, 0]) * torch.where(lesion, 1.0, -1.0)
    return (
        (-margin).sigmoid() ** gamma * torch.where(lesion, beta, 1.0) * functional.softplus(-margin)
    )
