"""The chart of error against the fraction of cases referred."""

from prostate_demo.evaluation.metrics.referral import REFERRED_FRACTIONS
from prostate_demo.ui.charts.plotting import Axis, Chart, Series
from prostate_demo.ui.colors import GRAY, ORANGE, SKY
from prostate_demo.ui.state.triage import ReferralCurves


def plot_referral_curves(referral: ReferralCurves, error_name: str) -> Chart:
    """Plot each ranking with its 95% intervals, and random referral, whose error is constant."""
    series, curves = [], referral.curves
    for (ranking, curve), color in zip(curves.items(), (SKY, ORANGE), strict=False):
        labels = [
            f"{fraction:.0%} referred: {point.to_text()}"
            for fraction, point in zip(REFERRED_FRACTIONS, curve, strict=True)
        ]
        line = Series(ranking, REFERRED_FRACTIONS, (), color, "line+points", labels=labels)
        series.append(line.with_estimates(curve))
    overall_errors = [series[0].y[0]] * len(REFERRED_FRACTIONS)
    series.append(Series("At random", REFERRED_FRACTIONS, overall_errors, GRAY, dash="dot"))
    highest_error = max(point.high for curve in curves.values() for point in curve)
    return Chart(
        Axis("Cases referred to a reader", -0.005, REFERRED_FRACTIONS[-1] + 0.005, "percent"),
        Axis(error_name, 0, max(1.05 * highest_error, 0.01)),
        series,
    )
