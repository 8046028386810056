"""Runs one experiment and stores its results with the weights and in their model card."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from prostate_demo.datasets.layouts import LabeledCase
from prostate_demo.errors import DataError
from prostate_demo.evaluation.experiments import confidence_tables, detector_tables, quality_control
from prostate_demo.evaluation.experiments.runner import map_cases, select_unseen_cases
from prostate_demo.evaluation.experiments.segmenter_tables import (
    compute_segmenter_tables,
    select_segmenter_cases,
)
from prostate_demo.evaluation.experiments.segmenter_trial import run_trial
from prostate_demo.evaluation.model_card.confidence import format_confidence_tables
from prostate_demo.evaluation.model_card.detector import format_detector_tables
from prostate_demo.evaluation.model_card.segmenter import format_segmenter_tables
from prostate_demo.evaluation.reporting import update_model_card
from prostate_demo.pipeline import Models
from prostate_demo.weights.loading import CALIBRATIONS, QUALITY_MODELS
from prostate_demo.weights.manifest import (
    CALIBRATION,
    CONFIDENCE_TABLES,
    DETECTOR_TABLES,
    QUALITY,
    QUALITY_CONTROL_TABLES,
    SEGMENTER_TABLES,
)

type ProgressTracker = Callable[[Iterable[Any], int], Iterable[Any]]  # of results and their count


@dataclass(frozen=True, slots=True)
class Experiment:
    """The patients in `cases` that some members of `models` did not train on."""

    models: Models
    cases: Sequence[LabeledCase]
    track: ProgressTracker

    def store_tables(self, section: str) -> str:
        """Run the experiment named `section`, store its files, and return its Markdown.

        Raises:
            DataError: If too few held-out cases have the labels that it needs.
            WeightsError: If "confidence" is run before "detector".
        """
        files, markdown = {
            "segmenter": self._run_segmenter,
            "detector": self._run_detector,
            "confidence": self._run_confidence,
            "quality": self._run_quality,
        }[section]()
        self.models.weights.write_files(files)
        update_model_card(self.models.weights.directory, section, markdown)
        return markdown

    def _run_segmenter(self) -> tuple[dict[str, bytes], str]:
        cases = select_unseen_cases(select_segmenter_cases(self.cases), self.models)
        results = self._measure(run_trial, cases)
        tables, quality = compute_segmenter_tables(results)
        files = {
            SEGMENTER_TABLES: tables.model_dump_json().encode(),
            QUALITY: QUALITY_MODELS.dump_json(quality, indent=1),
        }
        return files, format_segmenter_tables(tables)

    def _run_detector(self) -> tuple[dict[str, bytes], str]:
        names = detector_tables.list_table_detectors(self.models)
        score = partial(detector_tables.score_detectors, names)
        cases = self._select_lesion_cases()
        results, unseen = self._measure(score, cases), select_unseen_cases(cases, self.models)
        tables, calibrations = detector_tables.compute_detector_tables(
            results, {min(case.patient_ids) for case in unseen}
        )
        files = {
            DETECTOR_TABLES: tables.model_dump_json().encode(),
            CALIBRATION: CALIBRATIONS.dump_json(calibrations, indent=1),
        }
        return files, format_detector_tables(tables)

    def _run_confidence(self) -> tuple[dict[str, bytes], str]:
        stored = self.models.weights.read_json(DETECTOR_TABLES)
        readings = detector_tables.DetectorTables.model_validate(stored).cohort.readings["detector"]
        results = self._measure(confidence_tables.measure_signals, self._select_lesion_cases())
        tables = confidence_tables.compute_confidence_tables(readings, results)
        files = {CONFIDENCE_TABLES: tables.model_dump_json().encode()}
        return files, format_confidence_tables(tables)

    def _run_quality(self) -> tuple[dict[str, bytes], str]:
        tables = quality_control.measure_quality_control(self.cases, self.models)
        files = {QUALITY_CONTROL_TABLES: tables.model_dump_json().encode()}
        return files, quality_control.format_quality_control_tables(tables)

    def _select_lesion_cases(self) -> list[LabeledCase]:
        cases = [c for c in self.cases if "lesions" in c.labels or c.findings_lps is not None]
        return select_unseen_cases(cases, self.models, detector_only=True)

    def _measure(
        self, measure: Callable[[Models, LabeledCase], object], cases: Sequence[LabeledCase]
    ) -> Iterable[Any]:
        if not cases:
            raise DataError(
                f"None of the {len(self.cases)} cases both has the required labels and is new to "
                f"the weights in {self.models.weights.directory}: see docs/training.md."
            )
        return self.track(map_cases(measure, cases, self.models), len(cases))
