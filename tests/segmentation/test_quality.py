import itertools

import numpy as np
import pytest
import torch
from medpy.metric import binary

from prostate_demo.errors import CaseError
from prostate_demo.imaging.geometry import Grid
from prostate_demo.imaging.volume import LabelMap
from prostate_demo.pipeline import load_models
from prostate_demo.segmentation.measures import (
    compute_moments,
    compute_pairwise_dice,
    measure_slices,
)
from prostate_demo.segmentation.quality import (
    CaseMeasures,
    Regression,
    Smoothing,
    VolumeInterval,
    smooth_slices,
)


def test_slice_measures_match_hand_calculation_and_skip_empty_slices():
    maps = torch.tensor([[[[0.9, 0.8, 0.1]], [[0.1] * 3]], [[[0.7, 0.4, 0.1]], [[0.2] * 3]]])
    mean, deviation = (moment.numpy() for moment in compute_moments(maps))
    (row,) = measure_slices(
        maps.numpy() > 0.5, (mean, deviation), mean > 0.5, np.array([3, 0.5, 0.5]), 4
    )
    assert (row.index, row.area_mm2) == (4, 0.5)
    measures = (row.mean_probability, row.probability_std, row.pairwise_dice, row.expected_dice)
    assert measures == pytest.approx((0.7, 0.15, 2 / 3, 2 * 1.4 / (2 + 1.5)))


def test_pairwise_dice_agrees_with_medpy_over_190_pairs():
    masks = np.random.default_rng(0).random((20, 1, 9, 9)) > 0.6
    expected = np.mean([binary.dc(*pair) for pair in itertools.combinations(masks, 2)])
    assert compute_pairwise_dice(masks).item() == pytest.approx(expected)


def test_regression_recovers_line_and_clips():
    rows = [CaseMeasures(x, 0, 0) for x in (0.6, 0.7, 0.9)]
    line = Regression.fit(rows, [0.2, 0.4, 0.8], ["mean_probability"])
    assert [line(CaseMeasures(x, 0, 0), 1) for x in (0.1, 0.8, 2)] == pytest.approx([0, 0.6, 1])


@pytest.mark.parametrize("seed", range(3))
def test_volume_interval_covers_90_percent_of_new_cases(seed):
    rng = np.random.default_rng(seed)
    errors = rng.uniform(0.02, 0.2, 4000)
    log_ratios = (errors * rng.standard_t(3, 4000)).tolist()
    rows = [CaseMeasures(0, 0, 1 - error) for error in errors]
    interval = VolumeInterval.fit(log_ratios[:2000], rows[:2000])
    low, high = np.array([interval.predict(40, row) for row in rows[2000:]]).T
    volumes_ml = 40 * np.exp(log_ratios[2000:])
    assert np.mean((low <= volumes_ml) & (volumes_ml <= high)) == pytest.approx(0.9, abs=0.03)
    assert VolumeInterval.fit(log_ratios[:8], rows[:8]) is None


def test_edited_gland_replaces_outline_and_grows_region(analysis):
    original, mask = analysis.segmentation, analysis.gland.mask
    center = tuple(np.argwhere(mask).mean(axis=0).astype(int))
    mask[center[0], center[1], 5 : center[2]] = True
    edited = original.with_gland(LabelMap.from_array(mask, original.scan))
    assert np.array_equal(edited.pad_to_image_grid(edited.zones).mask, mask)
    assert (edited.is_edited, edited.predicted_dice, edited.volume_range_ml) == (True, None, None)
    with pytest.raises(CaseError, match="none of it where the prostate is"):
        original.with_gland(LabelMap.from_array(np.zeros_like(mask), original.scan))


def test_smoothing_removes_spike_on_selected_slice_only():
    mask = np.zeros((2, 80, 80), bool)
    mask[:, 20:60, 20:60] = mask[:, 40, 60:75] = True
    smoothed = smooth_slices(
        LabelMap.from_array(mask, Grid.create_axial(mask.shape, (3, 0.6, 0.6))), [1], 3.125
    )
    assert np.array_equal(smoothed.mask[0], mask[0])
    assert smoothed.mask[1, 40, 22:58].all()
    assert not smoothed.mask[1, 40, 62:].any()


def test_only_slices_predicted_to_be_poor_are_smoothed(analysis):
    before = analysis.segmentation
    limit = np.median([item.predicted_hd_mm for item in before.slices])
    after = before.apply_smoothing(Smoothing(above_hd_mm=limit))
    changed = (after.pad_to_image_grid(after.gland).data != analysis.gland.data).any(axis=(1, 2))
    indices = [item.measures.index for item in before.slices if item.predicted_hd_mm > limit]
    assert np.flatnonzero(changed).tolist() == indices
    assert [item.measures.index for item in after.slices if item.smoothed] == indices


def test_both_methods_give_20_different_maps(analysis):
    dropout = load_models().segmenter.segment(analysis.case.t2, "dropout")
    for result, crops in ((analysis.segmentation, 10), (dropout, 1)):
        assert len({vote.tobytes() for vote in result.votes}) == 20
        assert len({crop.low_mm.tobytes() for crop in result.crops}) == crops
