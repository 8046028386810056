"""The FROC and calibration plots of `evaluate`."""

import io
from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from prostate_demo.evaluation.experiments.pipeline_evaluation import CURVE_RATES, DetectionSummary
from prostate_demo.evaluation.metrics.reliability import Reliability

_STYLES = (("#0072b2", "o", "-"), ("#d55e00", "s", "--"))  # color, marker and line of each model


def render_detection_plots(summaries: Mapping[str, DetectionSummary]) -> bytes:
    """Return an SVG of the FROC and both reliability diagrams, for one or two models by name."""
    figure = Figure(figsize=(10, 3.7), layout="constrained")
    froc_axes, lesion_axes, patient_axes = figure.subplots(1, 3)
    for (name, summary), (color, marker, line) in zip(summaries.items(), _STYLES, strict=False):
        if curve := summary.froc_curve:
            values, lows, highs = np.array([(e.value, e.low, e.high) for e in curve]).T
            froc_axes.plot(CURVE_RATES, values, line, color=color, label=name)
            froc_axes.fill_between(CURVE_RATES, lows, highs, color=color, alpha=0.13, linewidth=0)
        _draw_reliability(lesion_axes, summary.lesion_reliability, name, color, marker)
        _draw_reliability(patient_axes, summary.patient_reliability, name, color, marker)

    froc_axes.set(title="FROC", xlabel="False positives per case", ylabel="Sensitivity")
    froc_axes.set_xlim(0, CURVE_RATES[-1])
    for axes, unit in ((lesion_axes, "candidates"), (patient_axes, "patients")):
        axes.axline((0, 0), slope=1, color="#888888", linewidth=0.8, zorder=0)
        axes.set(title=f"Calibration: {unit}", xlim=(-0.03, 1.03))
        axes.set(xlabel="Predicted probability", ylabel="Fraction with cancer")
    for axes in figure.axes:
        axes.set_ylim(-0.03, 1.03)
        axes.spines[["top", "right"]].set_visible(False)
        if axes.get_legend_handles_labels()[0]:
            axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.2), frameon=False, fontsize=9)
    figure.savefig(file := io.BytesIO(), format="svg", metadata={"Date": None})
    return file.getvalue()


def _draw_reliability(
    axes: Axes, reliability: Reliability | None, name: str, color: str, marker: str
) -> None:
    if reliability is None:
        return
    predicted, observed, lows, highs = np.array(
        [
            (item.mean_probability, item.observed.value, item.observed.low, item.observed.high)
            for item in reliability.bins
        ]
    ).T
    label = f"{name}: error {reliability.calibration_error.to_text(2)}"
    axes.vlines(predicted, lows, highs, color=color, alpha=0.45)
    axes.plot(predicted, observed, marker, color=color, markersize=5, label=label)
