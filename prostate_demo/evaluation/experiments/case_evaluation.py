"""Scores our pipeline, and optionally another model's predictions, on one labeled case."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from prostate_demo.analysis import Analysis
from prostate_demo.datasets.layouts import LabeledCase
from prostate_demo.detection.detection_map import build_detection_map
from prostate_demo.detection.result import Detection
from prostate_demo.errors import CaseError
from prostate_demo.evaluation.metrics import picai
from prostate_demo.evaluation.metrics.detection_scores import ScoredCase
from prostate_demo.evaluation.metrics.froc import extract_lesion_points, match_candidates
from prostate_demo.evaluation.metrics.gland_scores import compute_zone_dice
from prostate_demo.evaluation.metrics.overlap import SegmentationMetrics, compute_metrics_by_part
from prostate_demo.evaluation.metrics.reliability import Predictions
from prostate_demo.evaluation.prediction_files import (
    KIND_NAMES,
    PredictionIndex,
    PredictionKind,
    select_file,
)
from prostate_demo.evaluation.predictions import (
    extract_candidates,
    is_detection_map,
    read_gland_mask,
    read_lesion_map,
)
from prostate_demo.imaging.case import Case, Reference
from prostate_demo.imaging.volume import Image, LabelMap, Zone
from prostate_demo.pipeline import Models

type PartMetrics = dict[str, SegmentationMetrics]  # for the whole gland, apex and base


@dataclass(frozen=True, slots=True)
class DetectionOutcome:
    """One model's detections on one case. An uncalibrated model's scores count as probabilities."""

    scored: ScoredCase
    lesion_probabilities: Predictions = ()
    patient_probabilities: Predictions = ()  # one, or none for a refused scan


@dataclass(frozen=True, slots=True)
class ModelOutcome:
    """Each part is None where the case has no reference for it, or the model no prediction."""

    gland: PartMetrics | None = None
    zones: dict[str, float] | None = None
    detection: DetectionOutcome | None = None


@dataclass(frozen=True, slots=True)
class CaseEvaluation:
    """`other` is the outcome of the model given by `--predictions`."""

    case: LabeledCase
    ours: ModelOutcome = ModelOutcome()
    other: ModelOutcome = ModelOutcome()
    quality_flags: tuple[str, ...] = ()
    refusal: str | None = None
    prediction_errors: tuple[str, ...] = ()


def evaluate_case(
    predictions: PredictionIndex | None, models: Models, labeled: LabeledCase
) -> CaseEvaluation:
    """Score a case. A scan that we refuse scores 0; one that can't be read is not scored."""
    try:
        case, reference = labeled.load()
    except CaseError as error:
        return CaseEvaluation(labeled, refusal=f"Not scored. {error}")
    reference = replace(
        reference,
        gland=reference.gland if reference.gland and reference.gland.data.any() else None,
        lesions=reference.lesions if case.adc or case.hbv else None,
    )
    analysis, refusal, patient = None, None, min(labeled.patient_ids)
    try:
        analysis = models.analyze(case)
    except CaseError as error:
        refusal = f"Scored as a failure. {error}"
    other, errors = ModelOutcome(), list[str]()
    if predictions:
        other, errors = _score_predictions(predictions, patient, case, reference)
    ours = _score_analysis(analysis, patient, case, reference)
    flags = analysis.quality_flags if analysis else ()
    return CaseEvaluation(labeled, ours, other, flags, refusal, tuple(errors))


def _score_analysis(
    analysis: Analysis | None, patient: str, case: Case, reference: Reference
) -> ModelOutcome:
    grid, outcome = case.t2.grid, None
    zones = analysis.zones if analysis else LabelMap(np.zeros(grid.shape, np.uint8), grid)
    if reference.lesions and analysis and (detection := analysis.detection):
        blobs = analysis.segmentation.pad_to_image_grid(build_detection_map(detection))
        outcome = _score_detection(detection, blobs, patient, case, reference.lesions)
    elif reference.lesions:
        lesion_count = len(extract_lesion_points(reference.lesions))
        outcome = DetectionOutcome(ScoredCase.from_failure(patient, lesion_count, bool(case.hbv)))
    return ModelOutcome(
        compute_metrics_by_part(zones, reference.gland) if reference.gland else None,
        compute_zone_dice(zones, reference.zones) if reference.zones else None,
        outcome,
    )


def _score_predictions(
    predictions: PredictionIndex, patient: str, case: Case, reference: Reference
) -> tuple[ModelOutcome, list[str]]:
    """Return the outcome, and a sentence for each prediction that is missing or suspect."""
    gland, outcome, errors = None, None, []
    if reference.gland and "gland" in predictions.kinds:
        try:
            path = _require_file(predictions, case.name, "gland")
            mask = read_gland_mask(path, case)
        except CaseError as error:
            errors.append(f"Gland not compared. {error}")
        else:
            gland = compute_metrics_by_part(mask, reference.gland)
            if gland["whole"].dice == 0:
                cause = "does not touch the reference gland" if mask.data.any() else "is empty"
                errors.append(f"Gland scored as 0. {path.name} {cause}.")
    if reference.lesions and "lesions" in predictions.kinds:
        try:
            score = read_lesion_map(_require_file(predictions, case.name, "lesions"), case)
        except CaseError as error:
            errors.append(f"Lesions not compared. {error}")
        else:
            # Zones only describe a candidate, and no score uses them. The whole scan is searched.
            zones = LabelMap(np.full(score.grid.shape, Zone.TRANSITION, np.uint8), score.grid)
            detection = extract_candidates(score, replace(case, adc=None), zones)
            blobs = score if is_detection_map(score) else build_detection_map(detection)
            outcome = _score_detection(detection, blobs, patient, case, reference.lesions)
    return ModelOutcome(gland, detection=outcome), errors


def _require_file(predictions: PredictionIndex, case_name: str, kind: PredictionKind) -> Path:
    if path := select_file(predictions.files_by_case.get(case_name, ()), kind):
        return path
    filename = f"{case_name}{'_detection_map' if kind == 'lesions' else '_gland'}.nii.gz"
    raise CaseError(f"Its {KIND_NAMES[kind]} is missing: add {filename}.")


def _score_detection(
    detection: Detection, blobs: Image, patient: str, case: Case, lesions: LabelMap
) -> DetectionOutcome:
    """`blobs` is the detection map on the T2's grid, so both models meet the same reference."""
    points = extract_lesion_points(lesions)
    reading = match_candidates(patient, detection.lesions, points, bool(case.hbv))
    matches = picai.Matches.from_detection_map(blobs.data, lesions.mask)
    lesion_probabilities = [
        (lesion.score if lesion.probability is None else lesion.probability, bool(hits))
        for lesion, (_, _, hits) in zip(detection.lesions, reading.marks, strict=True)
    ]
    probability = detection.cancer_probability
    return DetectionOutcome(
        ScoredCase(reading, matches, detection.thresholds, histograms={}),
        lesion_probabilities,
        [(matches.max_score if probability is None else probability, bool(points))],
    )
