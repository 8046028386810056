import numpy as np
import pytest
from medpy.metric import binary
from scipy import ndimage

from prostate_demo.evaluation.experiments import quality_fit
from prostate_demo.evaluation.metrics.intervals import estimate_mean
from prostate_demo.evaluation.metrics.overlap import (
    compute_metrics_by_part,
    compute_segmentation_metrics,
)
from prostate_demo.imaging.geometry import Grid
from prostate_demo.imaging.volume import LabelMap
from prostate_demo.segmentation.quality import CaseMeasures


@pytest.mark.parametrize("shape", [(8, 30, 30), (40, 40)])
@pytest.mark.parametrize("seed", range(4))
def test_every_metric_agrees_with_medpy(seed, shape):
    rng = np.random.default_rng(seed)
    a, b = (ndimage.gaussian_filter(rng.standard_normal(shape), 2) > 0.04 for _ in range(2))
    spacing = rng.uniform(0.3, 4, len(shape))
    actual = compute_segmentation_metrics(a, b, spacing)
    expected = [binary.dc(a, b), *(f(a, b, spacing) for f in (binary.assd, binary.hd, binary.hd95))]
    assert [actual.dice, actual.msd_mm, actual.hd_mm, actual.hd95_mm] == pytest.approx(expected)


def test_empty_mask_has_no_distance():
    actual = compute_segmentation_metrics(np.zeros((3, 3), bool), np.ones((3, 3), bool), np.ones(2))
    assert (actual.dice, actual.hd_mm) == (0, None)


def test_extra_inferior_slice_affects_only_apex():
    truth, actual = np.zeros((2, 12, 8, 8))
    truth[3:9, 2:6, 2:6] = actual[2:9, 2:6, 2:6] = 1
    grid = Grid.create_axial(truth.shape, (3, 1, 1))
    parts = compute_metrics_by_part(
        LabelMap.from_array(actual, grid), LabelMap.from_array(truth, grid)
    )
    assert (parts["apex"].dice, parts["apex"].hd_mm, parts["base"].dice) == (0.8, 3, 1)


def test_bootstrap_approximates_normal_interval():
    values = np.random.default_rng(0).standard_normal(400)
    actual, half = estimate_mean(values.tolist()), 1.96 * values.std() / 20
    assert (actual.low, actual.high) == pytest.approx(
        values.mean() + np.array([-half, half]), abs=0.015
    )


def test_regression_is_validated_on_held_out_patients():
    offsets = {"a": 0, "b": 0, "c": 0.6}
    samples = {n: [(CaseMeasures(x, 0, 0), x + offsets[n]) for x in (0.1, 0.3)] for n in offsets}
    actual = quality_fit.cross_validate_regression(samples, ["mean_probability"], maximum=1)
    assert actual.rmse.value == pytest.approx(np.sqrt((0.3**2 * 2 + 0.6**2) / 3))
