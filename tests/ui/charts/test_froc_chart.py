import numpy as np
import pytest

from prostate_demo.detection.candidates import Thresholds
from prostate_demo.evaluation.metrics.froc import OperatingPoint, Reading
from prostate_demo.ui.charts.froc import plot_froc


@pytest.mark.parametrize("score", [0.2, 0.39, 0.7, 1.0])
@pytest.mark.parametrize("uncertainty", [0.0, 0.43, 1.0])
def test_plot_froc_has_operating_point_on_visible_curve(score, uncertainty):
    random = np.random.default_rng(0)
    readings = tuple(
        Reading(
            patient=str(index),
            lesions=index % 2,
            marks=[
                (random.uniform(0.2, 1), random.random(), (0,) * (index % 2) * (rank == 0))
                for rank in range(9)
            ],
        )
        for index in range(12)
    )
    thresholds = Thresholds(score=score, uncertainty=uncertainty)
    point = OperatingPoint.from_readings(readings, thresholds)
    chart = plot_froc(readings, readings, thresholds, point, [0.5])
    series = {item.name: item for item in chart.series}
    curve, marker = series["The model"], series["Your thresholds"]
    offsets = np.subtract([curve.x, curve.y], [marker.x, marker.y])
    assert np.abs(offsets).max(axis=0).min() < 1e-4
    assert marker.x[0] < chart.x_axis.high
