"""Opens the case of a lesson step, analyzed once for all visitors."""

from dataclasses import dataclass, replace
from functools import partial
from weakref import WeakKeyDictionary

import numpy as np

from prostate_demo.errors import ProstateDemoError
from prostate_demo.teaching.answer_key import AnswerKey, build_answer_key
from prostate_demo.teaching.lesson import CaseStep
from prostate_demo.teaching.variants import apply_step
from prostate_demo.ui.perturbations import find_default_lesion_site
from prostate_demo.ui.state import catalog, worker
from prostate_demo.ui.state.catalog import AnalyzedCase

_LESSON_VARIANTS = worker.ResultCache(8)
_ANSWER_KEYS: WeakKeyDictionary[AnalyzedCase, AnswerKey] = WeakKeyDictionary()


@dataclass(frozen=True, slots=True)
class StepCase:
    case: AnalyzedCase
    key: AnswerKey
    uncorrupted_key: AnswerKey | None = None  # only for a step with a corruption


def open_step_case(step: CaseStep, cache: worker.ResultCache = _LESSON_VARIANTS) -> StepCase:
    """Return the step's case with its changes applied, and its answer key.

    Raises:
        ProstateDemoError: The server no longer has the case, or the pipeline refuses it.
    """
    entries = catalog.list_entries()
    if (case_id := step.find_case_id(entries)) is None:
        raise ProstateDemoError(
            f"This server has no case {step.case[0]}: start the app with the same --cases as "
            "when the lesson began, or go on to the next step."
        )
    if step.corruption or step.planted_lesion or step.reference is not None:
        variant = step.model_copy(update={"case": (case_id,), "note": None, "debrief": None})
        return cache.get(variant, partial(_build_variant, variant, cache))
    case = catalog.get_analyzed_case(entries[case_id])
    return StepCase(case, get_answer_key(case))


def get_answer_key(case: AnalyzedCase) -> AnswerKey:
    """Return the key of a case with its own reference. It is cached for as long as the case."""
    if (key := _ANSWER_KEYS.get(case)) is None:
        key = _ANSWER_KEYS[case] = _build_key(case)
    return key


def _build_variant(step: CaseStep, cache: worker.ResultCache) -> StepCase:
    original = catalog.get_analyzed_case(catalog.list_entries()[step.case[0]])
    analysis, entry = original.analysis, original.entry
    default_point_mm = np.array(find_default_lesion_site(original))
    scan, reference = apply_step(step, analysis, original.reference, default_point_mm)
    if scan is not analysis.case:
        segmentation = analysis.segmentation if scan.t2 is analysis.case.t2 else None
        analysis = original.models.analyze(scan, segmentation=segmentation)
    if step.reference is not None:
        entry = replace(entry, points_only=True)
    case = AnalyzedCase(entry, analysis, reference)
    _ = case.key, case.reference_layers, case.layers.images, case.layers.gland, case.layers.overlay
    key = _build_key(case, step)
    if not step.corruption:
        return StepCase(case, key)
    return StepCase(
        case, key, open_step_case(step.model_copy(update={"corruption": None}), cache).key
    )


def _build_key(case: AnalyzedCase, step: CaseStep | None = None) -> AnswerKey:
    entry = case.entry
    has_new_reference = step and (step.reference is not None or step.planted_lesion)
    return build_answer_key(
        entry.id,
        case.analysis,
        case.reference,
        graded_points=(step and step.reference) or (),
        is_trained_on=entry.trained_on,
        isup_list="" if has_new_reference else entry.metadata.get("lesion_isup", ""),
    )
