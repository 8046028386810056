import shutil

import pytest
import torch
from torch import nn

from prostate_demo import analyze
from prostate_demo.evaluation.metrics.overlap import compute_dice
from prostate_demo.paths import BUNDLED_WEIGHTS
from prostate_demo.weights.manifest import Weights
from prostate_demo.weights.quantization import QuantizedConvolution, can_quantize

pytestmark = pytest.mark.skipif(not can_quantize(torch.device("cpu")), reason="there is no AVX2")


def build_convolution():
    torch.manual_seed(0)
    return nn.Conv3d(16, 8, 3, padding=(1, 2, 2), dilation=(1, 2, 2)).requires_grad_(False)


@pytest.mark.parametrize(("low", "high"), [(0, 1), (-3, 5), (-2, -1), (0, 1e4), (0, 0)])
def test_output_matches_float_convolution(low, high):
    convolution = build_convolution()
    features = torch.empty(2, 16, 4, 9, 7).uniform_(low, high)
    expected = convolution(features)
    error = QuantizedConvolution(convolution)(features) - expected
    assert error.square().mean().sqrt() < 0.02 * expected.square().mean().sqrt()


def test_largest_products_do_not_overflow():
    convolution, features = build_convolution(), torch.ones(1, 16, 4, 9, 7)
    convolution.weight.fill_(1)
    torch.testing.assert_close(QuantizedConvolution(convolution)(features), convolution(features))


@pytest.mark.slow
def test_bundled_outline_matches_float_outline(clean, analysis, tmp_path):
    weights = Weights.open(shutil.copytree(BUNDLED_WEIGHTS, tmp_path / "weights"))
    entries = {
        member: entry.model_copy(update={"settings": entry.settings | {"int8": False}})
        for member, entry in weights.manifest.networks.items()
        if entry.settings.get("int8")
    }
    expected = analyze(clean, weights=weights.write_files({}, entries).directory)
    assert 0.995 < compute_dice(analysis.gland.mask, expected.gland.mask) < 1
    assert len(analysis.reported_lesions) == len(expected.reported_lesions)
