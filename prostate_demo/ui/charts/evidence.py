"""Charts of one voxel's evidence, and of the loss that trains it."""

import numpy as np
import torch
from scipy import stats

from prostate_demo.detection import loss
from prostate_demo.detection.evidence import Opinion
from prostate_demo.ui.charts.plotting import Axis, Chart, Series
from prostate_demo.ui.colors import BLUE, ORANGE

LOG_EVIDENCE_RANGE = (-1, 2)


def compute_opinion(background_evidence: float, lesion_evidence: float) -> tuple[float, float]:
    """Return the score and the uncertainty."""
    opinion = Opinion(torch.tensor([[background_evidence, lesion_evidence]]))
    return opinion.score.item(), opinion.uncertainty.item()


def plot_beta_density(background_evidence: float, lesion_evidence: float, height: int) -> Chart:
    """Plot the Dirichlet distribution of two classes, which is a Beta density of the score."""
    scores = np.linspace(0, 1, 201)
    density = stats.beta.pdf(scores, lesion_evidence + 1, background_evidence + 1)
    return Chart(
        Axis("Score"),
        Axis("Belief", 0, max(1.05 * float(density.max()), 2)),
        [Series("", scores, density, BLUE, "area")],
        height,
    )


def plot_loss(background_evidence: float, gamma: float, beta: float, kl_weight: float) -> Chart:
    """Plot the loss on a lesion voxel and on a background voxel against the lesion evidence."""
    evidence = torch.logspace(*LOG_EVIDENCE_RANGE, 100)
    opinion = Opinion(torch.stack([torch.full_like(evidence, background_evidence), evidence], 1))
    curves, max_loss = [], 0.0
    for name, is_lesion, color in (("On cancer", True, ORANGE), ("On normal tissue", False, BLUE)):
        target = torch.full_like(evidence, is_lesion, dtype=torch.bool)
        total = loss.compute_evidential_critical_loss(opinion, target, gamma, beta)
        total += kl_weight * loss.compute_kl_regularizer(opinion, target)
        curves.append(Series(name, evidence.tolist(), total.tolist(), color))
        max_loss = max(max_loss, total.max().item())
    low, high = (10.0**exponent for exponent in LOG_EVIDENCE_RANGE)
    return Chart(
        Axis("Evidence for cancer", low, high, "log"), Axis("Loss", 0, 1.05 * max_loss), curves, 220
    )
