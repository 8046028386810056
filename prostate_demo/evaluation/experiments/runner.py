"""Applies a measurement to labelled cases, out of fold and on every core."""

import logging
import multiprocessing
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch

from prostate_demo.datasets.layouts import LabeledCase
from prostate_demo.errors import CaseError, DataError
from prostate_demo.pipeline import Models, load_models
from prostate_demo.weights.manifest import STAGES

MIN_CASES_PER_PROCESS = 8  # starting a process costs as much as analyzing several cases

logger = logging.getLogger(__name__)
_retained_models: dict[tuple[str, ...], Models] = {}  # keeps each fold's networks loaded


@dataclass(frozen=True, slots=True)
class Refusal:
    """A case that could not be read or analyzed."""

    message: str


def select_unseen_cases(
    cases: Sequence[LabeledCase], models: Models, *, detector_only: bool = False
) -> list[LabeledCase]:
    """Return the cases that a member of each network, or of the detector, did not train on."""
    names = ["detector"] if detector_only else [*STAGES, "detector"]
    return [case for case in cases if models.weights.has_unseen_members(names, case.patient_ids)]


def map_cases[Result](
    measure: Callable[[Models, LabeledCase], Result], cases: Sequence[LabeledCase], models: Models
) -> Iterator[tuple[LabeledCase, Result | Refusal]]:
    """Yield each case with `measure(members that did not train on it, case)`, in order.

    A `CaseError` or `DataError` is logged with the case's name, and yielded as a `Refusal`.

    Args:
        measure: A module-level function, or a `partial` of one, with a picklable result.
        cases: From `select_unseen_cases`.
        models: All members.
    """
    run = partial(_measure_case, measure, models.weights.directory, models.segmenter.device.type)
    process_count = min(torch.get_num_threads(), len(cases) // MIN_CASES_PER_PROCESS)
    try:
        if process_count < 2 or os.environ.get("RANK"):
            yield from map(_log_refusal, cases, map(run, cases))
            return
        context = multiprocessing.get_context("spawn")
        with ProcessPoolExecutor(process_count, context, torch.set_num_threads, (1,)) as pool:
            yield from map(_log_refusal, cases, pool.map(run, cases))
    finally:
        _retained_models.clear()


def _measure_case[Result](
    measure: Callable[[Models, LabeledCase], Result], weights: Path, device: str, case: LabeledCase
) -> Result | Refusal:
    models = load_models(weights, device).exclude_patients(case.patient_ids)
    if models is None:
        return Refusal("Every member of the detector trained on this patient.")
    try:
        return measure(models, case)
    except (CaseError, DataError) as error:
        return Refusal(str(error))
    finally:
        _retained_models[tuple(models.checksums)] = models


def _log_refusal[Result](case: LabeledCase, result: Result) -> tuple[LabeledCase, Result]:
    if isinstance(result, Refusal):
        logger.warning("%s was refused, and counts as a failure: %s", case.name, result.message)
    return case, result
