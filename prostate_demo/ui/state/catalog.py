"""The cases that every visitor can open, each analyzed once for all visitors."""

import hashlib
import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property, lru_cache, partial
from pathlib import Path
from typing import Literal

from prostate_demo.analysis import Analysis
from prostate_demo.datasets.layouts import LabeledCase, list_directory_cases
from prostate_demo.datasets.teaching_cases import TEACHING_PATIENTS, list_fetched_teaching_cases
from prostate_demo.evaluation.metrics.froc import extract_lesion_points
from prostate_demo.imaging.case import Case, Reference
from prostate_demo.imaging.geometry import Floats
from prostate_demo.paths import get_analysis_cache_directory, get_fetched_cases_directory
from prostate_demo.pipeline import Models, load_models
from prostate_demo.teaching.cases import SYNTHETIC_CASES
from prostate_demo.ui.state import analysis_cache, worker
from prostate_demo.ui.viewer.layers import Layer, Layers
from prostate_demo.weights import hub
from prostate_demo.weights.manifest import STAGES

logger = logging.getLogger(__name__)

type Source = Literal["host", "fetched", "synthetic", "upload"]

_ANALYZED_CASES = worker.ResultCache(16)
_HOST_ENTRIES: list["CatalogEntry"] = []


@dataclass(frozen=True, slots=True)
class CatalogEntry:
    """A case that can be loaded, and what is known of it before loading."""

    id: str  # the `case` key of a URL
    label: str
    load: Callable[[], tuple[Case, Reference]]
    source: Source = "upload"
    fingerprint: str = ""  # changes whenever the result of `load` does; part of the disk cache key
    patient_ids: frozenset[str] = frozenset()
    age_years: float | None = None
    psa_ng_ml: float | None = None
    metadata: Mapping[str, str] = field(default_factory=dict)  # its row of a cases.csv
    points_only: bool = False  # its reference is a sphere around each lesion's center
    gland_is_model_labelled: bool = False

    @property
    def public(self) -> bool:
        """Whether its analysis may be stored on disk."""
        return self.source in {"fetched", "synthetic"}

    @property
    def trained_on(self) -> bool:
        """Whether it is analyzed by a detector that trained on this patient."""
        return _exclude_patients(self.patient_ids) is None

    @property
    def segmenter_trained_on(self) -> bool:
        """Whether it is outlined by a segmenter that trained on this patient."""
        return not get_models().weights.has_unseen_members(STAGES, self.patient_ids)

    @property
    def is_out_of_fold(self) -> bool:
        """Whether the ensemble members that trained on this patient are left out."""
        return self.models.checksums != get_models().checksums

    @property
    def models(self) -> Models:
        """The members that did not train on this patient, or all if every member did."""
        return _exclude_patients(self.patient_ids) or get_models()


@dataclass(frozen=True, eq=False)
class AnalyzedCase:
    """An analysis with its reference labels, and the viewer's layers for both."""

    entry: CatalogEntry
    analysis: Analysis
    reference: Reference
    is_corrected: bool = False  # the analysis is of a visitor's own outline
    extras: worker.ResultCache = field(default_factory=lambda: worker.ResultCache(16))

    @property
    def models(self) -> Models:
        """The models to use for any further inference on this case."""
        return self.entry.models

    @property
    def is_private(self) -> bool:
        """Whether it belongs to one visitor, and so must stay out of every shared cache."""
        return self.is_corrected or self.entry.source == "upload"

    @cached_property
    def layers(self) -> Layers:
        return Layers(self.analysis)

    @property
    def key(self) -> str:
        """A digest of the images: the same after a correction, and different for each upload."""
        return self.analysis.case.digest[:16]

    @cached_property
    def reference_layers(self) -> dict[str, Layer]:
        label_maps = {"gland": self.reference.gland, "lesions": self.reference.lesions}
        return {
            name: self.layers.pack_outline(label_map)
            for name, label_map in label_maps.items()
            if label_map and label_map.data.any()
        }

    @cached_property
    def cancers(self) -> list[Floats] | None:
        """Each reference lesion's points in LPS, or None for a case without lesion labels."""
        return extract_lesion_points(self.reference.lesions) if self.reference.lesions else None


@cache
def get_models() -> Models:
    """Return the server's models, loading them on the first call."""
    return load_models()


@cache
def get_weights_name() -> str:
    """Return "bundled", or where other weights came from."""
    return hub.describe_weights(get_models().weights)


