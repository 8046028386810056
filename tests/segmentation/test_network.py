import pytest
import torch

from prostate_demo.segmentation.inputs import standardize_t2
from prostate_demo.segmentation.loss import compute_segmentation_loss
from prostate_demo.segmentation.network import BlockUpsampling, DilatedUNet, StageSettings
from prostate_demo.weights.loading import fuse_batch_norm

IMAGES = torch.randn(2, 1, 8, 32, 32, generator=torch.Generator().manual_seed(0))


@pytest.fixture(params=[False, True], ids=["paper", "lightweight"])
def network(request):
    torch.manual_seed(0)
    built = DilatedUNet(StageSettings(size=(8, 32, 32), width=4, lightweight=request.param))
    built(IMAGES)
    return built.eval()


def test_only_encoder_is_dilated():
    network = DilatedUNet(StageSettings(size=(8, 32, 32), width=4))
    encoder, decoder = (
        {layer.dilation for layer in part.modules() if isinstance(layer, torch.nn.Conv3d)}
        for part in (network.encoder, network.decoder)
    )
    assert (encoder, decoder) == ({(1, 2, 2)}, {(1, 1, 1)})


def test_dropout_pass_is_seeded_and_stateless(network):
    plain = network(IMAGES)
    first, second = (network(IMAGES, torch.Generator().manual_seed(1)) for _ in range(2))
    assert plain.shape == (2, 2, 8, 32, 32)
    assert torch.equal(first, second)
    assert not torch.equal(first, plain)
    assert torch.equal(network(IMAGES), plain)


def test_folding_batch_norm_changes_nothing(network):
    expected = network(IMAGES)
    torch.testing.assert_close(fuse_batch_norm(network)(IMAGES), expected, atol=1e-4, rtol=1e-4)


def test_loss_has_no_zone_gradient_without_zone_labels():
    logits = torch.zeros(1, 2, 1, 1, 4, requires_grad=True)
    targets = torch.tensor([[1.0, 1, 0, 0], [0] * 4, [0] * 4, [1] * 4]).view(1, 4, 1, 1, 4)
    loss = compute_segmentation_loss(logits, targets, cross_entropy_weight=0)
    loss.backward()
    assert loss.item() == pytest.approx(1 - (2 * 1 + 1) / (1 + 2 + 1))
    assert not logits.grad[:, 1].any()


def test_standardize_t2_is_invariant_to_gain():
    expected = standardize_t2(IMAGES.abs(), (3, 1, 1))
    actual = standardize_t2(IMAGES.abs() * 1e-4, (3, 1, 1))
    torch.testing.assert_close(actual, expected, atol=2e-3, rtol=0)
    assert expected.std().item() == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("kernel", [(1, 2, 2), (2, 2, 2)])
def test_block_upsampling_matches_transposed_convolution(kernel):
    torch.manual_seed(0)
    layer, features = BlockUpsampling(6, 3, kernel, kernel), torch.randn(2, 6, 3, 4, 5)
    expected = torch.conv_transpose3d(features, layer.weight, layer.bias, kernel)
    torch.testing.assert_close(layer(features), expected)
