"""Pan et al.'s three tables, and the quality models that are stored with the weights."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from operator import attrgetter

import numpy as np
from pydantic import Field

from prostate_demo.datasets.layouts import LabeledCase
from prostate_demo.errors import DataError
from prostate_demo.evaluation.experiments import quality_fit
from prostate_demo.evaluation.experiments.cross_validation import assign_partitions
from prostate_demo.evaluation.experiments.quality_fit import Prediction, Samples
from prostate_demo.evaluation.experiments.runner import Refusal
from prostate_demo.evaluation.experiments.segmenter_trial import Trial
from prostate_demo.evaluation.metrics.gland_scores import GlandScores, summarize_gland_scores
from prostate_demo.evaluation.metrics.intervals import (
    Estimate,
    bootstrap,
    estimate_mean,
    estimate_proportion,
)
from prostate_demo.evaluation.metrics.overlap import (
    PARTS,
    SegmentationMetrics,
    compute_dice,
    compute_metrics_by_part,
)
from prostate_demo.segmentation.measures import MEASURES
from prostate_demo.segmentation.passes import SAMPLING_METHODS, SamplingMethod
from prostate_demo.segmentation.quality import (
    QualityModel,
    Regression,
    Smoothing,
    VolumeInterval,
    smooth_slices,
)
from prostate_demo.segmentation.result import SliceQuality
from prostate_demo.settings import Settings

DICE_MEASURES = (*MEASURES, "expected_dice", "inverse_width", "end_proximity", "area_fraction")
HD_MEASURES = ("mean_probability", "expected_dice", "area_fraction")
CASE_MEASURES = ("expected_dice",)
MIN_CASE_COUNT = 3
CORRECTED_SLICE_COUNT = 3
RANDOM_CORRECTION_DRAWS = 20
DEFAULT_METHOD: SamplingMethod = "variable-input"
_FAILURE = dict.fromkeys(PARTS, SegmentationMetrics(0.0, None, None, None))


class VolumeCoverage(Settings):
    """Cross-fitted. `median_width` is the interval's width divided by the predicted volume."""

    coverage: Estimate
    median_width: Estimate


class SegmenterTables(Settings):
    """A refused case has a Dice of 0.

    Attributes:
        scores: For stage 1, each sampling method, and "smoothed".
        correlations: By sampling method, then measure, then "dice" or "hd_mm".
        robustness: The change in Dice under each simulated protocol and reduced pass count.
        by_dataset: Dice by data set, then by "gland" or zone.
        correction: The Dice gained by substituting slices of the reference, by how they are chosen.
    """

    scores: dict[str, GlandScores]
    dice_by_case: dict[str, float]
    zones: dict[str, Estimate]
    slices: int
    correlations: dict[str, dict[str, dict[str, Estimate | None]]]
    predictions: dict[str, Prediction]
    robustness: dict[str, Estimate]
    by_dataset: dict[str, dict[str, Estimate]] = Field(default_factory=dict)
    volume: dict[str, VolumeCoverage] = Field(default_factory=dict)
    correction: dict[str, Estimate] = Field(default_factory=dict)
    cancer_fractions: dict[str, Estimate] = Field(default_factory=dict)
    refused: tuple[str, ...] = ()


def select_segmenter_cases(cases: Iterable[LabeledCase]) -> list[LabeledCase]:
    """Return one study for each patient whose gland a person outlined."""
    patients = {
        min(case.patient_ids): case
        for case in cases
        if {"gland", "zones"} & set(case.labels) and not case.gland_is_model_labelled
    }
    return list(patients.values())


