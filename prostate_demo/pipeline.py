"""`analyze`: the one inference path for the app, the command line, evaluation and tables."""

from __future__ import annotations

import time
from collections.abc import Set as AbstractSet
from dataclasses import dataclass, field, replace
from functools import lru_cache
from os import PathLike
from pathlib import Path

import torch

from prostate_demo.analysis import Analysis
from prostate_demo.detection.baseline_detector import BASELINE, BaselineDetector
from prostate_demo.detection.candidates import Thresholds
from prostate_demo.detection.detector import Detector
from prostate_demo.detection.result import Detection, compute_search_region
from prostate_demo.devices import choose_device, raise_mmap_threshold
from prostate_demo.errors import CaseError
from prostate_demo.imaging.case import ROLE_NAMES, Case
from prostate_demo.imaging.geometry import Mask
from prostate_demo.imaging.registration import register_diffusion
from prostate_demo.imaging.volume import Image, LabelMap
from prostate_demo.io.image_files import read_labels
from prostate_demo.quality.assessment import QualityFlag, ScanQuality
from prostate_demo.quality.checks import assess_scan
from prostate_demo.quality.offsets import estimate_offsets, subtract_offsets
from prostate_demo.quality.orientation import (
    check_acquisition,
    check_anatomy,
    diagnose_missing_gland,
)
from prostate_demo.segmentation.quality import TRUSTED_DICE, Smoothing
from prostate_demo.segmentation.result import Segmentation
from prostate_demo.segmentation.segmenter import Segmenter
from prostate_demo.threads import limit_blas_threads
from prostate_demo.weights.hub import find_weights
from prostate_demo.weights.loading import (
    load_calibrations,
    load_detector,
    load_segmenter,
    select_stage_members,
)
from prostate_demo.weights.manifest import (
    CALIBRATION,
    QUALITY,
    STAGES,
    Weights,
    get_network_filename,
)

_ANALYSIS_NETWORKS = (*STAGES, "detector")


@dataclass(frozen=True, slots=True)
class Models:
    """The networks of one weights directory, less the members that saw `excluded_patients`.

    If every member of the segmenter saw one of them, all are kept.
    """

    weights: Weights
    segmenter: Segmenter
    detector: Detector
    excluded_patients: frozenset[str] = frozenset()
    _other_detectors: dict[str, Detector] = field(default_factory=dict, repr=False)

    @classmethod
    def from_weights(
        cls, weights: Weights, device: torch.device, excluded_patients: frozenset[str] = frozenset()
    ) -> Models:
        segmenter = load_segmenter(weights, device, excluded_patients)
        detector = load_detector(weights, device, "detector", excluded_patients)
        return cls(weights, segmenter, detector, excluded_patients)

    @property
    def checksums(self) -> dict[str, str]:
        """The SHA-256 of each file that an analysis depends on."""
        members = self.weights.list_members("detector", self.excluded_patients)
        for name in STAGES:
            members += select_stage_members(self.weights, name, self.excluded_patients)
        filenames = map(get_network_filename, members)
        checksums = self.weights.manifest.sha256
        return {
            name: checksums[name]
            for name in (*filenames, QUALITY, CALIBRATION)
            if name in checksums
        }

    @property
    def detector_names(self) -> list[str]:
        """The names that `run_detector` accepts, with the analysis's own first."""
        others = [
            name
            for name in self.weights.list_networks()
            if name not in _ANALYSIS_NETWORKS
            and self.weights.list_members(name, self.excluded_patients)
        ]
        return ["detector", *others, BASELINE]

    @property
    def training_summary(self) -> str:
        """One sentence on what the detector learned from."""
        entries = [self.weights.manifest.networks[m] for m in self.weights.list_members("detector")]
        if entries[0].training.get("simulate"):
            return "The detector learned from simulated lesions in real glands."
        patient_count = len({patient for entry in entries for patient in entry.patients.split()})
        case_count = entries[0].training.get("total_case_count", patient_count)
        return f"The detector learned from the labelled scans of only {case_count} patients."

    def get_thresholds(self, has_high_b: bool) -> Thresholds:
        return self.detector.get_thresholds(has_high_b)

    def exclude_patients(self, patient_ids: AbstractSet[str]) -> Models | None:
        """Return the members that saw none of `patient_ids`, or None if no detector is left."""
        excluded = frozenset(patient_ids & self.weights.get_training_patients())
        if not excluded:
            return self
        if not self.weights.list_members("detector", excluded):
            return None
        return Models.from_weights(self.weights, self.segmenter.device, excluded)

    def analyze(
        self,
        case: Case,
        smoothing: Smoothing | None = None,
        *,
        gland: LabelMap | None = None,
        segmentation: Segmentation | None = None,
    ) -> Analysis:
        """Segment the gland, check the scan, register diffusion and detect lesions.

        Args:
            case: The scan.
            smoothing: Applied to the slices whose outline is predicted to be poor.
            gland: A corrected outline, which replaces the network's.
            segmentation: An earlier result for the same T2, to use instead of segmenting again.

        Raises:
            CaseError: If quality control refuses the scan, or `gland` is not on the prostate.
        """
        with limit_blas_threads():
            start = time.perf_counter()
            offsets = estimate_offsets(case)
            corrected = subtract_offsets(case, offsets)
            check_acquisition(corrected)
            is_reused = segmentation is not None
            segmentation = segmentation or self._segment(corrected)
            anatomy_flags = check_anatomy(
                corrected,
                segmentation.gland,
                None if is_reused else self._find_gland,
                is_outline_trusted=not _check_outline(segmentation),
            )
            if smoothing:
                segmentation = segmentation.apply_smoothing(smoothing)
            if gland:
                segmentation = segmentation.with_gland(gland)
            segmented = time.perf_counter()
            registration = register_diffusion(corrected, segmentation.gland)
            is_aligned = self.detector.settings.registration
            quality = assess_scan(corrected, segmentation.gland, registration, offsets, is_aligned)
            if not is_aligned:
                registration = replace(registration, shift_lps=(0.0, 0.0, 0.0))
            quality = replace(
                quality, flags=(*anatomy_flags, *quality.flags, *_check_outline(segmentation))
            )
            valid = quality.exclude_invalid_images(registration.apply(corrected))
            detection = None
            if valid.adc or valid.hbv:
                zones = segmentation.zones
                detection = self.detector.detect(valid, zones, _restrict_search(zones, quality))
        warnings = (
            *case.warnings,
            *_describe_missing_sequences(case),
            *(flag.message for flag in quality.flags),
        )
        calibration = self.detector.calibration
        return Analysis(
            case=case,
            segmentation=segmentation,
            detection=detection,
            registration=registration,
            quality=quality,
            thresholds=self.get_thresholds(bool(valid.hbv)),
            calibration_cohort=calibration.cohort if calibration else None,
            warnings=warnings,
            seconds={
                "read": case.read_seconds,
                "segment": segmented - start,
                "detect": time.perf_counter() - segmented,
            },
            checksums=self.checksums,
            device=self.segmenter.device.type,
        )

    def run_detector(self, name: str, analysis: Analysis) -> Detection:
        """Run one of `detector_names` on an analysis's outline, with its own default thresholds.

        Raises:
            WeightsError: If the weights have no such detector.
        """
        if name == "detector" and analysis.detection:
            return analysis.detection
        zones = analysis.segmentation.zones
        searched = analysis.detection.searched if analysis.detection else None
        aligned = analysis.quality.exclude_invalid_images(analysis.aligned_case)
        with limit_blas_threads():
            if name == BASELINE:
                baseline = BaselineDetector(load_calibrations(self.weights).get(BASELINE))
                return baseline.detect(aligned, zones, searched)
            if name not in self._other_detectors:
                self._other_detectors[name] = load_detector(
                    self.weights, self.detector.device, name, self.excluded_patients
                )
            detector = self._other_detectors[name]
            if detector.settings.registration:
                return detector.detect(aligned, zones, searched)
            acquired = analysis.quality.correct_intensities(analysis.case)
            return detector.detect(
                analysis.quality.exclude_invalid_images(acquired), zones, searched
            )

    def _segment(self, case: Case) -> Segmentation:
        try:
            return self.segmenter.segment(case.t2)
        except CaseError as error:
            diagnose_missing_gland(case, self._find_gland, error)
            raise

    def _find_gland(self, t2: Image) -> LabelMap:
        """Return a coarse outline on the grid of `t2`, from the minimum number of passes."""
        segmentation = self.segmenter.segment(t2, pass_count=2)
        return segmentation.pad_to_image_grid(segmentation.gland)


