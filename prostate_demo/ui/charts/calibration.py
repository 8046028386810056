"""The Calibration page's charts of stored results."""

from collections.abc import Mapping
from typing import Literal

from prostate_demo.evaluation.experiments.confidence_tables import SIGNALS, SignalComparison
from prostate_demo.evaluation.metrics.calibration import BINS, Bin, Calibration
from prostate_demo.evaluation.metrics.intervals import Estimate
from prostate_demo.evaluation.metrics.reliability import Reliability
from prostate_demo.evaluation.reporting import format_table
from prostate_demo.ui.charts.plotting import Axis, Chart, Series
from prostate_demo.ui.colors import BLUE, GRAY, ORANGE, PINK

METHOD_STYLES = {"detector": ("Evidential", BLUE), "mc-dropout": ("MC dropout", ORANGE)}
CHART_HEIGHT = 200
BAR_GROUP_WIDTH = 0.84 / BINS
_DIAGONAL = Series("A true probability", [0, 1], [0, 1], GRAY, dash="dot")
_SIGNAL_COLORS = (BLUE, PINK, ORANGE)
_BIN_CENTERS = [(index + 0.5) / BINS for index in range(BINS)]


def format_bin_range(bin_index: int) -> str:
    return f"{bin_index / BINS:g} to {(bin_index + 1) / BINS:g}"


def compute_error_rate(accuracy: Estimate) -> Estimate:
    return Estimate(
        value=1 - accuracy.value, low=1 - accuracy.high, high=1 - accuracy.low, n=accuracy.n
    )


def format_percentage(fraction: Estimate) -> str:
    """Return "12% (9% to 15%)", with as many decimals as a small fraction needs."""
    digits = 0 if fraction.value >= 0.1 else 1 if fraction.value >= 0.01 else 3
    value, low, high = (f"{x:.{digits}%}" for x in (fraction.value, fraction.low, fraction.high))
    return f"{value} ({low} to {high})"


def describe_bin(accuracy: Bin) -> str:
    """Return a phrase with the error rate of one bin of uncertainty, and its voxel count."""
    if accuracy.fraction is None:
        return "no voxels"
    error_rate = format_percentage(compute_error_rate(accuracy.fraction))
    return f"{accuracy.voxels:,} voxels, of which {error_rate} were wrong"


def plot_error_rate(
    methods: Mapping[str, Calibration], selected_method: str | None, selected_bin: int | None
) -> Chart:
    """Plot one series of bars per method, in the order of `methods`, and highlight one bar."""
    series, bar_width = [], BAR_GROUP_WIDTH / len(methods)
    for position, (method, calibration) in enumerate(methods.items()):
        name, color = METHOD_STYLES[method]
        offset = bar_width * (position + 0.5) - BAR_GROUP_WIDTH / 2
        bars = Series(
            name,
            [center + offset for center in _BIN_CENTERS],
            (),
            color,
            "bars",
            labels=[f"{name}: {describe_bin(item)}" for item in calibration.accuracy],
            notes=[_abbreviate_count(item.voxels) for item in calibration.accuracy],
            bar_width=bar_width,
            selected=selected_bin if method == selected_method else None,
        )
        rates = [
            item.fraction and compute_error_rate(item.fraction) for item in calibration.accuracy
        ]
        series.append(bars.with_estimates(rates))
    max_rate = max(0.05, *(rate or 0 for bars in series for rate in bars.high))
    return Chart(
        Axis("Uncertainty"), Axis("Error rate", 0, 1.07 * max_rate, "percent"), series, CHART_HEIGHT
    )


def plot_voxel_reliability(methods: Mapping[str, Calibration]) -> Chart:
    """Plot the fraction of voxels that are cancer against their score."""
    series = [_DIAGONAL]
    for method, calibration in methods.items():
        name, color = METHOD_STYLES[method]
        labels = [
            f"{name}: {format_percentage(item.fraction)} of {item.voxels:,} voxels"
            if item.fraction
            else ""
            for item in calibration.reliability
        ]
        curve = Series(name, _BIN_CENTERS, (), color, "line+points", labels=labels)
        series.append(curve.with_estimates([item.fraction for item in calibration.reliability]))
    return Chart(Axis("Score"), Axis("Were cancer", kind="percent"), series, CHART_HEIGHT)


def plot_reliability(reliability: Reliability, unit: Literal["marks", "men"]) -> Chart:
    """Plot how often cancer was found against the stated probability."""
    bins = reliability.bins
    labels = [
        f"Said {item.mean_probability:.0%}; cancer in {format_percentage(item.observed)} of "
        f"{item.observed.n} {unit}"
        for item in bins
    ]
    stated = [item.mean_probability for item in bins]
    points = Series(f"Groups of {unit}", stated, (), BLUE, "points", labels=labels)
    return Chart(
        Axis("Stated probability", kind="percent"),
        Axis("Were cancer" if unit == "marks" else "Had cancer", kind="percent"),
        [_DIAGONAL, points.with_estimates([item.observed for item in bins])],
        CHART_HEIGHT,
    )


def format_reliability(reliability: Reliability, unit: Literal["marks", "men"]) -> str:
    """Return Markdown: whether the probabilities held, and each bin as a frequency."""
    bins = reliability.bins
    rows = [
        (
            f"{100 * item.mean_probability:.0f}",
            f"{100 * observed.value:.0f} ({100 * observed.low:.0f} to {100 * observed.high:.0f})",
            f"{observed.n:,}",
        )
        for item in bins
        for observed in [item.observed]
    ]
    error = reliability.calibration_error
    title = (
        f"The stated frequency is inside the 95% interval in "
        f"**{sum(item.is_consistent for item in bins)} of {len(bins)}** groups. On average it is "
        f"off by {100 * error.value:.0f} in 100 ({100 * error.low:.0f} to {100 * error.high:.0f})."
    )
    return format_table(title, ["Said, of 100", "Cancer, of 100", unit.capitalize()], rows)


def plot_signal_gains(conditions: Mapping[str, SignalComparison]) -> Chart:
    """Plot each signal's gain in AUROC over the score alone, grouped by condition."""
    x_axis = Axis("", -0.5, len(conditions) - 0.5, categories=[c.capitalize() for c in conditions])
    series, limit = [], 0.01
    for position, (signal, color) in enumerate(zip(SIGNALS, _SIGNAL_COLORS, strict=True)):
        gains = [comparison.signals[signal].auroc_gain for comparison in conditions.values()]
        limit = max([limit, *(max(gain.high, -gain.low) for gain in gains if gain)])
        x = [index + 0.2 * (position - (len(SIGNALS) - 1) / 2) for index in range(len(gains))]
        labels = [gain.to_text() if gain else "" for gain in gains]
        points = Series(signal[0].upper() + signal[1:], x, (), color, "points", labels=labels)
        series.append(points.with_estimates(gains))
    no_gain = Series("No gain", [x_axis.low, x_axis.high], [0, 0], GRAY, dash="dash")
    return Chart(x_axis, Axis("Gain in AUROC", -1.1 * limit, 1.1 * limit), [no_gain, *series], 280)


def _abbreviate_count(count: int) -> str:
    for size, suffix in ((1e6, "M"), (1e3, "k")):
        if count >= size:
            return f"{count / size:.0f}{suffix}"
    return str(count)
