"""Tests the detector's statements of confidence: its probabilities, and its three uncertainties."""

import zlib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from prostate_demo.analysis import Analysis
from prostate_demo.datasets.layouts import LabeledCase
from prostate_demo.detection.calibration import CalibrationCohort, DetectorCalibration, fit_logistic
from prostate_demo.detection.detector import Detector
from prostate_demo.detection.result import Detection
from prostate_demo.errors import CaseError
from prostate_demo.evaluation.experiments.calibration_fit import (
    can_calibrate,
    cross_fit_calibrations,
    fit_calibration,
    get_top_score,
)
from prostate_demo.evaluation.experiments.cross_validation import assign_partitions
from prostate_demo.evaluation.experiments.detector_tables import SUBGROUPS
from prostate_demo.evaluation.experiments.runner import Refusal
from prostate_demo.evaluation.metrics.froc import (
    Froc,
    OperatingPoint,
    Reading,
    extract_lesion_points,
    match_candidates,
)
from prostate_demo.evaluation.metrics.intervals import (
    Estimate,
    bootstrap_difference,
    bootstrap_if_defined,
    compute_correlation,
)
from prostate_demo.evaluation.metrics.picai import compute_auroc
from prostate_demo.evaluation.metrics.reliability import Reliability
from prostate_demo.imaging.geometry import Floats
from prostate_demo.pipeline import Models
from prostate_demo.settings import Settings
from prostate_demo.simulation.perturbations import ARTIFACTS
from prostate_demo.weights.loading import load_detector

SIGNALS = ("evidential uncertainty", "disagreement", "MC dropout")
CLEAN, CORRUPTED, OTHER_HOSPITAL = "clean scans", "corrupted scans", "left-out hospitals"
CORRUPTION_STRENGTH = 0.8
REPLICAS = ("extras", "replica-1", "replica-2")
REQUIRED_DETECTORS = (*REPLICAS, "mc-dropout")


class ProbabilityReliability(Settings):
    """Cross-fitted. `reported_lesions` counts only the candidates over the default threshold."""

    lesions: Reliability | None
    reported_lesions: Reliability | None
    patients: Reliability | None


class SignalEffect(Settings):
    """
    Attributes:
        correlation: Pearson's R with the score, over candidates.
        auroc_gain: For telling cancers from other candidates: score and signal, minus score alone.
    """

    correlation: Estimate | None
    auroc_gain: Estimate | None

    @property
    def adds_to_score(self) -> bool:
        return self.auroc_gain is not None and self.auroc_gain.low > 0


class SignalComparison(Settings):
    candidate_count: int
    cancer_candidate_count: int
    score_auroc: Estimate | None
    signals: dict[str, SignalEffect]  # by the names in SIGNALS


class EnsembleCheck(Settings):
    """The mean of replicas, under the calibration and thresholds fitted to single networks."""

    reliability: ProbabilityReliability
    operating_point: OperatingPoint
    mean_sensitivity_gain: Estimate


class ConfidenceTables(Settings):
    """
    Attributes:
        cohort: None, with `reliability` empty, if there are too few patients to calibrate.
        reliability: By "all" and by the keys of `SUBGROUPS`.
        signals: By condition; empty if the weights lack one of `REQUIRED_DETECTORS`.
    """

    cohort: CalibrationCohort | None
    reliability: dict[str, ProbabilityReliability]
    signals: dict[str, SignalComparison]
    ensemble: EnsembleCheck | None


@dataclass(frozen=True, slots=True, eq=False)
class SignalReading:
    """An ensemble's reading, its (candidates, len(SIGNALS)) uncertainties, and one member's."""

    reading: Reading
    signals: Floats
    member_reading: Reading | None = None


