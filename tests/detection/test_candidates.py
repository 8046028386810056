import numpy as np
import pytest
from scipy import ndimage

from prostate_demo.detection.candidates import Thresholds, find_peaks
from prostate_demo.detection.detection_map import build_detection_map
from prostate_demo.detection.inputs import compute_stack_grid
from prostate_demo.imaging.geometry import Box, Grid
from prostate_demo.imaging.volume import Image, LabelMap
from prostate_demo.training.recipes import RECIPES
from tests.support.detections import create_detection

GRID = Grid.create_axial((9, 60, 60), (3, 1, 1))


def create_score_map(values):
    data = np.zeros(GRID.shape, np.float32)
    for index, value in values:
        data[index] = value
    return Image(data, GRID)


def test_plateau_gives_one_central_peak():
    assert find_peaks(create_score_map([(np.s_[3:6, 10:51, 20:25], 0.8)]), 0.2).tolist() == [
        [4, 30, 22]
    ]


def test_minimum_peak_distance_is_in_millimeters():
    score = create_score_map(
        [((4, 30, 30), 0.9), ((4, 30, 37), 0.8), ((7, 30, 30), 0.7), ((0, 0, 0), 0.1)]
    )
    assert find_peaks(score, 0.2).tolist() == [[4, 30, 30], [7, 30, 30]]


def test_peaks_without_saddle_are_merged():
    score = create_score_map([(np.s_[4, 30, 10:40], 0.78), ((4, 30, 15), 0.81), ((4, 30, 30), 0.8)])
    assert find_peaks(score, 0.2).tolist() == [[4, 30, 15]]


def test_thresholds_are_inclusive():
    rule = Thresholds(score=0.5, uncertainty=0.7)
    assert [rule.is_met_by(*pair) for pair in ((0.5, 0.7), (0.49, 0.1), (0.9, 0.71))] == [
        True,
        False,
        False,
    ]


def test_lesion_description_matches_hand_calculation():
    zones = np.zeros(GRID.shape)
    zones[:, 10:40, 10:50], zones[:, 40:50, 10:50] = 2, 1
    score = create_score_map([(np.s_[7, 44:47, 35:46], 0.9)])
    adc = Image(np.full(GRID.shape, 800, np.float32), GRID)
    (lesion,) = create_detection(
        score, create_score_map([((7, 45, 40), 0.25)]), LabelMap.from_array(zones, GRID), adc
    ).lesions
    assert lesion.point_lps == (10.5, 15.5, 9)
    assert (lesion.side, lesion.zone, lesion.level, lesion.adc, lesion.uncertainty) == (
        "left",
        "peripheral",
        "base",
        800,
        0.25,
    )
    assert (lesion.diameter_mm, lesion.volume_ml) == pytest.approx((11.2, 0.099), abs=0.01)


def test_lesion_zone_follows_surrounding_labels():
    zones = np.zeros(GRID.shape)
    zones[:, 10:30, 10:50], zones[:, 30:46, 10:50] = 2, 1
    zones[7, 30:41, 35:46] = 2
    score = create_score_map([(np.s_[7, 32:41, 35:46], 0.9), (np.s_[3, 20:29, 15:26], 0.8)])
    lesions = create_detection(score, score, LabelMap.from_array(zones, GRID)).lesions
    assert [lesion.zone for lesion in lesions] == ["peripheral", "transition"]


@pytest.mark.parametrize("seed", range(3))
def test_detection_map_blobs_have_constant_scores(seed):
    field = ndimage.gaussian_filter(np.random.default_rng(seed).random(GRID.shape), (0.5, 3, 3))
    score = Image((field - field.min()) / np.ptp(field), GRID)
    values = build_detection_map(create_detection(score, score)).data
    blobs, count = ndimage.label(values, np.ones((3, 3, 3)))
    assert count == len(np.unique(values)) - 1 > 3
    assert all(np.ptp(values[blobs == number + 1]) == 0 for number in range(count))


@pytest.mark.parametrize("slice_mm", [1.5, 3, 3.6, 4.5])
@pytest.mark.parametrize("width_mm", [36, 90])
def test_stack_contains_gland(slice_mm, width_mm):
    scan = Grid.create_axial((80, 300, 300), (slice_mm, 0.6, 0.6))
    box = Box.from_center(scan.box.center_mm + np.array([4.4, 9, -7]), width_mm)
    stack = compute_stack_grid(scan, box, RECIPES["cpu"].detector.network)
    corners = stack.to_index(
        scan.to_lps(np.array([box.low_mm, box.high_mm]) / scan.spacing_mm - 0.5)
    )
    assert (corners >= -0.5).all()
    assert (corners <= np.array(stack.shape) - 0.5).all()
