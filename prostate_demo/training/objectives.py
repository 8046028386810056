"""The network and the loss that a recipe describes."""

from torch import Tensor, nn

from prostate_demo.detection import loss
from prostate_demo.detection.detector import build_network
from prostate_demo.detection.evidence import Opinion
from prostate_demo.segmentation.loss import compute_segmentation_loss
from prostate_demo.segmentation.network import DilatedUNet
from prostate_demo.training.recipes import NetworkRecipe, StageRecipe


def build_untrained_network(recipe: NetworkRecipe) -> nn.Module:
    if isinstance(recipe, StageRecipe):
        return DilatedUNet(recipe.network)
    return build_network(recipe.network)


def compute_loss(recipe: NetworkRecipe, logits: Tensor, targets: Tensor, step: Tensor) -> Tensor:
    """Return a batch's loss. It is captured in a CUDA graph, so it never branches on a tensor."""
    if isinstance(recipe, StageRecipe):
        return compute_segmentation_loss(logits, targets, recipe.cross_entropy_weight)
    is_lesion, weight = targets[:, 0] > 0.5, targets[:, 1]
    if not recipe.network.evidential:
        return (weight * loss.compute_focal_loss(logits, is_lesion, recipe.focal_gamma)).mean()
    opinion = Opinion.from_logits(logits)
    regularizer = loss.compute_kl_weight(step / recipe.epoch_steps) * loss.compute_kl_regularizer(
        opinion, is_lesion
    )
    critical = loss.compute_evidential_critical_loss(opinion, is_lesion, recipe.gamma)
    return (weight * (critical + regularizer)).mean()
