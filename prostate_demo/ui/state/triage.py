"""Analyzes a list of cases in the background, keeping only a row of figures for each."""

import logging
import math
import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from prostate_demo.analysis import Analysis
from prostate_demo.errors import ProstateDemoError
from prostate_demo.evaluation.experiments.detector_tables import Cohort, build_cohort
from prostate_demo.evaluation.metrics.detection_scores import DetectionScorer, GroundTruth
from prostate_demo.evaluation.metrics.froc import extract_lesion_points
from prostate_demo.evaluation.metrics.intervals import Estimate
from prostate_demo.evaluation.metrics.overlap import compute_dice
from prostate_demo.evaluation.metrics.referral import compute_referral_curve
from prostate_demo.export.report import build_report
from prostate_demo.export.summary import SummaryRow
from prostate_demo.imaging.case import Case, Reference
from prostate_demo.ui.state import catalog, worker
from prostate_demo.ui.state.catalog import CatalogEntry

logger = logging.getLogger(__name__)

MIN_CURVE_CASES = 5


@dataclass(frozen=True, slots=True)
class TriageRow:
    """One case's results and, where it has labels, the truth.

    Attributes:
        id: The catalog's id, or a batch's directory name.
        summary: None until the case is analyzed.
        dice: Against the reference gland; 0 for a labelled case that was refused.
    """

    id: str
    summary: SummaryRow | None = None
    patient: str = ""
    dice: float | None = None
    has_cancer: bool | None = None
    gland_is_model_labelled: bool = False
    trained_on: bool = False
    is_out_of_fold: bool = False
    segmenter_trained_on: bool = False


@dataclass(frozen=True, slots=True)
class ReferralCurves:
    """The error of the retained cases at each of `REFERRED_FRACTIONS`, by ranking."""

    case_count: int
    curves: dict[str, list[Estimate]]


@dataclass(frozen=True, slots=True)
class TriageScores:
    """Figures from the labelled cases that the networks did not train on. None: too few cases."""

    outline_referral: ReferralCurves | None = None
    cancer_referral: ReferralCurves | None = None
    cohort: Cohort | None = None


class Triage:
    """One run over `entries`, which all visitors share. `scores` is None until it has finished."""

    def __init__(self, entries: Sequence[CatalogEntry]) -> None:
        self.rows = [TriageRow(entry.id) for entry in entries]
        self.scores: TriageScores | None = None
        self._entries = entries
        self._scorer = DetectionScorer()

    def start(self) -> None:
        """Call `run` in a thread."""
        threading.Thread(target=self.run, name="triage", daemon=True).start()

    def run(self) -> None:
        """Fill `rows` in order, and then set `scores`."""
        scores = TriageScores()
        try:
            for index, entry in enumerate(self._entries):
                self.rows[index] = self._triage_case(entry)
            has_cancer = any(reading.lesions for reading in self._scorer.readings)
            scores = TriageScores(
                compute_outline_referral(self.rows),
                compute_cancer_referral(self.rows),
                build_cohort({"detector": self._scorer}) if has_cancer else None,
            )
        finally:
            self.scores = scores

    def _triage_case(self, entry: CatalogEntry) -> TriageRow:
        row = TriageRow(
            entry.id,
            patient=min(entry.patient_ids, default=entry.id),
            gland_is_model_labelled=entry.gland_is_model_labelled,
            trained_on=entry.trained_on,
            is_out_of_fold=entry.is_out_of_fold,
            segmenter_trained_on=entry.segmenter_trained_on,
        )
        case, reference = None, Reference()
        try:
            if entry.public:
                analyzed = catalog.get_analyzed_case(entry)
                return self._score_analysis(row, analyzed.analysis, analyzed.reference)
            # Not through the catalog, whose cache would lose the cases that visitors have open.
            case, reference = entry.load()
            analysis = worker.run_background_job(partial(entry.models.analyze, case))
            return self._score_analysis(row, analysis, reference)
        except ProstateDemoError as error:
            return self._score_refusal(row, str(error), case, reference)
        except Exception as error:
            logger.exception("Analyzing %s failed.", entry.id)
            message = f"Internal error ({type(error).__name__}): see the server's log."
            return self._score_refusal(row, message, case, reference)

    def _score_analysis(
        self, row: TriageRow, analysis: Analysis, reference: Reference
    ) -> TriageRow:
        gland, lesions = reference.gland, reference.lesions
        if analysis.detection and lesions and not row.trained_on:
            truth = GroundTruth.from_labels(
                row.patient, lesions, analysis.segmentation.zones, bool(analysis.case.hbv)
            )
            self._scorer.add(analysis.detection, truth)
        return replace(
            row,
            summary=SummaryRow.from_report(build_report(analysis)),
            dice=compute_dice(analysis.gland.mask, gland.mask) if gland else None,
            has_cancer=bool(lesions.data.any()) if lesions else None,
        )

    def _score_refusal(
        self, row: TriageRow, message: str, case: Case | None, reference: Reference
    ) -> TriageRow:
        lesions = reference.lesions
        if case and lesions and not row.trained_on:
            lesion_count = len(extract_lesion_points(lesions))
            self._scorer.add_failure(row.patient, lesion_count, bool(case.hbv))
        return replace(
            row,
            summary=SummaryRow(case=row.id, status="refused", message=message),
            dice=0.0 if reference.gland else None,
            has_cancer=bool(lesions.data.any()) if lesions else None,
        )


