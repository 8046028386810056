import numpy as np
import picai_eval
import pytest
from scipy import ndimage, stats
from sklearn.metrics import roc_auc_score

from prostate_demo.detection.candidates import Thresholds
from prostate_demo.detection.result import Detection
from prostate_demo.evaluation.metrics import calibration, picai
from prostate_demo.evaluation.metrics.detection_scores import DetectionScorer, GroundTruth
from prostate_demo.evaluation.metrics.froc import (
    Froc,
    OperatingPoint,
    Reading,
    extract_lesion_points,
    find_hit_lesions,
)
from prostate_demo.evaluation.metrics.reliability import Reliability
from prostate_demo.imaging.geometry import Grid
from prostate_demo.imaging.volume import Image, LabelMap
from tests.support.detections import create_detection

READINGS = [
    Reading(
        patient="a",
        lesions=2,
        marks=((0.9, 0.2, (0,)), (0.85, 0.2, (0,)), (0.8, 0.9, ()), (0.5, 0.3, (1,))),
    ),
    Reading(patient="b", lesions=1, marks=((0.7, 0.3, ()), (0.6, 0.3, ()))),
]


def test_hit_is_within_5_mm_of_any_lesion_voxel():
    grid, mask = Grid.create_axial((5, 21, 21), (3, 1, 1)), np.zeros((5, 21, 21))
    mask[2, 10, 10:14] = 1
    points = extract_lesion_points(LabelMap.from_array(mask, grid))
    assert [
        find_hit_lesions(p, points) for p in ((8, 0, 0), (8.1, 0, 0), (0, 4, 3), (0, 0, 6))
    ] == [
        (0,),
        (),
        (0,),
        (),
    ]


def test_froc_by_hand_with_a_second_hit_and_a_cut_off():
    def compute_curve(cut_off):
        return [
            estimate.value
            for estimate in Froc.from_readings(READINGS, cut_off).compute_sensitivities((0, 1, 1.5))
        ]

    assert compute_curve(1.0) == pytest.approx([1 / 3, 1 / 3, 2 / 3])
    assert compute_curve(0.8) == pytest.approx([1 / 3, 2 / 3, 2 / 3])


def test_operating_point_matches_hand_calculation():
    point = OperatingPoint.from_readings(READINGS, Thresholds(score=0.65, uncertainty=0.8))
    actual = (point.sensitivity.value, point.false_negatives.value, point.false_positives.value)
    assert actual == pytest.approx((1 / 3, 1, 0.5))


def test_perfect_sensitivity_has_binomial_interval():
    perfect = [Reading(patient=str(n), lesions=1, marks=((0.9, 0, (0,)),)) for n in range(6)]
    (actual,) = Froc.from_readings(perfect).compute_sensitivities([1])
    assert actual.low == pytest.approx(stats.binomtest(6, 6).proportion_ci().low)


@pytest.mark.parametrize("seed", range(4))
def test_auroc_and_average_precision_agree_with_picai_eval(seed):
    rng, maps, truths = np.random.default_rng(seed), [], []
    for case in range(14):
        fields = ndimage.gaussian_filter(rng.standard_normal((2, 8, 30, 30)), (0, 1, 2, 2))
        blobs, count = ndimage.label(fields[0] + fields[1] / 2 > 0.21, np.ones((3, 3, 3)))
        maps.append(np.float32([0, *rng.integers(1, 12, count) / 12])[blobs])
        truths.append((fields[0] > 0.19) & bool(case % 3))
    expected = picai_eval.evaluate(
        maps, [t.astype(int) for t in truths], num_parallel_calls=1, verbose=0
    )
    ours = [picai.Matches.from_detection_map(*pair) for pair in zip(maps, truths, strict=True)]
    assert picai.compute_patient_auroc(ours) == pytest.approx(expected.auroc)
    assert picai.compute_average_precision(ours) == pytest.approx(expected.AP)


def test_calibration_agrees_with_direct_counts():
    rng, grid = np.random.default_rng(0), Grid.create_axial((4, 50, 50), (3, 1, 1))
    score, uncertainty = rng.random((2, *grid.shape))
    is_incorrect, searched = rng.random(grid.shape) < uncertainty / 2, rng.random(grid.shape) < 0.8
    truth = (score > 0.5) != is_incorrect
    counts = calibration.compute_histogram(
        Detection(Image(score, grid), Image(uncertainty, grid), None, searched, (), (), None), truth
    )
    actual, top = calibration.Calibration.from_histograms([counts]), searched & (uncertainty >= 0.9)
    assert actual.accuracy[9].voxels == top.sum()
    assert actual.accuracy[9].fraction.value == pytest.approx(1 - is_incorrect[top].mean())
    assert actual.reliability[0].fraction.value == pytest.approx(
        truth[searched & (score < 0.1)].mean()
    )
    assert actual.correlation.value < -0.95
    expected = roc_auc_score(is_incorrect[searched], uncertainty[searched])
    assert actual.errors_by_uncertainty.value == pytest.approx(expected, abs=1e-3)
    whole = calibration.add_unsearched_voxels(counts, 10**6, int(truth[searched].sum()))
    overall = calibration.Calibration.from_histograms([whole]).overall_accuracy.value
    assert overall == pytest.approx(1 - is_incorrect[searched].sum() / 10**6)


def test_scorer_counts_refused_case_as_missed():
    grid = Grid.create_axial((9, 40, 40), (3, 1, 1))
    cancer, benign = np.zeros((2, *grid.shape), np.float32)
    cancer[4, 5:10, 5:10] = benign[4, 30:35, 30:35] = 1
    score, labels = Image(0.9 * cancer + 0.6 * benign, grid), LabelMap.from_array(cancer, grid)
    scorer = DetectionScorer()
    scorer.add(create_detection(score, score), GroundTruth.from_labels("a", labels, labels))
    scorer.add_failure("b", 1, has_high_b=False)
    assert scorer.readings[0].count_detections(Thresholds(score=0.5)) == (1, 1)
    assert scorer.compute_scores().sensitivity[0].value == 0.5
    assert [reading.patient for reading in scorer.select_group(False).readings] == ["b"]
    accuracy = scorer.compute_calibration()["gland"].overall_accuracy.value
    assert accuracy == pytest.approx(1 - 25 / cancer.size)


def test_paired_difference_cancels_variation_between_patients():
    def create_curve(hit_count):
        return Froc.from_readings(
            [
                Reading(patient=f"{i:02}", lesions=1, marks=((0.9, 0, (0,)),) * (i < hit_count))
                for i in range(40)
            ]
        )

    difference = create_curve(22).compute_paired_difference(create_curve(20))
    assert (difference.value, difference.low) == pytest.approx((2 / 40, 0))
    assert difference.high < 0.15  # unpaired, it would be near 0.27


def test_reliability_matches_hand_calculation():
    patients = [[(0.1, False), (0.8, True)], [(0.1, True), (0.8, True)]]
    reliability = Reliability.from_predictions(patients)
    assert [(row.low, row.observed.value) for row in reliability.bins] == [(0.05, 0.5), (0.7, 1)]
    assert reliability.calibration_error.value == pytest.approx((0.4 + 0.2) / 2)
