"""The tables stored with the running weights, and the cohorts that a page can show."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Literal

import streamlit as st
from pydantic import BaseModel

from prostate_demo.evaluation.experiments.confidence_tables import (
    ConfidenceTables,
    ProbabilityReliability,
    assess_probabilities,
)
from prostate_demo.evaluation.experiments.detector_tables import Cohort, DetectorTables
from prostate_demo.evaluation.experiments.segmenter_tables import SegmenterTables
from prostate_demo.evaluation.metrics.froc import Reading
from prostate_demo.ui.state import catalog, cohorts
from prostate_demo.weights.manifest import (
    CONFIDENCE_TABLES,
    DETECTOR_TABLES,
    MODEL_CARD,
    SEGMENTER_TABLES,
)

POOLED, HOST = "All", "This server's cases"


@dataclass(frozen=True, slots=True)
class CohortChoice:
    """One option of the cohort picker. `name` is `POOLED`, `HOST` or a subgroup's."""

    name: str
    cohort: Cohort

    @property
    def has_high_b(self) -> bool:
        """Whether any of its scans has a high-b image."""
        return any(reading.has_high_b for reading in self.cohort.readings["detector"])

    def describe(self) -> str:
        """Return its size and prevalence."""
        readings, patient_count = self.cohort.readings["detector"], self.cohort.patients
        positive_count = len({reading.patient for reading in readings if reading.lesions})
        qualifier = {POOLED: "", HOST: " among this server's cases"}.get(
            self.name, f" scanned {self.name.lower()}"
        )
        return (
            f"{patient_count} men{qualifier}, of whom {positive_count} "
            f"({positive_count / patient_count:.0%}) had significant cancer. "
            "No network read a man that it had trained on."
        )


@cache
def load_segmenter_tables() -> SegmenterTables | None:
    """Return the segmenter's results, or None if the weights have none."""
    return _load_tables(SegmenterTables, SEGMENTER_TABLES)


@cache
def load_detector_tables() -> DetectorTables | None:
    """Return the detector's results, or None if the weights have none."""
    return _load_tables(DetectorTables, DETECTOR_TABLES)


@cache
def load_confidence_tables() -> ConfidenceTables | None:
    """Return the tests of the probabilities and uncertainties, or None if the weights have none."""
    return _load_tables(ConfidenceTables, CONFIDENCE_TABLES)


@cache
def load_model_card() -> str:
    """Return the model card's Markdown without its front matter, title and comments."""
    path = catalog.get_models().weights.directory / MODEL_CARD
    card = path.read_text("utf-8") if path.is_file() else "These weights have no model card."
    return re.sub(r"\A(---.*?\n---\s*)?(# [^\n]*)?|<!--.*?-->", "", card, flags=re.DOTALL)


def explain_missing_table(
    content: str, section: Literal["detector", "segmenter", "confidence"]
) -> None:
    """Say that the weights store no `content`, and how to compute it."""
    st.info(
        f"These weights store no {content}. Whoever hosts this app can compute them from "
        f"labelled cases, with `prostate-demo tables {section}`."
    )


def list_cohorts() -> dict[str, CohortChoice]:
    """Return the stored cohort and its subgroups, then the host's, if each has a cancer."""
    choices = {}
    if tables := load_detector_tables():
        choices[POOLED] = CohortChoice(POOLED, tables.cohort)
        choices |= {
            name.capitalize(): CohortChoice(name.capitalize(), cohort)
            for name, cohort in tables.subgroups.items()
        }
    if host_cohort := cohorts.get_host_cohort():
        choices[HOST] = CohortChoice(HOST, host_cohort)
    return {name: choice for name, choice in choices.items() if choice.cohort.lesions}


def get_reliability(choice: CohortChoice) -> ProbabilityReliability | None:
    """Return how the probabilities held on `choice`, or None for weights without a calibration."""
    if choice.name == HOST:
        return _assess_host_probabilities(tuple(choice.cohort.readings["detector"]))
    tables = load_confidence_tables()
    return tables.reliability.get(choice.name.lower()) if tables else None


def render_cohort_picker(choices: Mapping[str, CohortChoice]) -> CohortChoice:
    """Draw the picker, if there is more than one of `choices`, and describe the selected one."""
    name = next(iter(choices))
    if len(choices) > 1:
        name = st.pills(
            "Patients",
            list(choices),
            default=name,
            required=True,
            wrap=True,
            key="cohort",
            bind="query-params",
        )
    st.caption(choices[name].describe())
    return choices[name]


@lru_cache(maxsize=1)
def _assess_host_probabilities(readings: tuple[Reading, ...]) -> ProbabilityReliability | None:
    """Test the weights' calibration as it is, without refitting it to the host's cases."""
    if (calibration := catalog.get_models().detector.calibration) is None:
        return None
    return assess_probabilities(readings, {reading.patient: calibration for reading in readings})


def _load_tables[Tables: BaseModel](schema: type[Tables], filename: str) -> Tables | None:
    weights = catalog.get_models().weights
    return schema.model_validate(weights.read_json(filename)) if weights.has(filename) else None
