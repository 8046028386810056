"""Hung et al.'s tables and figures 2 and 3, out of fold and through the whole pipeline."""

from collections.abc import Iterable, Mapping, Sequence
from collections.abc import Set as AbstractSet
from dataclasses import replace
from functools import partial

from pydantic import Field

from prostate_demo.datasets.layouts import LabeledCase
from prostate_demo.detection.baseline_detector import BASELINE
from prostate_demo.detection.calibration import DetectorCalibration
from prostate_demo.detection.settings import COMPARISONS
from prostate_demo.errors import CaseError, DataError
from prostate_demo.evaluation.experiments.calibration_fit import (
    can_calibrate,
    cross_fit_calibrations,
    fit_calibration,
)
from prostate_demo.evaluation.experiments.runner import Refusal
from prostate_demo.evaluation.metrics.calibration import Calibration
from prostate_demo.evaluation.metrics.detection_scores import (
    DetectionScorer,
    DetectionScores,
    GroundTruth,
    ScoredCase,
    pool_patients,
)
from prostate_demo.evaluation.metrics.froc import (
    Froc,
    OperatingPoint,
    Reading,
    extract_lesion_points,
)
from prostate_demo.evaluation.metrics.intervals import Estimate, bootstrap_difference
from prostate_demo.evaluation.metrics.picai import compute_patient_auroc
from prostate_demo.pipeline import Models
from prostate_demo.settings import Settings

CUT_OFFS = (0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0)
CALIBRATED = ("detector", "mc-dropout")
SUBGROUPS = {"with high-b": True, "without high-b": False}
# Each pair differs in one thing, except the first, and those with a 3D network.
PAIRS = (
    ("detector", BASELINE),
    ("gcsa", "unet"),
    ("gcsa-ec", "gcsa"),
    ("glcsa-ec", "gcsa-ec"),
    ("glcsa-ec", "unet"),
    ("glcsa-ec", "mc-dropout"),
    ("extras", "glcsa-ec"),
    ("simulated", "extras"),
    ("detector", "extras"),
    ("detector", "no-zones"),
    *(("glcsa-ec", name) for name in COMPARISONS),
)

type CaseScores = dict[str, ScoredCase]  # by detector


class PairedDifference(Settings):
    """`first` minus `second` on the same patients. `sensitivity` is over `SUMMARY_RATES`."""

    first: str
    second: str
    sensitivity: Estimate
    auroc: Estimate | None


class Cohort(Settings):
    """
    Attributes:
        scores: By detector.
        by_cut_off: The main detector's sensitivities under each uncertainty cut-off.
        calibration: By detector, then by region.
        readings: Of the main detector and the baseline.
        operating_point: The main detector at its default thresholds.
    """

    cases: int
    patients: int
    lesions: int
    scores: dict[str, DetectionScores]
    by_cut_off: dict[float, list[Estimate]]
    calibration: dict[str, dict[str, Calibration]]
    readings: dict[str, list[Reading]]
    differences: tuple[PairedDifference, ...] = ()
    operating_point: OperatingPoint | None = None


class DetectorTables(Settings):
    """
    Attributes:
        subgroups: By the keys of `SUBGROUPS`, unless all cases belong to one of them.
        unseen_by_segmenter: The patients that neither network trained on, if that is not all.
    """

    cohort: Cohort
    subgroups: dict[str, Cohort] = Field(default_factory=dict)
    unseen_by_segmenter: DetectionScores | None = None
    refused: tuple[str, ...] = ()


def list_table_detectors(models: Models) -> list[str]:
    """Return the detectors to tabulate: all but those that serve the confidence experiments."""
    return [n for n in models.detector_names if not n.startswith(("replica", "single-center"))]


def score_detectors(names: Sequence[str], models: Models, labeled: LabeledCase) -> CaseScores:
    """Score each named detector on the pipeline's outline; empty if the case has no diffusion.

    A scan that the pipeline refuses misses all of its lesions.

    Raises:
        CaseError: If the case can't be read.
        DataError: If a detector has no member that did not train on the patient.
    """
    case, reference = labeled.load()
    if not (reference.lesions and (case.adc or case.hbv)):
        return {}
    if missing := set(names) - set(models.detector_names):
        raise DataError(f"Every member of {min(missing)} trained on this patient.")
    patient, has_high_b = min(labeled.patient_ids), case.hbv is not None
    try:
        analysis = models.analyze(case)
    except CaseError:
        lesion_count = len(extract_lesion_points(reference.lesions))
        return dict.fromkeys(names, ScoredCase.from_failure(patient, lesion_count, has_high_b))
    zones = analysis.segmentation.zones
    truth = GroundTruth.from_labels(patient, reference.lesions, zones, has_high_b)
    return {
        name: ScoredCase.from_detection(models.run_detector(name, analysis), truth)
        for name in names
    }