def compute_segmenter_tables(
    results: Iterable[tuple[LabeledCase, Trial | Refusal | None]],
) -> tuple[SegmenterTables, dict[SamplingMethod, QualityModel]]:
    """Summarize `run_trial`, and fit the quality models.

    Raises:
        DataError: If fewer than `MIN_CASE_COUNT` cases were segmented.
    """
    outcomes = [(case, result) for case, result in results if result]
    trials = {case.name: result for case, result in outcomes if isinstance(result, Trial)}
    refused = [case.name for case, result in outcomes if isinstance(result, Refusal)]
    if len(trials) < MIN_CASE_COUNT:
        raise DataError(
            f"Only {len(trials)} held-out cases with a gland label could be segmented, and the "
            f"tables need {MIN_CASE_COUNT}: add cases, or train for longer."
        )
    samples = {
        (method, target): _collect_slice_samples(trials, method, target)
        for method in SAMPLING_METHODS
        for target in ("dice", "hd_mm")
    }
    models = {
        method: QualityModel(
            slice_dice=quality_fit.fit_regression(samples[method, "dice"], DICE_MEASURES),
            slice_hd_mm=quality_fit.fit_regression(samples[method, "hd_mm"], HD_MEASURES),
            case_dice=quality_fit.fit_regression(_collect_cases(trials, method), CASE_MEASURES),
            volume=_fit_volume_interval([*trials.values()]) if method == DEFAULT_METHOD else None,
        )
        for method in SAMPLING_METHODS
    }
    dices, distances = samples[DEFAULT_METHOD, "dice"], samples[DEFAULT_METHOD, "hd_mm"]
    distance_fits = quality_fit.cross_fit_regressions(distances, HD_MEASURES)
    dice_fits = quality_fit.cross_fit_regressions(dices, DICE_MEASURES)
    metrics = [
        trial.metrics | {"smoothed": _score_smoothing(trial, distance_fits[name])}
        for name, trial in trials.items()
    ]
    dice_by_case = {name: trial.cases[DEFAULT_METHOD][1] for name, trial in trials.items()}
    tables = SegmenterTables(
        scores={
            name: summarize_gland_scores([row[name] for row in metrics] + [_FAILURE] * len(refused))
            for name in metrics[0]
        },
        dice_by_case=dice_by_case | dict.fromkeys(refused, 0.0),
        zones=_estimate_means(trial.zone_dice for trial in trials.values()),
        slices=sum(map(len, dices.values())),
        correlations={
            method: {
                measure: {
                    target: quality_fit.measure_correlation(samples[method, target], measure)
                    for target in ("dice", "hd_mm")
                }
                for measure in MEASURES
            }
            for method in SAMPLING_METHODS
        },
        predictions=_cross_validate_predictions(trials, dices, distances),
        robustness=_estimate_means(trial.dice_changes for trial in trials.values()),
        by_dataset=_summarize_datasets([case for case, _ in outcomes], trials),
        volume=_cross_validate_volumes(trials),
        correction=_estimate_means(_score_correction(t, dice_fits[n]) for n, t in trials.items()),
        cancer_fractions=_estimate_means(trial.cancer_fractions for trial in trials.values()),
        refused=tuple(refused),
    )
    return tables, models


def _estimate_means(rows: Iterable[Mapping[str, float]]) -> dict[str, Estimate]:
    """Return the mean of each key, over the rows that have it."""
    columns: defaultdict[str, list[float]] = defaultdict(list)
    for row in rows:
        for key, value in row.items():
            columns[key].append(value)
    return {key: estimate_mean(values) for key, values in columns.items()}


def _collect_slice_samples(
    trials: Mapping[str, Trial], method: SamplingMethod, target: str
) -> Samples:
    return {
        name: [
            (item.measures, value)
            for item in trial.slices[method]
            if (value := getattr(item, target)) is not None
        ]
        for name, trial in trials.items()
    }


def _collect_cases(trials: Mapping[str, Trial], method: SamplingMethod) -> Samples:
    """Return each clean scan, followed for the default method by its corrupted copy."""
    return {
        name: [trial.cases[method], *trial.corrupted * (method == DEFAULT_METHOD)]
        for name, trial in trials.items()
    }


def _summarize_datasets(
    cases: Sequence[LabeledCase], trials: Mapping[str, Trial]
) -> dict[str, dict[str, Estimate]]:
    groups: defaultdict[str, list[dict[str, float]]] = defaultdict(list)
    for case in cases:
        trial = trials.get(case.name)
        row = (
            {"gland": trial.cases[DEFAULT_METHOD][1], **trial.zone_dice}
            if trial
            else {"gland": 0.0}
        )
        dataset = "PROSTATEx" if case.name.startswith("ProstateX-") else case.collection
        groups[dataset].append(row)
        if case.held_out:
            groups[f"{dataset}, validation cases"].append(row)
    return {name: _estimate_means(groups[name]) for name in sorted(groups)}


def _score_smoothing(trial: Trial, predict_hd_mm: Regression) -> dict[str, SegmentationMetrics]:
    rule, slices = Smoothing(), (item.measures for item in trial.slices[DEFAULT_METHOD])
    indices = [row.index for row in slices if predict_hd_mm(row) > rule.above_hd_mm]
    if not indices:
        return trial.metrics[DEFAULT_METHOD]
    smoothed = smooth_slices(trial.gland, indices, rule.sigma_mm)
    return compute_metrics_by_part(smoothed, trial.reference)