def compute_outline_referral(rows: Sequence[TriageRow]) -> ReferralCurves | None:
    """Return the curves of 1 - Dice, over experts' unseen labels. A refused case goes first."""
    samples = []
    for row in rows:
        is_test = not (row.gland_is_model_labelled or row.segmenter_trained_on)
        if row.summary and row.dice is not None and is_test:
            predicted = row.summary.predicted_dice
            risks = {"Lowest predicted Dice first": None if predicted is None else 1 - predicted}
            samples.append(_Sample(row, 1 - row.dice, risks))
    return _compute_curves(samples)


def compute_cancer_referral(rows: Sequence[TriageRow]) -> ReferralCurves | None:
    """Return the curves of the error in "has cancer", which is answered yes by any marker.

    A refused case counts as an error, and goes first.
    """
    samples = []
    for row in rows:
        if (summary := row.summary) is None or row.has_cancer is None:
            continue
        is_refused, is_marked = summary.status == "refused", bool(summary.reported_lesions)
        if summary.reported_lesions is None and not is_refused:  # a T2 alone
            continue
        probability = summary.cancer_probability
        risks = {
            "Likeliest error first": None if probability is None else abs(is_marked - probability),
            # A case without candidates has no disagreement.
            "Highest disagreement first": summary.disagreement or 0.0,
        }
        samples.append(_Sample(row, float(is_refused or is_marked != row.has_cancer), risks))
    return _compute_curves(samples)


@dataclass(frozen=True, slots=True)
class _Sample:
    row: TriageRow
    error: float
    risks: dict[str, float | None]  # by ranking; None where the weights don't provide it

    def get_risk(self, ranking: str) -> float | None:
        is_refused = self.row.summary and self.row.summary.status == "refused"
        return math.inf if is_refused else self.risks[ranking]


def _compute_curves(samples: Sequence[_Sample]) -> ReferralCurves | None:
    samples = [sample for sample in samples if not sample.row.trained_on]
    if len(samples) < MIN_CURVE_CASES:
        return None
    errors = [sample.error for sample in samples]
    patients = [sample.row.patient for sample in samples]
    curves = {}
    for ranking in samples[0].risks:
        risks = [risk for sample in samples if (risk := sample.get_risk(ranking)) is not None]
        if len(risks) == len(samples) and any(0 < risk < math.inf for risk in risks):
            curves[ranking] = compute_referral_curve(errors, risks, patients)
    return ReferralCurves(len(samples), curves) if curves else None
