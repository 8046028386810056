"""From logits to a score and an uncertainty."""

from __future__ import annotations

import math
from dataclasses import dataclass

import torch
from torch import Tensor

LOGIT_LIMIT = 10.0
CLASSES = 2


@dataclass(frozen=True, slots=True)
class Opinion:
    """A Dirichlet opinion per voxel (Hung et al. 2024, eqs. 3 and 5)."""

    evidence: Tensor  # (batch, 2, ...): for background and for lesion, never negative

    @classmethod
    def from_logits(cls, logits: Tensor) -> Opinion:
        return cls(logits.clamp(-LOGIT_LIMIT, LOGIT_LIMIT).exp())

    @property
    def strength(self) -> Tensor:
        return self.evidence.sum(1) + CLASSES

    @property
    def score(self) -> Tensor:
        """The lesion class's expected value. The loss's beta inflates it: it is not calibrated."""
        return (self.evidence[:, 1] + 1) / self.strength

    @property
    def uncertainty(self) -> Tensor:
        """The Dirichlet uncertainty mass u = K / S, which is 1 without evidence."""
        return CLASSES / self.strength


def compute_dirichlet_parameters(score: float, uncertainty: float) -> tuple[float, float]:
    """Return alpha for background and for lesion, by inverting eqs. 3 and 5."""
    strength = CLASSES / uncertainty
    return (1 - score) * strength, score * strength


def compute_entropy_bits(score: Tensor) -> Tensor:
    """Return the binary entropy: 1 at a score of 0.5, and 0 at 0 or 1."""
    nats: Tensor = torch.special.entr(score) + torch.special.entr(1 - score)
    return nats / math.log(2)
