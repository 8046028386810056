"""Charts of the segmentation: its quality by slice, and its surface."""

from collections.abc import Sequence

import numpy as np
import plotly.graph_objects as go
from scipy import ndimage

from prostate_demo.evaluation.metrics.gland_scores import ScoredSlice
from prostate_demo.evaluation.reporting import MEASURE_NAMES
from prostate_demo.imaging.filters import blur
from prostate_demo.segmentation.result import Segmentation
from prostate_demo.ui.charts.plotting import Axis, Chart, Dash, Series
from prostate_demo.ui.colors import BLUE, GRAY, GREEN, ORANGE, PINK

CHART_HEIGHT = 170
SURFACE_HEIGHT = 300
RAY_STEP_MM = 0.5


def plot_slice_quality(
    segmentation: Segmentation,
    scored_slices: Sequence[ScoredSlice],
    slice_numbers: Sequence[int],
    smoothing_limit_mm: float,
) -> dict[str, Chart]:
    """Plot Dice, Hausdorff distance and the three measures of agreement along the gland.

    Args:
        segmentation: The outline, with its measures and predictions.
        scored_slices: The true quality of the same slices; empty without a reference.
        slice_numbers: The number shown for each of the T2's slices.
        smoothing_limit_mm: The predicted distance above which a slice is smoothed.

    Returns:
        The charts by key, less those that have neither a prediction nor a true value.
    """
    slices = segmentation.slices
    numbers = [slice_numbers[item.measures.index] for item in slices]
    x_axis = Axis("Slice", min(numbers) - 0.5, max(numbers) + 0.5, "integer")

    def create_curve(
        name: str, values: Sequence[float | None], color: str, dash: Dash = "solid"
    ) -> list[Series]:
        if all(value is None for value in values):
            return []
        labels = [
            f"Slice {number}, {name.lower()}: {value or 0:.2f}"
            for number, value in zip(numbers, values, strict=True)
        ]
        return [Series(name, numbers, values, color, "line+points", dash, labels=labels)]

    def create_chart(y_axis: Axis, series: Sequence[Series]) -> Chart:
        return Chart(x_axis, y_axis, series, CHART_HEIGHT, on_click="slice")

    charts = {}
    if dice := (
        create_curve("Predicted", [item.predicted_dice for item in slices], BLUE)
        + create_curve("True", [item.dice for item in scored_slices], GREEN, "dot")
    ):
        charts["dice"] = create_chart(Axis("Dice"), dice)
    if distances := (
        create_curve("Predicted", [item.predicted_hd_mm for item in slices], BLUE)
        + create_curve("True", [item.hd_mm for item in scored_slices], GREEN, "dot")
    ):
        max_mm = max(smoothing_limit_mm, *(y or 0 for curve in distances for y in curve.y))
        limit = Series(
            "Smooth above", [x_axis.low, x_axis.high], [smoothing_limit_mm] * 2, GRAY, dash="dash"
        )
        charts["distance"] = create_chart(
            Axis("Worst error, mm", 0, 1.05 * max_mm + 0.5), [*distances, limit]
        )
    measures = [
        curve
        for (field, name), color in zip(MEASURE_NAMES.items(), (BLUE, ORANGE, PINK), strict=True)
        for curve in create_curve(name, [getattr(item.measures, field) for item in slices], color)
    ]
    return charts | {"measures": create_chart(Axis("The 20 outlines"), measures)}


def plot_surface(segmentation: Segmentation) -> go.Figure:
    """Plot the gland's surface, colored by uncertainty.

    A gland is nearly star-shaped, so rays cast from its centroid sample its surface.
    """
    gland = segmentation.gland
    spacing_mm, centroid = gland.grid.spacing_mm, np.argwhere(gland.data).mean(axis=0)
    polar, azimuth = np.meshgrid(np.linspace(0, np.pi, 32), np.linspace(0, 2 * np.pi, 48))
    rays = np.stack(
        [np.cos(polar), np.sin(polar) * np.cos(azimuth), np.sin(polar) * np.sin(azimuth)]
    )
    steps_mm = np.arange(0, gland.box.size_mm.max(), RAY_STEP_MM)
    indices = (rays[..., None] * steps_mm).T / spacing_mm + centroid
    inside = ndimage.map_coordinates(blur(gland.mask, 1.2, spacing_mm), indices.T, order=1)
    points_mm = rays * (RAY_STEP_MM * np.clip(4 * inside - 1.5, 0, 1).sum(axis=-1))
    uncertainty = ndimage.map_coordinates(
        blur(segmentation.uncertainty.data, 1, spacing_mm),
        (points_mm.T / spacing_mm + centroid).T,
        order=1,
    )
    z, y, x = points_mm.astype(np.float32)
    surface = {
        "type": "surface",
        "x": x,
        "y": y,
        "z": z,
        "surfacecolor": uncertainty,
        "colorscale": "Viridis",
        "cmin": 0,
        "colorbar": {"title": {"text": "Uncertainty", "side": "right"}, "thickness": 10},
        "hoverinfo": "skip",
        "contours": {axis: {"highlight": False} for axis in "xyz"},
    }
    landmarks = {
        "Base": (0, 0, z.max()),
        "Apex": (0, 0, z.min()),
        "L": (x.max(), 0, 0),
        "R": (x.min(), 0, 0),
    }
    scene = {f"{axis}axis": {"visible": False} for axis in "xyz"} | {
        "aspectmode": "data",
        # From the front, where LPS y is negative, and slightly from above.
        "camera": {"eye": {"x": 0.3, "y": -2.05, "z": 0.35}},
        "annotations": [
            {"text": name, "showarrow": False}
            | {axis: 1.17 * float(value) for axis, value in zip("xyz", point, strict=True)}
            for name, point in landmarks.items()
        ],
    }
    layout = {"height": SURFACE_HEIGHT, "margin": dict.fromkeys("lrtb", 0), "scene": scene}
    return go.Figure([surface], layout | {"uirevision": "camera"})
