"""The Thresholds page's FROC chart."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from prostate_demo.detection.candidates import Thresholds
from prostate_demo.evaluation.metrics.froc import Froc, OperatingPoint, Reading
from prostate_demo.evaluation.reporting import VARIANT_NAMES
from prostate_demo.ui.charts.plotting import Axis, Chart, Dash, Series
from prostate_demo.ui.colors import BLUE, GRAY, GREEN, ORANGE, PINK, SKY, VERMILION

MIN_RATE_AXIS = 3  # false positives per case: the range of Hung et al.'s figure 3b
BAND_POINT_COUNT = 41
_CUT_OFF_COLORS = (PINK, GREEN, ORANGE, SKY)
_CUT_OFF_DASHES: tuple[Dash, ...] = ("dash", "dashdot")

type Readings = tuple[Reading, ...]


def plot_froc(
    readings: Readings,
    baseline_readings: Readings,
    thresholds: Thresholds,
    point: OperatingPoint,
    cut_offs: Sequence[float],
) -> Chart:
    """Plot sensitivity against false positives per case.

    The main curve has a vertex for every score under `thresholds.uncertainty`, and the axis grows
    to hold `point`, so the point is always on the visible curve.

    Args:
        readings: The detector's, with at least one lesion among them.
        baseline_readings: The baseline's on the same cases; may be empty.
        thresholds: The sliders' values.
        point: What `thresholds` do to `readings`.
        cut_offs: Further uncertainty cut-offs, each drawn as a curve of its own.
    """
    rate, sensitivity = point.false_positives.value, point.sensitivity.value
    max_rate = max(MIN_RATE_AXIS, math.ceil(1.05 * rate))
    series = [_create_band(readings, thresholds.uncertainty, max_rate)]
    if baseline_readings:
        curve = _compute_curve(baseline_readings, 1.0)
        series.append(Series(VARIANT_NAMES["baseline"], *curve, GRAY, dash="dot"))
    series.append(Series("The model", *_compute_curve(readings, thresholds.uncertainty), BLUE))
    for index, cut_off in enumerate(sorted(cut_offs, reverse=True)):
        dash_index, color_index = divmod(index, len(_CUT_OFF_COLORS))
        series.append(
            Series(
                f"Cut-off {cut_off:.1f}",
                *_compute_curve(readings, cut_off),
                _CUT_OFF_COLORS[color_index],
                dash=_CUT_OFF_DASHES[dash_index % len(_CUT_OFF_DASHES)],
            )
        )
    label = f"{sensitivity:.0%} of cancers found, {rate:.2f} false alarms per man"
    series += [
        Series("Your thresholds", [rate], [sensitivity], VERMILION, "point", labels=[label]),
    ]
    return Chart(
        Axis("False alarms per man", 0, max_rate),
        Axis("Cancers found (sensitivity)", kind="percent"),
        series,
        380,
    )


@lru_cache(64)
def _compute_curve(readings: Readings, cut_off: float) -> tuple[list[float], list[float]]:
    froc = Froc.from_readings(readings, cut_off)
    return (
        (froc.false_positives.sum(axis=0) / froc.cases.sum()).round(4).tolist(),
        (froc.true_positives.sum(axis=0) / froc.lesions.sum()).round(4).tolist(),
    )


@lru_cache(64)
def _create_band(readings: Readings, cut_off: float, max_rate: float) -> Series:
    last_rate = min(max_rate, _compute_curve(readings, cut_off)[0][-1])
    rates = np.linspace(0, last_rate, BAND_POINT_COUNT).tolist()
    estimates = Froc.from_readings(readings, cut_off).compute_sensitivities(rates)
    return Series("95% interval", rates, (), BLUE, "band").with_estimates(estimates)