def _score_correction(trial: Trial, predict_dice: Regression) -> dict[str, float]:
    """Return the Dice gained by replacing slices of the outline with the reference's."""
    gland, reference = trial.gland.mask, trial.reference.mask
    slices = [
        SliceQuality(item.measures, predict_dice(item.measures, 1), None)
        for item in trial.slices[DEFAULT_METHOD]
    ]
    by_dice, by_error = (
        [item.measures.index for item in sorted(slices, key=key)]
        for key in (attrgetter("predicted_dice"), attrgetter("predicted_error_mm2"))
    )
    baseline = compute_dice(gland, reference)

    def compute_gain(selected: Sequence[int]) -> float:
        corrected = gland.copy()
        corrected[selected] = reference[selected]
        return compute_dice(corrected, reference) - baseline

    rng = np.random.default_rng(0)
    draws = [rng.permutation(by_dice).tolist() for _ in range(RANDOM_CORRECTION_DRAWS)]
    random = float(np.mean([compute_gain(draw[:CORRECTED_SLICE_COUNT]) for draw in draws]))
    largest = compute_gain(by_error[-CORRECTED_SLICE_COUNT:])
    return {
        "largest predicted error area, as in the app": largest,
        "lowest predicted Dice": compute_gain(by_dice[:CORRECTED_SLICE_COUNT]),
        "random": random,
        "the app's order minus random": largest - random,
    }


def _fit_volume_interval(trials: Sequence[Trial]) -> VolumeInterval | None:
    log_ratios = [math.log(trial.reference.volume_ml / trial.gland.volume_ml) for trial in trials]
    return VolumeInterval.fit(log_ratios, [trial.cases[DEFAULT_METHOD][0] for trial in trials])


def _cross_validate_volumes(trials: Mapping[str, Trial]) -> dict[str, VolumeCoverage]:
    partitions = list(zip(assign_partitions(list(trials)), trials.values(), strict=True))
    rows: list[tuple[Trial, bool, float]] = []
    for held_out in {partition for partition, _ in partitions}:
        interval = _fit_volume_interval([t for partition, t in partitions if partition != held_out])
        if interval is None:
            return {}
        for trial in (t for partition, t in partitions if partition == held_out):
            volume_ml = trial.gland.volume_ml
            low, high = interval.predict(volume_ml, trial.cases[DEFAULT_METHOD][0])
            rows.append((trial, low <= trial.reference.volume_ml <= high, (high - low) / volume_ml))
    groups: dict[str, Callable[[Trial], bool]] = {
        "all": lambda _: True,
        "unseen by the whole ensemble": lambda trial: trial.is_ensemble,
    }
    return {
        name: VolumeCoverage(
            coverage=estimate_proportion(sum(covers for _, covers, _ in group), len(group)),
            median_width=bootstrap([width for *_, width in group], np.median),
        )
        for name, is_member in groups.items()
        if (group := [row for row in rows if is_member(row[0])])
    }


def _cross_validate_predictions(
    trials: Mapping[str, Trial], dices: Samples, distances: Samples
) -> dict[str, Prediction]:
    validate, cases = quality_fit.cross_validate_regression, _collect_cases(trials, DEFAULT_METHOD)
    single_measure_fits = (validate(dices, [measure], 1) for measure in MEASURES)
    clean = {name: rows[:1] for name, rows in cases.items()}
    predictions = {
        "slice Dice, best single measure": min(single_measure_fits, key=lambda fit: fit.rmse.value),
        "slice Dice, as shipped": validate(dices, DICE_MEASURES, 1),
        "slice HD (mm), as shipped": validate(distances, HD_MEASURES, np.inf),
        "case Dice, real scans": validate(cases, CASE_MEASURES, 1, clean),
    }
    if corrupted := {name: rows[1:] for name, rows in cases.items() if rows[1:]}:
        name = "case Dice, simulated noise and motion"
        predictions[name] = validate(cases, CASE_MEASURES, 1, corrupted)
    if unseen := {name: dices[name] for name, trial in trials.items() if trial.is_ensemble}:
        name = "slice Dice, cases unseen by the whole ensemble"
        predictions[name] = validate(dices, DICE_MEASURES, 1, unseen)
    return predictions