def compute_detector_tables(
    results: Iterable[tuple[LabeledCase, CaseScores | Refusal]],
    unseen_by_segmenter: AbstractSet[str] = frozenset(),
) -> tuple[DetectorTables, dict[str, DetectorCalibration]]:
    """Summarize `score_detectors`, and calibrate each detector if there are enough patients.

    Figures at the default thresholds use thresholds that were fitted without the scored patient.
    The patients in `unseen_by_segmenter` are also scored on their own.

    Raises:
        DataError: If no case was scored.
    """
    scorers: dict[str, DetectionScorer] = {}
    refused = []
    for labeled, result in results:
        if isinstance(result, Refusal):
            refused.append(labeled.name)
            continue
        if result and not result["detector"].histograms:
            refused.append(labeled.name)
        for name, scored in result.items():
            scorers.setdefault(name, DetectionScorer()).cases.append(scored)
    if not scorers:
        raise DataError("No held-out case has a T2, diffusion and a lesion label: add some.")
    calibrations = {}
    for name, scorer in scorers.items():
        if can_calibrate(scorer.readings):
            calibrations[name] = fit_calibration(scorer.readings)
            scorer.cases[:] = [
                replace(case, thresholds=calibration.get_thresholds(case.reading.has_high_b))
                for case, calibration in zip(
                    scorer.cases, cross_fit_calibrations(scorer.readings), strict=True
                )
            ]
    groups = {
        label: {
            n: scorers[n].select_group(has_high_b) for n in (*CALIBRATED, BASELINE) if n in scorers
        }
        for label, has_high_b in SUBGROUPS.items()
    }
    has_subgroups = all(group["detector"].cases for group in groups.values())
    cases = scorers["detector"].cases
    unseen = [case for case in cases if case.reading.patient in unseen_by_segmenter]
    tables = DetectorTables(
        unseen_by_segmenter=(
            DetectionScorer(unseen).compute_scores() if 0 < len(unseen) < len(cases) else None
        ),
        cohort=build_cohort(scorers),
        subgroups={label: build_cohort(g) for label, g in groups.items() if has_subgroups},
        refused=tuple(refused),
    )
    return tables, calibrations


def build_cohort(scorers: Mapping[str, DetectionScorer]) -> Cohort:
    """Summarize detectors that scored the same cases. `scorers` includes "detector"."""
    cases, readings = scorers["detector"].cases, scorers["detector"].readings
    lesion_count = sum(reading.lesions for reading in readings)
    compare = partial(compare_detectors, scorers)
    return Cohort(
        cases=len(readings),
        patients=len({reading.patient for reading in readings}),
        lesions=lesion_count,
        scores={name: scorer.compute_scores() for name, scorer in scorers.items()},
        by_cut_off={
            cut_off: Froc.from_readings(readings, cut_off).compute_sensitivities()
            for cut_off in CUT_OFFS
            if lesion_count
        },
        calibration={n: scorers[n].compute_calibration() for n in CALIBRATED if n in scorers},
        readings={n: scorers[n].readings for n in ("detector", BASELINE) if n in scorers},
        differences=tuple(compare(*p) for p in PAIRS if lesion_count and set(p) <= set(scorers)),
        operating_point=(
            OperatingPoint.from_readings(readings, [case.thresholds for case in cases])
            if lesion_count
            else None
        ),
    )


def compare_detectors(
    scorers: Mapping[str, DetectionScorer], first: str, second: str
) -> PairedDifference:
    """Compare two detectors that scored the same cases, of which at least one has a lesion."""
    first_curve, second_curve = (Froc.from_readings(scorers[n].readings) for n in (first, second))
    return PairedDifference(
        first=first,
        second=second,
        sensitivity=first_curve.compute_paired_difference(second_curve),
        auroc=bootstrap_difference(
            scorers[first].group_by_patient(),
            scorers[second].group_by_patient(),
            pool_patients(compute_patient_auroc),
        ),
    )
