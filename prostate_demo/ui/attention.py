"""The detector's attention on one case, over its anatomy and as charts."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch

from prostate_demo.detection.network import CrossSliceUNet
from prostate_demo.imaging.geometry import Floats
from prostate_demo.imaging.volume import Image
from prostate_demo.ui.charts.plotting import Axis, Chart, Series
from prostate_demo.ui.colors import GLAND, GRAY, ORANGE, SKY
from prostate_demo.ui.state.catalog import AnalyzedCase
from prostate_demo.ui.viewer import slice_viewer

CHART_HEIGHT = 170


@dataclass(frozen=True, slots=True)
class AttentionView:
    """The top level's attention in the first member of the ensemble."""

    panes: list[slice_viewer.Pane]
    semantic_chart: Chart
    slice_chart: Chart


def get_attention_view(case: AnalyzedCase) -> AttentionView | None:
    """Return the view for a case with diffusion, or None if the network has no attention."""
    return case.extras.get("attention", partial(_compute_attention_view, case))


@torch.inference_mode()
def _compute_attention_view(case: AnalyzedCase) -> AttentionView | None:
    detector, analysis = case.models.detector, case.analysis
    network = detector.networks[0]
    if not isinstance(network, CrossSliceUNet):
        return None
    scan = analysis.quality.exclude_invalid_images(analysis.aligned_case)
    stack, grid = detector.build_stack(scan, analysis.segmentation.zones)
    maps = network.compute_top_level_attention(stack)
    if maps is None:
        return None
    semantic, positional, slice_weights = (tensor.float().cpu().numpy() for tensor in maps)
    # GCSA has one row, and one map, for all slices.
    semantic = np.broadcast_to(semantic, (grid.shape[0], semantic.shape[1]))
    positional = np.broadcast_to(positional, grid.shape)

    centers = [(index, *np.divide(grid.shape[1:], 2)) for index in range(grid.shape[0])]
    t2_indices = np.rint(analysis.case.t2.grid.to_index(grid.to_lps(centers))[:, 0]).astype(int)
    all_numbers = analysis.case.layout.slice_numbers
    on_scan = (t2_indices >= 0) & (t2_indices < len(all_numbers))
    slice_numbers = [all_numbers[index] for index in t2_indices[on_scan]]

    # The lower half is transparent, or the map would cover the anatomy evenly.
    heatmap = slice_viewer.Heatmap(
        case.layers.pack_map(Image(positional, grid), low=float(np.median(positional))),
        "Positional attention",
        "sequential",
    )
    outlines = [slice_viewer.Outline(case.layers.gland, "Gland (model)", GLAND)]
    t2, *diffusion = (
        replace(pane, outlines=outlines) for pane in slice_viewer.build_blind_panes(case)
    )
    return AttentionView(
        [replace(t2, title="Attention", heatmap=heatmap), t2, diffusion[-1]],
        _plot_semantic_attention(slice_numbers, semantic[on_scan]),
        _plot_slice_attention(slice_numbers, slice_weights[on_scan]),
    )


def _plot_semantic_attention(slice_numbers: list[int], weights: Floats) -> Chart:
    """Plot one line per feature, from `weights` of shape (slices, features)."""
    max_variance_index = int(weights.std(axis=0).argmax())
    series = [Series("", slice_numbers, column, f"{GRAY}77") for column in weights.T]
    series[0] = replace(series[0], name="One feature")
    labels = _format_labels(slice_numbers, weights[:, max_variance_index])
    series.append(
        Series(
            "The one that varies most",
            slice_numbers,
            weights[:, max_variance_index],
            ORANGE,
            "line+points",
            labels=labels,
        )
    )
    x_axis = _create_slice_axis(slice_numbers)
    return Chart(x_axis, Axis("Weight"), series, CHART_HEIGHT, on_click="slice")


def _plot_slice_attention(slice_numbers: list[int], weights: Floats) -> Chart:
    x_axis, labels = _create_slice_axis(slice_numbers), _format_labels(slice_numbers, weights)
    series = [
        Series("Learned", slice_numbers, weights, SKY, "line+points", labels=labels),
        Series("Before training", [x_axis.low, x_axis.high], [1, 1], GRAY, dash="dot"),
    ]
    y_axis = Axis("Weight", min(0, float(weights.min())), 1.1 * max(1, float(weights.max())))
    return Chart(x_axis, y_axis, series, CHART_HEIGHT, on_click="slice")


def _create_slice_axis(slice_numbers: list[int]) -> Axis:
    return Axis("Slice", min(slice_numbers) - 0.5, max(slice_numbers) + 0.5, "integer")


def _format_labels(slice_numbers: list[int], weights: Floats) -> list[str]:
    return [
        f"Slice {number}: {weight:.2f}"
        for number, weight in zip(slice_numbers, weights, strict=True)
    ]
