"""Loads the training cases onto the device, once for all networks that can share them."""

import logging
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from prostate_demo.datasets.layouts import LabeledCase
from prostate_demo.detection.settings import DetectorSettings
from prostate_demo.errors import CaseError, DataError
from prostate_demo.paths import BUNDLED_WEIGHTS
from prostate_demo.segmentation.network import StageSettings
from prostate_demo.segmentation.segmenter import Segmenter
from prostate_demo.training.gland_examples import GlandSampler, GlandScan
from prostate_demo.training.lesion_examples import LesionSampler, LesionScan
from prostate_demo.training.recipes import DetectorRecipe, NetworkRecipe
from prostate_demo.training.trainer import Sampler
from prostate_demo.weights.loading import load_segmenter
from prostate_demo.weights.manifest import STAGES, Weights

# Sampling weights. Each data set has its own scanners and labelling conventions, so a small one
# is drawn more often than its size alone would give.
MODEL_LABELED_WEIGHT = 0.4
COLLECTION_SIZE_EXPONENT = -0.35
WIDE_VIEW_MM, WIDE_VIEW_WEIGHT = 140.0, 3.0  # only these show stage 1 the rest of the pelvis

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class TrainingScans:
    """
    Attributes:
        scans: A `GlandScan` or `LesionScan` for each case, by name.
        outline_sources: For each case without zone labels, the weights that outlined its gland.
    """

    cases: list[LabeledCase]
    scans: dict[str, Any]
    outline_sources: dict[str, str]
    whole_scan: bool

    def build_sampler(self, cases: Sequence[LabeledCase], recipe: NetworkRecipe) -> Sampler:
        scans = [self.scans[case.name] for case in cases]
        if isinstance(recipe, DetectorRecipe):
            return LesionSampler(scans, recipe)
        collections = [case.collection for case in cases]
        weights = np.array([*map(collections.count, collections)]) ** COLLECTION_SIZE_EXPONENT
        weights[[case.gland_is_model_labelled for case in cases]] *= MODEL_LABELED_WEIGHT
        if self.whole_scan:
            weights[[scan.size_mm[1] > WIDE_VIEW_MM for scan in scans]] *= WIDE_VIEW_WEIGHT
        return GlandSampler(scans, weights / weights.sum(), recipe, self.whole_scan)


@dataclass
class ScanLoader:
    """`refusals` collects the reason for each case that could not be used, by name."""

    cases: Sequence[LabeledCase]
    output_directory: Path
    device: torch.device
    refusals: dict[str, str] = field(default_factory=dict)
    _outline_sources: dict[str, str] = field(default_factory=dict)
    _cached: tuple[Hashable, TrainingScans] | None = None

    def load_scans(self, name: str, recipe: NetworkRecipe) -> TrainingScans:
        """Return the scans that can train network `name`. Only the latest set stays in memory."""
        load: Callable[[LabeledCase], object]
        if isinstance(recipe, DetectorRecipe):
            key: Hashable = (recipe.network.spacing_mm, recipe.network.registration)
            load = partial(self._load_lesion_scan, recipe.network)
        else:
            key = (name == "stage1", recipe.network.spacing_mm)
            load = partial(self._load_gland_scan, recipe.network, name == "stage1")
        if self._cached is None or self._cached[0] != key:
            self._cached = None
            with ThreadPoolExecutor(min(torch.get_num_threads(), 6)) as pool:
                results = pool.map(partial(self._try_loading, load), self.cases)
                scans = {case.name: scan for case, scan in zip(self.cases, results, strict=True)}
            cases = [case for case in self.cases if scans[case.name]]
            sources = self._outline_sources if name not in STAGES else {}
            self._cached = key, TrainingScans(cases, scans, sources, name == "stage1")
        return self._cached[1]

    def _try_loading(self, load: Callable[[LabeledCase], object], case: LabeledCase) -> object:
        try:
            return load(case)
        except (CaseError, DataError) as error:
            logger.warning("%s was refused, and is left out: %s", case.name, error)
            self.refusals[case.name] = str(error)
            return None

    def _load_gland_scan(
        self, settings: StageSettings, whole_scan: bool, labeled: LabeledCase
    ) -> GlandScan | None:
        if not {"gland", "zones"} & set(labeled.labels):
            return None
        case, reference = labeled.load()
        if not (reference.gland and reference.gland.data.any()):
            return None
        labels = (reference.gland, reference.zones)
        return GlandScan.from_labels(case.t2, *labels, settings, whole_scan, self.device)

    def _load_lesion_scan(
        self, settings: DetectorSettings, labeled: LabeledCase
    ) -> LesionScan | None:
        if "lesions" not in labeled.labels and labeled.findings_lps is None:
            return None
        case, reference = labeled.load()
        if not (case.adc and reference.lesions):
            return None
        zones = reference.zones
        if not (zones and zones.data.any()):
            segmenter, self._outline_sources[labeled.name] = self._segmenter
            segmentation = segmenter.segment(case.t2)
            zones = segmentation.pad_to_image_grid(segmentation.zones)
        return LesionScan.from_labels(case, zones, reference.lesions, settings, self.device)

    @cached_property
    def _segmenter(self) -> tuple[Segmenter, str]:
        """The output directory's segmenter or else the bundled one, with a label for manifests."""
        weights, label = Weights.open_or_create(self.output_directory), "own"
        if not all(map(weights.list_members, STAGES)):
            weights, label = Weights.open(BUNDLED_WEIGHTS), "bundled"
        filename = f"{weights.list_members('stage2')[0]}.safetensors"
        checksum = weights.manifest.sha256[filename][:12]
        return load_segmenter(weights, self.device), f"{label} segmenter ({filename} {checksum})"
