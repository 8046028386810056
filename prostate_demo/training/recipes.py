"""Which networks can be trained, at what size and for how long."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

from prostate_demo.detection.settings import COMPARISONS, DetectorSettings, ExtentRule
from prostate_demo.segmentation.network import StageSettings
from prostate_demo.settings import Settings
from prostate_demo.weights.manifest import STAGES

WARMUP_FRACTION = 0.03


class Schedule(Settings):
    """The papers use "adam" at a constant rate. "adamw" also warms up, clips and decays to 0."""

    steps: int
    batch: int
    learning_rate: float
    weight_decay: float = 0.0
    optimizer: Literal["adam", "adamw"] = "adamw"
    seed: int = 0

    def compute_rate_factor(self, step: int) -> float:
        if self.optimizer == "adam":
            return 1.0
        progress = (step + 0.5) / self.steps
        return max(min(progress / WARMUP_FRACTION, (1 - progress) / (1 - WARMUP_FRACTION)), 0)


class StageRecipe(Settings):
    network: StageSettings
    schedule: Schedule
    cross_entropy_weight: float
    mixing: tuple[Literal["cutmix", "mixup"], ...] = ()


class DetectorRecipe(Settings):
    """
    Attributes:
        gamma: The EC loss's focusing exponent.
        epoch_steps: The KL term's weight rises to 1 over 20 times this many steps.
        paste_probability: Of pasting another patient's real lesion into an example.
        cutmix_probability: Of taking the left or right side from another patient.
        simulated_probability: Of adding a simulated lesion.
        size_weighting: The exponent of the lesion voxels' weight, 1 / sqrt(volume in ml).
        single_center: Train on the largest hospital alone, to measure the effect of the others.
    """

    network: DetectorSettings
    schedule: Schedule
    gamma: float
    focal_gamma: float
    epoch_steps: int
    paste_probability: float = 0.0
    cutmix_probability: float = 0.0
    simulated_probability: float = 0.0
    size_weighting: float = 0.0
    single_center: bool = False


type NetworkRecipe = StageRecipe | DetectorRecipe


def update_settings[Kind: Settings](settings: Kind, changes: Mapping[str, Any]) -> Kind:
    """Return a copy of `settings`. A dictionary in `changes` updates the nested settings."""
    update = {
        key: update_settings(getattr(settings, key), value) if isinstance(value, dict) else value
        for key, value in changes.items()
    }
    return settings.model_copy(update=update)


@dataclass(frozen=True, slots=True)
class Recipe:
    """
    Attributes:
        detector: The detector that analyses use.
        ablation: GLCSA with the EC loss and nothing else, from which each ablation row derives.
        is_ensemble: Whether each network is trained once for each of the five folds.
    """

    stage1: StageRecipe
    stage2: StageRecipe
    detector: DetectorRecipe
    ablation: DetectorRecipe
    is_ensemble: bool = False

    def get_network_recipe(self, name: str) -> NetworkRecipe:
        if name in STAGES:
            return self.stage1 if name == "stage1" else self.stage2
        if name in ABLATION_VARIANTS:
            return update_settings(self.ablation, ABLATION_VARIANTS[name])
        return update_settings(self.detector, DETECTOR_VARIANTS[name])


_FOCAL = {"evidential": False}
_DROPOUT = _FOCAL | {"dropout": 0.2}
# Not in the paper.
_EXTRAS = {
    "network": {"normalization": "batch", "adjacent_slices": True},
    "paste_probability": 0.3,
    "cutmix_probability": 0.3,
    "size_weighting": 1.0,
}
ABLATION_VARIANTS: dict[str, dict[str, Any]] = {
    "unet": {"network": _FOCAL | {"attention": "none"}},
    "gcsa": {"network": _FOCAL | {"attention": "gcsa"}},
    "gcsa-ec": {"network": {"attention": "gcsa"}},
    "glcsa-ec": {},
    "extras": _EXTRAS,
    "simulated": _EXTRAS | {"simulated_probability": 0.4},
    "mc-dropout": {"network": _DROPOUT},
    # A patient is unseen by one fold's member only, so disagreement is measured across replicas.
    "replica-1": _EXTRAS | {"schedule": {"seed": 1}},
    "replica-2": _EXTRAS | {"schedule": {"seed": 2}},
    "single-center": _EXTRAS | {"single_center": True},
    "single-center-mc-dropout": {"single_center": True, "network": _DROPOUT},
    **{
        name: {"network": _FOCAL | {"attention": "none", "architecture": name}}
        for name in COMPARISONS
    },
}
DETECTOR_VARIANTS: dict[str, dict[str, Any]] = {
    "detector": {},
    "no-zones": {"network": {"zones": False}},
}
NETWORK_NAMES = (*STAGES, *DETECTOR_VARIANTS, *ABLATION_VARIANTS)


def _build_schedule(steps: int, batch: int) -> Schedule:
    return Schedule(steps=steps, batch=batch, learning_rate=3e-3, weight_decay=0.05)


_ABLATION = DetectorRecipe(
    network=DetectorSettings(
        size=(20, 48, 48),
        spacing_mm=(3, 1.5, 1.5),
        width=16,
        levels=3,
        inputs="computed-high-b",
        extent=ExtentRule(max_score=1, peak_fraction=0.8),
    ),
    schedule=_build_schedule(1000, 8),
    gamma=1,  # at the paper's 2.5, every score of this small network lies within 0.25 to 0.7
    focal_gamma=2,
    epoch_steps=15,
)
_ENSEMBLE = Recipe(
    StageRecipe(
        network=StageSettings(
            size=(20, 64, 64), width=16, spacing_mm=(4, 2, 2), lightweight=True, int8=True
        ),
        schedule=_build_schedule(2500, 16),
        cross_entropy_weight=1,
    ),
    StageRecipe(
        network=StageSettings(size=(20, 80, 80), width=16, lightweight=True, int8=True),
        schedule=_build_schedule(10_000, 8),
        cross_entropy_weight=1,
        mixing=("cutmix",),
    ),
    update_settings(_ABLATION, _EXTRAS | {"schedule": {"steps": 2000}}),
    _ABLATION,
    is_ensemble=True,
)


def _scale_to_cpu[Kind: NetworkRecipe](recipe: Kind, steps: int) -> Kind:
    return update_settings(recipe, {"schedule": {"steps": steps, "batch": 2}})


_CPU = Recipe(
    _scale_to_cpu(_ENSEMBLE.stage1, 5000),
    _scale_to_cpu(_ENSEMBLE.stage2, 15_000),
    _scale_to_cpu(_ENSEMBLE.detector, 2000),
    # A quarter of the cost per step, so that every row can train in five folds.
    update_settings(
        _scale_to_cpu(_ENSEMBLE.ablation, 500),
        {
            "network": {"size": (20, 32, 32), "spacing_mm": (3.0, 2.0, 2.0), "width": 8},
            "epoch_steps": 5,
        },
    ),
)

# Sizes, losses and optimizers are the papers'. Neither gives a batch size or a number of steps.
_PAN = Schedule(steps=40_000, batch=1, learning_rate=5e-4, optimizer="adam")
_HUNG_PICAI = DetectorRecipe(
    network=DetectorSettings(
        size=(20, 128, 128), spacing_mm=(3, 0.625, 0.625), width=64, levels=5, zones=False
    ),
    schedule=Schedule(
        steps=100_000, batch=1, learning_rate=1e-4, weight_decay=1e-5, optimizer="adam"
    ),
    gamma=4,
    focal_gamma=3,
    epoch_steps=1000,
)
_HUNG_TABLE_1 = update_settings(
    _HUNG_PICAI, {"network": {"zones": True}, "gamma": 2.5, "focal_gamma": 2.0}
)
_PAPER = Recipe(
    StageRecipe(
        network=StageSettings(size=(24, 168, 168), width=48), schedule=_PAN, cross_entropy_weight=0
    ),
    StageRecipe(
        network=StageSettings(size=(16, 120, 120), width=72), schedule=_PAN, cross_entropy_weight=0
    ),
    _HUNG_PICAI,
    _HUNG_PICAI,
)

RECIPES = {
    "cpu": _CPU,
    "ensemble": _ENSEMBLE,
    "paper": _PAPER,
    "paper-zones": replace(_PAPER, detector=_HUNG_TABLE_1, ablation=_HUNG_TABLE_1),
}