def analyze(
    case: Case,
    *,
    device: str = "auto",
    weights: str | PathLike[str] | None = None,
    smooth: bool = False,
    gland: str | PathLike[str] | LabelMap | None = None,
) -> Analysis:
    """Outline the gland and look for lesions.

    Args:
        case: From `load_case`.
        device: "auto", "cpu", "cuda" or "mps".
        weights: A directory or a Hub repository; by default, the bundled weights.
        smooth: Whether to smooth the slices whose outline is predicted to be poor.
        gland: A corrected outline, as a label file or a `LabelMap`. Non-zero voxels are gland.

    Raises:
        CaseError: If the scan or `gland` is refused.
        WeightsError: If the weights are missing or damaged.
    """
    labels = read_labels(Path(gland)) if isinstance(gland, str | PathLike) else gland
    return load_models(weights, device).analyze(case, Smoothing() if smooth else None, gland=labels)


def load_models(weights: str | PathLike[str] | None = None, device: str = "auto") -> Models:
    """Return the networks, which are rebuilt only if the weights have changed."""
    source = find_weights(weights)
    checksums = str(source.manifest.sha256)
    return _build_models(source.directory.resolve(), checksums, choose_device(device))


@lru_cache(maxsize=2)
def _build_models(directory: Path, _checksums: str, device: torch.device) -> Models:
    raise_mmap_threshold()
    return Models.from_weights(Weights.open(directory), device)


def _describe_missing_sequences(case: Case) -> list[str]:
    if case.adc and case.hbv:
        return []
    if not (case.adc or case.hbv):
        return ["No ADC or high-b image was found, so lesions were not looked for."]
    if case.adc:
        name = ROLE_NAMES["hbv"]
        return [f"The {name} (hbv) image is missing, so lesions were looked for on T2 and ADC."]
    return ["The ADC image is missing, so lesions were looked for without it, less reliably."]


def _check_outline(segmentation: Segmentation) -> list[QualityFlag]:
    if (dice := segmentation.predicted_dice) is None or dice >= TRUSTED_DICE:
        return []
    message = f"Do not trust this outline: its predicted Dice is only {dice:.2f}."
    return [QualityFlag("unreliable_outline", message)]


def _restrict_search(zones: LabelMap, quality: ScanQuality) -> Mask | None:
    """Return the search region around the assessed gland, or None for the default region."""
    if quality.not_assessed is None:
        return None
    assessed = LabelMap(zones.data * ~quality.not_assessed, zones.grid)
    return compute_search_region(assessed) & ~quality.not_assessed
