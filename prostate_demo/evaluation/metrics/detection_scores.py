"""Scores one detector over a cohort, case by case."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import chain

import numpy as np

from prostate_demo.detection.candidates import Thresholds
from prostate_demo.detection.detection_map import build_detection_map
from prostate_demo.detection.result import Detection
from prostate_demo.evaluation.metrics import calibration, picai
from prostate_demo.evaluation.metrics.froc import (
    Froc,
    Reading,
    extract_lesion_points,
    match_candidates,
)
from prostate_demo.evaluation.metrics.intervals import Estimate, bootstrap_if_defined
from prostate_demo.imaging.geometry import Floats
from prostate_demo.imaging.volume import LabelMap
from prostate_demo.settings import Settings


class DetectionScores(Settings):
    """
    Attributes:
        sensitivity: At each of the paper's false-positive rates; empty without a lesion.
        markers_without_cancer: Per case without cancer, at the default thresholds.
    """

    sensitivity: list[Estimate]
    auroc: Estimate | None
    average_precision: Estimate | None
    markers_without_cancer: Estimate | None


@dataclass(frozen=True, slots=True, eq=False)
class GroundTruth:
    """One case's lesions: each one's voxel centers, and their mask on the detection's grid."""

    patient: str
    points: list[Floats]
    labels: LabelMap
    scan_voxel_count: int
    has_high_b: bool = True

    @classmethod
    def from_labels(
        cls, patient: str, lesions: LabelMap, zones: LabelMap, has_high_b: bool = True
    ) -> GroundTruth:
        points = extract_lesion_points(lesions)
        return cls(patient, points, lesions.resample(zones.grid), lesions.data.size, has_high_b)


@dataclass(frozen=True, slots=True, eq=False)
class ScoredCase:
    """All that the cohort's scores need of one detection. `histograms` is keyed by region."""

    reading: Reading
    matches: picai.Matches
    thresholds: Thresholds
    histograms: dict[str, calibration.CalibrationHistogram]

    @classmethod
    def from_detection(cls, detection: Detection, truth: GroundTruth) -> ScoredCase:
        mask = truth.labels.mask
        searched = calibration.compute_histogram(detection, mask)
        lesion_voxel_count = sum(map(len, truth.points))
        scan = calibration.add_unsearched_voxels(
            searched, truth.scan_voxel_count, lesion_voxel_count
        )
        return cls(
            match_candidates(truth.patient, detection.lesions, truth.points, truth.has_high_b),
            picai.Matches.from_detection_map(build_detection_map(detection).data, mask),
            detection.thresholds,
            {"gland": searched, "whole volume": scan},
        )

    @classmethod
    def from_failure(cls, patient: str, lesion_count: int, has_high_b: bool = True) -> ScoredCase:
        """A refused case counts, with all of its lesions missed."""
        reading = Reading(patient=patient, lesions=lesion_count, marks=(), has_high_b=has_high_b)
        return cls(reading, picai.Matches(lesion_count, (), (), 0), Thresholds(score=1), {})


@dataclass(slots=True)
class DetectionScorer:
    cases: list[ScoredCase] = field(default_factory=list)

    @property
    def readings(self) -> list[Reading]:
        return [case.reading for case in self.cases]

    def add(self, detection: Detection, truth: GroundTruth) -> None:
        self.cases.append(ScoredCase.from_detection(detection, truth))

    def add_failure(self, patient: str, lesion_count: int, has_high_b: bool = True) -> None:
        self.cases.append(ScoredCase.from_failure(patient, lesion_count, has_high_b))

    def select_group(self, has_high_b: bool) -> DetectionScorer:
        return DetectionScorer([c for c in self.cases if c.reading.has_high_b == has_high_b])

    def group_by_patient(self) -> list[list[ScoredCase]]:
        """Return the resampling units, in order of the patients' names."""
        groups: defaultdict[str, list[ScoredCase]] = defaultdict(list)
        for case in self.cases:
            groups[case.reading.patient].append(case)
        return [groups[patient] for patient in sorted(groups)]

    def compute_scores(self) -> DetectionScores:
        patients, has_lesion = self.group_by_patient(), any(r.lesions for r in self.readings)
        marker_counts = [
            [c.reading.count_detections(c.thresholds)[1] for c in cases if not c.reading.lesions]
            for cases in patients
        ]
        return DetectionScores(
            sensitivity=(
                Froc.from_readings(self.readings).compute_sensitivities() if has_lesion else []
            ),
            auroc=bootstrap_if_defined(patients, pool_patients(picai.compute_patient_auroc)),
            average_precision=bootstrap_if_defined(
                patients, pool_patients(picai.compute_average_precision)
            ),
            markers_without_cancer=bootstrap_if_defined(
                [counts for counts in marker_counts if counts],
                lambda groups: float(np.mean([*chain(*groups)])),
            ),
        )

    def compute_calibration(self) -> dict[str, calibration.Calibration]:
        """Return the voxel calibration by region; empty if every case was refused."""
        patients = DetectionScorer([c for c in self.cases if c.histograms]).group_by_patient()
        return {
            region: calibration.Calibration.from_histograms(
                [np.sum([case.histograms[region] for case in cases], axis=0) for cases in patients]
            )
            for region in (patients[0][0].histograms if patients else ())
        }


def pool_patients(
    statistic: Callable[[Sequence[picai.Matches]], float],
) -> Callable[[list[list[ScoredCase]]], float]:
    """Adapt one of PI-CAI's scores to the units of `DetectionScorer.group_by_patient`."""
    return lambda patients: statistic([case.matches for cases in patients for case in cases])