def set_host_directory(cases_directory: Path | None) -> None:
    """List the cases in `cases_directory` for every visitor, in place of any listed before.

    Raises:
        DataError: The directory holds no case, or its cases.csv is invalid.
    """
    cases = list_directory_cases(cases_directory.resolve()) if cases_directory else []
    _HOST_ENTRIES[:] = [_create_entry(case, "host") for case in cases]


def list_entries() -> dict[str, CatalogEntry]:
    """Return the host's cases, then the fetched ones, then the synthetic ones, by id."""
    entries: dict[str, CatalogEntry] = {}
    for entry in (*_HOST_ENTRIES, *_list_fetched_entries(), *_list_synthetic_entries()):
        entries.setdefault(entry.id, entry)
    return entries


def get_analyzed_case(entry: CatalogEntry) -> AnalyzedCase:
    """Return the case from memory, from the disk cache, or by analyzing it.

    Raises:
        ProstateDemoError: The case or its labels can't be read, or the pipeline refuses it.
    """
    return _ANALYZED_CASES.get((entry.id, entry.fingerprint), partial(_load_or_analyze, entry))


def _load_or_analyze(entry: CatalogEntry) -> AnalyzedCase:
    path = _get_cache_path(entry)
    stored = analysis_cache.load_analysis(path) if entry.public else None
    if stored is None:
        case, reference = entry.load()
        stored = entry.models.analyze(case), reference
        if entry.public:
            _replace_cache_file(entry, path, *stored)
    analyzed = AnalyzedCase(entry, *stored)
    # Evaluate the cached properties here, once, and not in each visitor's thread.
    layers = analyzed.layers
    _ = analyzed.key, analyzed.reference_layers, layers.images, layers.gland, layers.overlay
    return analyzed


def _replace_cache_file(
    entry: CatalogEntry, path: Path, analysis: Analysis, reference: Reference
) -> None:
    try:
        for outdated_path in path.parent.glob(f"{entry.id}.*.npz"):
            outdated_path.unlink(missing_ok=True)
        analysis_cache.save_analysis(path, analysis, reference)
    except OSError as error:
        logger.warning("%s will be analyzed again after a restart: %s", entry.id, error)


def _get_cache_path(entry: CatalogEntry) -> Path:
    manifest = get_models().weights.manifest.model_dump_json()
    inputs = analysis_cache.compute_code_digest() + manifest + entry.fingerprint
    version = hashlib.sha256(inputs.encode()).hexdigest()[:16]
    return get_analysis_cache_directory() / f"{entry.id}.{version}.npz"


@lru_cache(maxsize=64)
def _exclude_patients(patient_ids: frozenset[str]) -> Models | None:
    return get_models().exclude_patients(patient_ids)


@cache
def _list_synthetic_entries() -> list[CatalogEntry]:
    return [
        CatalogEntry(
            name,
            name.replace("synthetic-", "Synthetic case "),
            partial(case.phantom.simulate_scan, name),
            "synthetic",
            fingerprint=repr(case.phantom),
            age_years=case.age,
            psa_ng_ml=case.psa,
        )
        for name, case in SYNTHETIC_CASES.items()
    ]


def _list_fetched_entries() -> list[CatalogEntry]:
    directory = get_fetched_cases_directory()
    paths = [directory, *(directory / name for name in TEACHING_PATIENTS)]
    return _read_fetched_entries(
        directory, tuple(p.stat().st_mtime_ns for p in paths if p.exists())
    )


@lru_cache(maxsize=1)
def _read_fetched_entries(directory: Path, _mtimes_ns: tuple[int, ...]) -> list[CatalogEntry]:
    """Every rerun lists the cases, so the tables are parsed only when a directory has changed."""
    return [_create_entry(case, "fetched") for case in list_fetched_teaching_cases(directory)]


def _create_entry(case: LabeledCase, source: Source) -> CatalogEntry:
    return CatalogEntry(
        case.name,
        case.name,
        case.load,
        source,
        fingerprint=repr(case),
        patient_ids=frozenset(case.patient_ids),
        age_years=case.age_years,
        psa_ng_ml=case.psa_ng_ml,
        metadata=case.metadata,
        points_only=case.findings_lps is not None and "lesions" not in case.labels,
        gland_is_model_labelled=case.gland_is_model_labelled,
    )