def measure_signals(models: Models, labeled: LabeledCase) -> dict[str, SignalReading]:
    """Return the case's candidates and their uncertainties, by condition.

    One network of a five-fold ensemble has no disagreement, so the ensemble here consists of the
    replicas that held out the same fold. The corruption is one of `ARTIFACTS`, chosen by name.
    """
    if not (names := set(models.detector_names)) >= set(REQUIRED_DETECTORS):
        return {}
    case, reference = labeled.load()
    if not (reference.lesions and case.adc):
        return {}
    points, patient = extract_lesion_points(reference.lesions), min(labeled.patient_ids)

    def build_ensemble(*detector_names: str) -> Detector:
        device, excluded = models.detector.device, models.excluded_patients
        detectors = [load_detector(models.weights, device, n, excluded) for n in detector_names]
        return Detector(tuple(n for detector in detectors for n in detector.networks), device)

    def read(analysis: Analysis, ensemble: Detector, dropout_name: str) -> SignalReading:
        detection = ensemble.detect(analysis.aligned_case, analysis.segmentation.zones)
        reading = match_candidates(patient, detection.lesions, points, case.hbv is not None)
        dropout = models.run_detector(dropout_name, analysis)
        return SignalReading(reading, _collect_signals(detection, dropout))

    clean, replicas = models.analyze(case), build_ensemble(*REPLICAS)
    lesions = models.run_detector(REPLICAS[0], clean).lesions
    single = match_candidates(patient, lesions, points, case.hbv is not None)
    readings = {CLEAN: replace(read(clean, replicas, "mc-dropout"), member_reading=single)}
    artifact = [*ARTIFACTS.values()][zlib.crc32(labeled.name.encode()) % len(ARTIFACTS)]
    corrupted = artifact(case, clean.segmentation.gland, CORRUPTION_STRENGTH)
    with suppress(CaseError):  # a refused scan has no candidates to rank
        segmentation = clean.segmentation if corrupted.t2 is case.t2 else None
        analysis = models.analyze(corrupted, segmentation=segmentation)
        readings[CORRUPTED] = read(analysis, replicas, "mc-dropout")
    if names >= {"single-center", "single-center-mc-dropout"}:
        training = models.weights.manifest.networks[models.weights.list_members("single-center")[0]]
        if labeled.metadata.get("center") != training.training["center"]:
            ensemble = build_ensemble("single-center")
            readings[OTHER_HOSPITAL] = read(clean, ensemble, "single-center-mc-dropout")
    return readings


def compute_confidence_tables(
    readings: Sequence[Reading],
    results: Iterable[tuple[LabeledCase, dict[str, SignalReading] | Refusal]],
) -> ConfidenceTables:
    """Summarize the detector's out-of-fold `readings` and the results of `measure_signals`."""
    by_condition: defaultdict[str, list[SignalReading]] = defaultdict(list)
    for _, result in results:
        for condition, item in () if isinstance(result, Refusal) else result.items():
            by_condition[condition].append(item)
    signals = {name: _compare_signals(items) for name, items in by_condition.items()}
    if not can_calibrate(readings):
        return ConfidenceTables(cohort=None, reliability={}, signals=signals, ensemble=None)
    fits = _cross_fit_by_patient(readings)
    groups = {"all": readings} | {
        label: [r for r in readings if r.has_high_b == value] for label, value in SUBGROUPS.items()
    }
    return ConfidenceTables(
        cohort=fit_calibration(readings).cohort,
        reliability={
            label: assess_probabilities(group, fits) for label, group in groups.items() if group
        },
        signals=signals,
        ensemble=_check_ensemble(by_condition[CLEAN]),
    )


def assess_probabilities(
    readings: Sequence[Reading], fits: Mapping[str, DetectorCalibration]
) -> ProbabilityReliability:
    """Compare probabilities with outcomes. `fits` holds the calibration for each patient."""
    lesions: defaultdict[str, list[tuple[float, bool]]] = defaultdict(list)
    reported: defaultdict[str, list[tuple[float, bool]]] = defaultdict(list)
    patients: defaultdict[str, list[tuple[float, bool]]] = defaultdict(list)
    for reading in readings:
        name, has_high_b, fit = reading.patient, reading.has_high_b, fits[reading.patient]
        probability = fit.patient.predict(get_top_score(reading), has_high_b)
        patients[name].append((probability, bool(reading.lesions)))
        for score, uncertainty, hits in reading.marks:
            lesions[name].append((fit.lesion.predict(score, has_high_b), bool(hits)))
            if fit.get_thresholds(has_high_b).is_met_by(score, uncertainty):
                reported[name].append(lesions[name][-1])
    return ProbabilityReliability(
        lesions=Reliability.from_predictions([lesions[name] for name in patients]),
        reported_lesions=Reliability.from_predictions([reported[name] for name in patients]),
        patients=Reliability.from_predictions([*patients.values()]),
    )


