import pytest
import torch

from prostate_demo.detection.attention import CrossSliceAttention
from prostate_demo.detection.detector import build_network
from prostate_demo.detection.settings import DetectorSettings
from prostate_demo.training.recipes import NETWORK_NAMES, RECIPES
from prostate_demo.weights.manifest import STAGES

SMALL = DetectorSettings(size=(6, 32, 32), spacing_mm=(3, 1, 1), width=8, levels=2)


@pytest.mark.parametrize("local", [True, False])
def test_attention_follows_the_papers_poolings(local):
    torch.manual_seed(0)
    attention, x = CrossSliceAttention(8, 5, local), torch.randn(5, 8, 9, 9)
    attention.slice_weights.data = torch.arange(5.0)
    pools = [x.amax((0, 2, 3)), x.mean((0, 2, 3)), x.amax((2, 3)), x.mean((2, 3))][: 2 + 2 * local]
    y = x * sum(map(attention.perceptron, pools)).sigmoid()[..., None, None]
    maps = [y.amax((0, 1)).expand(5, 9, 9), y.mean((0, 1)).expand(5, 9, 9), y.amax(1), y.mean(1)]
    y = y * attention.convolution(torch.stack(maps[: 2 + 2 * local], 1)).sigmoid()
    torch.testing.assert_close(attention(x[None])[0], y * torch.arange(5.0).view(5, 1, 1, 1))


@pytest.mark.parametrize(
    ("attention", "linked"), [("none", False), ("gcsa", True), ("glcsa", True)]
)
def test_only_attention_links_the_slices(attention, linked):
    torch.manual_seed(0)
    network = build_network(SMALL.model_copy(update={"attention": attention})).eval()
    stack = torch.randn(1, 5, 6, 32, 32)
    changed = torch.cat([torch.randn(1, 5, 1, 32, 32), stack[:, :, 1:]], 2)
    assert torch.equal(network(stack)[:, :, 5], network(changed)[:, :, 5]) != linked


@pytest.mark.parametrize("name", [name for name in NETWORK_NAMES if name not in STAGES])
@pytest.mark.slow
def test_variant_outputs_two_logits_per_voxel(name):
    settings = RECIPES["cpu"].get_network_recipe(name).network
    if settings.architecture in {"vnet", "unetr"}:
        device = torch.device("meta")  # shapes only: these are slow to initialize
    else:
        device, settings = torch.device("cpu"), settings.model_copy(update={"size": (6, 16, 16)})
    with device, torch.inference_mode():
        stack = torch.zeros(1, settings.channel_count, *settings.size)
        assert build_network(settings).eval()(stack).shape == (1, 2, *settings.size)


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("unet", "gcsa", {"attention"}),
        ("gcsa", "gcsa-ec", {"evidential"}),
        ("gcsa-ec", "glcsa-ec", {"attention"}),
        ("glcsa-ec", "mc-dropout", {"evidential", "dropout"}),
        ("unet", "unet3d", {"architecture"}),
    ],
)
@pytest.mark.parametrize("recipe", RECIPES.values(), ids=RECIPES)
def test_ablation_rows_differ_only_in_method(recipe, first, second, expected):
    recipes = [recipe.get_network_recipe(name).model_dump() for name in (first, second)]
    a, b = (fields.pop("network") for fields in recipes)
    assert recipes[0] == recipes[1]
    assert {key for key in a if a[key] != b[key]} == expected
    assert not a["adjacent_slices"]


def test_paper_recipe_has_about_35_million_parameters():
    with torch.device("meta"):
        network = build_network(RECIPES["paper"].detector.network)
    assert 30e6 < sum(parameter.numel() for parameter in network.parameters()) < 36e6


@pytest.mark.parametrize("local", [False, True])
def test_positional_attention_matches_one_convolution_of_the_pooled_maps(local):
    torch.manual_seed(0)
    attention, features = CrossSliceAttention(8, 3, local), torch.randn(2, 3, 8, 9, 10)
    pools = [features.amax((1, 2))[:, None], features.mean((1, 2))[:, None]]
    if local:
        pools = [*(p.expand(-1, 3, -1, -1) for p in pools), features.amax(2), features.mean(2)]
    expected = attention.convolution(torch.stack(pools, 2).flatten(0, 1)).sigmoid()
    actual = attention.compute_positional_attention(features)
    torch.testing.assert_close(actual.flatten(0, 1), expected[:, 0])
