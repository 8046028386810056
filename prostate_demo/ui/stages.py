"""What the Segment page draws on the scan: the two stages, the 20 passes and their mean."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial

import plotly.graph_objects as go

from prostate_demo.evaluation.metrics.gland_scores import ScoredSlice, score_slices
from prostate_demo.evaluation.metrics.overlap import compute_dice
from prostate_demo.imaging.geometry import Floats
from prostate_demo.imaging.volume import Volume
from prostate_demo.segmentation.passes import SamplingMethod
from prostate_demo.segmentation.quality import Smoothing
from prostate_demo.segmentation.result import Segmentation, SliceQuality
from prostate_demo.ui.charts.gland import plot_surface
from prostate_demo.ui.colors import GLAND, ORANGE, PINK
from prostate_demo.ui.state.catalog import AnalyzedCase
from prostate_demo.ui.viewer.slice_viewer import (
    BoxOverlay,
    Outline,
    Pane,
    build_image_pane,
    build_reference_outlines,
)

SMOOTHING_CACHE_SIZE = 8


@dataclass(frozen=True, slots=True)
class SmoothingResult:
    """The outline after one choice of smoothing. `true_dice` is None without a reference."""

    panes: Sequence[Pane]
    slice_count: int
    true_dice: float | None


@dataclass(frozen=True, slots=True)
class Stages:
    """One segmentation, prepared for display.

    Attributes:
        scored_slices: The true quality of each slice; empty without a reference.
        true_dice: Before smoothing; None without a reference.
        worst_slice_mm: The center of the slice that is predicted to be worst, from the T2's corner.
        get_smoothing_result: Cached, so that a rerun with the same sliders computes nothing.
    """

    segmentation: Segmentation
    scored_slices: list[ScoredSlice]
    true_dice: float | None
    worst_slice_number: int
    worst_slice_mm: Floats
    surface: go.Figure
    get_smoothing_result: Callable[[Smoothing], SmoothingResult]


def get_stages(case: AnalyzedCase, method: SamplingMethod) -> Stages:
    """Return the stages of `case` for one sampling method, computed once per case."""
    return case.extras.get(("stages", method), partial(_compute_stages, case, method))


def warm_up(case: AnalyzedCase) -> None:
    """Compute what the Segment page opens with."""
    get_stages(case, "variable-input").get_smoothing_result(Smoothing())


def find_worst_slice(slices: Sequence[SliceQuality]) -> int:
    """Return the T2 index of the lowest predicted Dice, or else of the lowest pairwise Dice."""
    return min(
        slices, key=lambda item: (item.predicted_dice or 0, item.measures.pairwise_dice)
    ).measures.index


def _compute_stages(case: AnalyzedCase, method: SamplingMethod) -> Stages:
    segmentation, scan = case.analysis.segmentation, case.analysis.case
    if method != "variable-input":
        segmentation = case.models.segmenter.segment(scan.t2, method)
    worst_index, worst_slice_mm = (
        find_worst_slice(segmentation.slices),
        case.layers.gland_box.center_mm,
    )
    worst_slice_mm[0] = (worst_index + 0.5) * scan.t2.grid.spacing_mm[0]
    smooth = partial(_apply_smoothing, case, segmentation, _build_panes(case, segmentation))
    return Stages(
        segmentation,
        score_slices(segmentation, case.reference.gland) if case.reference.gland else [],
        _compute_true_dice(case, segmentation),
        scan.layout.slice_numbers[worst_index],
        worst_slice_mm,
        plot_surface(segmentation),
        lru_cache(SMOOTHING_CACHE_SIZE)(smooth),
    )


def _build_panes(case: AnalyzedCase, segmentation: Segmentation) -> list[Pane]:
    layers, stage1_label = case.layers, "Stage 1 and its box"
    crops = [
        BoxOverlay(crop.low_mm, crop.high_mm, "Crops", "#ffe9a8aa", 0.8)
        for crop in segmentation.crops
    ]
    box = BoxOverlay(segmentation.box.low_mm, segmentation.box.high_mm, stage1_label, PINK)
    votes = [
        layers.pack_fractions(Volume(vote, segmentation.votes_grid)) for vote in segmentation.votes
    ]
    return [
        replace(
            build_image_pane(case, "t2", "1. Find and crop"),
            outlines=[Outline(layers.pack_fractions(segmentation.stage1), stage1_label, PINK)],
            boxes=[*crops, box],
        ),
        replace(
            build_image_pane(case, "t2", "2. Outline 20 times"),
            outlines=[Outline(vote, "The 20 outlines", "#f0e44288", 0.8) for vote in votes],
        ),
        replace(
            build_image_pane(case, "t2", "3. Average"),
            outlines=[
                Outline(layers.pack_outline(segmentation.gland), "Mean", GLAND),
                *build_reference_outlines(case, ["gland"]),
            ],
        ),
    ]


def _apply_smoothing(
    case: AnalyzedCase, segmentation: Segmentation, panes: Sequence[Pane], smoothing: Smoothing
) -> SmoothingResult:
    smoothed = segmentation.apply_smoothing(smoothing)
    *first_panes, mean_pane = panes
    outline = Outline(case.layers.pack_outline(smoothed.gland), "Smoothed", ORANGE)
    return SmoothingResult(
        [*first_panes, replace(mean_pane, outlines=[outline, *mean_pane.outlines])],
        sum(item.smoothed for item in smoothed.slices),
        _compute_true_dice(case, smoothed),
    )


def _compute_true_dice(case: AnalyzedCase, segmentation: Segmentation) -> float | None:
    if not case.reference.gland:
        return None
    predicted = segmentation.pad_to_image_grid(segmentation.gland)
    return compute_dice(predicted.mask, case.reference.gland.mask)