def _cross_fit_by_patient(readings: Sequence[Reading]) -> dict[str, DetectorCalibration]:
    return dict(zip((r.patient for r in readings), cross_fit_calibrations(readings), strict=True))


def _check_ensemble(items: Sequence[SignalReading]) -> EnsembleCheck | None:
    singles = [item.member_reading for item in items if item.member_reading]
    if not can_calibrate(singles):
        return None
    fits, means = _cross_fit_by_patient(singles), [item.reading for item in items]
    thresholds = [fits[r.patient].get_thresholds(r.has_high_b) for r in means]
    return EnsembleCheck(
        reliability=assess_probabilities(means, fits),
        operating_point=OperatingPoint.from_readings(means, thresholds),
        mean_sensitivity_gain=Froc.from_readings(means).compute_paired_difference(
            Froc.from_readings(singles)
        ),
    )


def _collect_signals(detection: Detection, dropout: Detection) -> Floats:
    grid = detection.score.grid
    rows = [
        (
            lesion.uncertainty,
            lesion.disagreement or 0.0,
            dropout.uncertainty.data[tuple(np.rint(grid.to_index(lesion.point_lps)).astype(int))],
        )
        for lesion in detection.lesions
    ]
    return np.array(rows, dtype=float).reshape(-1, len(SIGNALS))


def _compare_signals(items: Sequence[SignalReading]) -> SignalComparison:
    """Cross-fit logistic models of whether a candidate is cancer, with and without each signal."""
    marks = [(item.reading.patient, *mark) for item in items for mark in item.reading.marks]
    patients = np.array([patient for patient, *_ in marks])
    scores = np.array([score for _, score, _, _ in marks])
    is_cancer = np.array([bool(hits) for *_, hits in marks], dtype=bool)
    partitions = np.array(assign_partitions(patients.tolist()))
    rows_by_patient = [np.flatnonzero(patients == patient) for patient in np.unique(patients)]

    def cross_fit(*features: Floats) -> Floats:
        standardized = [(x - x.mean()) / (x.std() + 1e-9) for x in features]
        design, logits = np.column_stack([np.ones(len(marks)), *standardized]), np.zeros(len(marks))
        for is_held_out in (partitions == partition for partition in set(partitions)):
            coefficients = fit_logistic(design[~is_held_out], is_cancer[~is_held_out], 0.1)
            logits[is_held_out] = design[is_held_out] @ coefficients
        return logits

    def split_by_patient(first: Floats, second: Floats) -> list[Floats]:
        return [np.column_stack([first[rows], second[rows]]) for rows in rows_by_patient]

    score_logits = special.logit(scores.clip(1e-3, 1 - 1e-3))
    outcomes = is_cancer.astype(float)
    score_only = split_by_patient(cross_fit(score_logits), outcomes)
    signals = np.concatenate([item.signals for item in items]).T
    return SignalComparison(
        candidate_count=len(marks),
        cancer_candidate_count=int(is_cancer.sum()),
        score_auroc=bootstrap_if_defined(split_by_patient(scores, outcomes), _compute_pooled_auroc),
        signals={
            name: SignalEffect(
                correlation=bootstrap_if_defined(
                    split_by_patient(scores, signal),
                    lambda rows: compute_correlation(*np.concatenate(rows).T),
                ),
                auroc_gain=bootstrap_difference(
                    split_by_patient(cross_fit(score_logits, signal), outcomes),
                    score_only,
                    _compute_pooled_auroc,
                ),
            )
            for name, signal in zip(SIGNALS, signals, strict=True)
        },
    )


def _compute_pooled_auroc(rows: list[Floats]) -> float:
    values, outcomes = np.concatenate(rows).T
    return compute_auroc(values[outcomes > 0], values[outcomes == 0])
