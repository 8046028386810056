import math

import pytest
import torch
from torch.distributions import Dirichlet, kl_divergence

from prostate_demo.detection import loss
from prostate_demo.detection.evidence import (
    Opinion,
    compute_dirichlet_parameters,
    compute_entropy_bits,
)

OPINION = Opinion(torch.tensor([[1.0, 7.0], [1.0, 7.0]]))
LESION = torch.tensor([True, False])


def test_score_and_uncertainty_by_hand():
    assert (OPINION.score[0].item(), OPINION.uncertainty[0].item()) == pytest.approx((0.8, 0.2))
    assert compute_dirichlet_parameters(0.8, 0.2) == pytest.approx((2, 8))
    assert Opinion.from_logits(torch.tensor([[99.0, 0]])).evidence[0, 0] == pytest.approx(
        math.exp(10)
    )


def test_uncertainty_is_bounded_by_score():
    opinion = Opinion.from_logits(
        5 * torch.randn(999, 2, generator=torch.Generator().manual_seed(0))
    )
    assert (opinion.uncertainty <= 2 * torch.minimum(opinion.score, 1 - opinion.score) + 1e-6).all()


def test_bayes_risk_matches_sampled_eq_6():
    torch.manual_seed(0)
    draws = Dirichlet(torch.tensor([2.0, 8.0])).sample((200_000,))
    expected = [((draws - torch.tensor(y)) ** 2).sum(1).mean().item() for y in ([0, 1], [1, 0])]
    actual = loss.compute_evidential_critical_loss(OPINION, LESION, gamma=0, beta=1)
    assert actual.tolist() == pytest.approx(expected, rel=0.01)


def test_eq_7_weights_the_risk():
    risk = loss.compute_evidential_critical_loss(OPINION, LESION, gamma=0, beta=1)
    weights = loss.compute_evidential_critical_loss(OPINION, LESION, gamma=4) / risk
    assert weights.tolist() == pytest.approx([30 * 0.2**4, 0.8**4], rel=1e-4)


def test_kl_term_excludes_true_class_evidence():
    expected = kl_divergence(
        Dirichlet(torch.tensor([[2.0, 1], [1, 8]])), Dirichlet(torch.ones(2, 2))
    )
    torch.testing.assert_close(loss.compute_kl_regularizer(OPINION, LESION), expected)
    assert loss.compute_kl_weight(torch.tensor([0, 5, 20, 90])).tolist() == [0, 0.25, 1, 1]


def test_focal_loss_and_entropy_by_hand():
    actual = loss.compute_focal_loss(torch.tensor([[0, math.log(4)]] * 2), LESION, gamma=2)
    assert actual.tolist() == pytest.approx([-30 * 0.04 * math.log(0.8), -0.64 * math.log(0.2)])
    assert compute_entropy_bits(torch.tensor([0, 0.25, 0.5, 1])).tolist() == pytest.approx(
        [0, 0.811278, 1, 0]
    )
