"""Trains the requested networks and stores them in a weights directory."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import safetensors.torch
import torch
from rich.progress import Progress
from torch import nn

from prostate_demo import distributed
from prostate_demo.datasets.layouts import LabeledCase, find_cases
from prostate_demo.datasets.splits import FOLD_COUNT, select_training_cases
from prostate_demo.errors import DataError, WeightsError
from prostate_demo.training.checkpoint import RunDescription, read_description
from prostate_demo.training.initial_weights import InitialNetwork
from prostate_demo.training.recipes import (
    DetectorRecipe,
    NetworkRecipe,
    Recipe,
    update_settings,
)
from prostate_demo.training.scans import ScanLoader, TrainingScans
from prostate_demo.training.trainer import Job, train_jobs
from prostate_demo.weights.manifest import (
    DETECTOR_RESULTS,
    SEGMENTER_RESULTS,
    STAGES,
    NetworkEntry,
    Weights,
    get_member_name,
    get_network_filename,
)


@dataclass(frozen=True, slots=True)
class Run:
    """
    Attributes:
        steps: Overrides the recipe's.
        seed: Added to the recipe's.
        batch_count: The batches that each step averages; raised to one for each process.
        fold: Train only the ensemble member that holds out this fold.
        initial_weights: Continue from these networks instead of from random parameters.
    """

    data_directory: Path
    output_directory: Path
    recipe: Recipe
    device: torch.device
    steps: int | None = None
    seed: int = 0
    batch_count: int = 1
    fold: int | None = None
    initial_weights: Weights | None = None

    @property
    def folds(self) -> Sequence[int | None]:
        return range(FOLD_COUNT) if self.recipe.is_ensemble and self.fold is None else [self.fold]

    def get_network_recipe(self, name: str) -> NetworkRecipe:
        recipe = self.recipe.get_network_recipe(name)
        schedule = recipe.schedule
        changes = {"steps": self.steps or schedule.steps, "seed": schedule.seed + self.seed}
        return update_settings(recipe, {"schedule": changes})

    def get_checkpoint_path(self, member: str) -> Path:
        return self.output_directory / "checkpoints" / get_network_filename(member)


def train(run: Run, names: Sequence[str], progress: Progress) -> Mapping[str, str]:
    """Train each named network, resuming from the checkpoints in the output directory.

    Returns:
        The reason for each case that was refused, by name. Training continues without them.

    Raises:
        DataError: If no case has the labels that a network needs.
        WeightsError: If the output directory holds another run's weights or checkpoints.
    """
    for name in names:
        _check_output_directory(run, name)
    cases = find_cases(run.data_directory)
    loader = ScanLoader(select_training_cases(cases, None), run.output_directory, run.device)
    for name in names:
        train_network(run, name, run.get_network_recipe(name), loader, progress)
    return loader.refusals


def train_network(
    run: Run, name: str, recipe: NetworkRecipe, loader: ScanLoader, progress: Progress
) -> None:
    """Train the members of one network side by side, and store them."""
    migrated = _read_migrated_description(run, name)
    recipe = migrated.recipe if migrated else recipe
    scans = loader.load_scans(name, recipe)
    jobs, entries = [], []
    for fold in [None] if migrated else run.folds:
        cases = _select_cases(scans, recipe, fold)
        if migrated:
            cases = [case for case in cases if case.name in migrated.cases]
        if not cases:
            raise DataError(
                f"No case in {run.data_directory} can train {name}, which needs "
                f"{'a gland label' if name in STAGES else 'an ADC map and a lesion label'} and a "
                "place in the training split: see docs/training.md."
            )
        initial = None
        if run.initial_weights and not migrated:
            initial = InitialNetwork.from_weights(run.initial_weights, name, fold, recipe)
        description = migrated or RunDescription(
            recipe=recipe,
            cases=tuple(case.name for case in cases),
            batch_count=max(run.batch_count, distributed.get_world_size()),
            initial_checksum=initial.checksum if initial else None,
        )
        member = get_member_name(name, fold)
        sampler = scans.build_sampler(cases, recipe)
        path, state = run.get_checkpoint_path(member), initial.state if initial else None
        jobs.append(Job(member, description, sampler, path, fold or 0, state))
        entries.append(_describe_network(description, cases, scans, initial))
    networks = train_jobs(jobs, run.device, progress)
    if distributed.get_rank() == 0:
        for job, network, entry in zip(jobs, networks, entries, strict=True):
            _store_network(Weights.open_or_create(run.output_directory), job.name, network, entry)
    distributed.all_gather_objects(name)  # a barrier: later networks may read these from disk


def _check_output_directory(run: Run, name: str) -> None:
    """Refuse to overwrite weights, or to mix a single network with an ensemble's members."""
    if _read_migrated_description(run, name):
        return
    members = [get_member_name(name, fold) for fold in run.folds]
    conflicts = [
        member
        for member in members
        if (run.output_directory / get_network_filename(member)).exists()
        and not run.get_checkpoint_path(member).exists()
    ]
    stored = Weights.open_or_create(run.output_directory).list_members(name)
    conflicts += [member for member in stored if (member == name) != (members == [name])]
    if conflicts:
        raise WeightsError(
            f"{run.output_directory} already holds {conflicts[0]} weights from another run: "
            "choose another output directory."
        )


def _read_migrated_description(run: Run, name: str) -> RunDescription | None:
    """A checkpoint of format version 1 resumes with the recipe that it stores."""
    path = run.get_checkpoint_path(name)
    if not path.exists() or not (description := read_description(path)).is_migrated:
        return None
    schedule = description.recipe.schedule
    matches_options = run.steps in {None, schedule.steps} and run.seed == schedule.seed
    return description if matches_options else None


def _select_cases(
    scans: TrainingScans, recipe: NetworkRecipe, fold: int | None
) -> list[LabeledCase]:
    cases = scans.cases
    if isinstance(recipe, DetectorRecipe) and recipe.single_center and cases:
        [(center, _)] = Counter(case.metadata.get("center") for case in cases).most_common(1)
        cases = [case for case in cases if case.metadata.get("center") == center]
    return select_training_cases(cases, fold)


def _describe_network(
    description: RunDescription,
    cases: Sequence[LabeledCase],
    scans: TrainingScans,
    initial: InitialNetwork | None,
) -> NetworkEntry:
    training = description.recipe.model_dump(exclude={"network"})
    training["batches"] = description.batch_count
    training["total_case_count"] = len(scans.cases)
    if training.get("single_center"):
        training["center"] = cases[0].metadata.get("center")
    if sources := {scans.outline_sources.get(case.name, "") for case in cases} - {""}:
        training["unlabeled_glands_outlined_by"] = " ".join(sorted(sources))
    patients = {name for case in cases for name in case.patient_ids}
    if initial:
        training["continued_from"] = initial.entry.training | {"sha256": initial.checksum}
        patients |= initial.patients
    return NetworkEntry(
        settings=description.recipe.network.model_dump(),
        training=training,
        patients=" ".join(sorted(patients)),
    )


def _store_network(weights: Weights, member: str, network: nn.Module, entry: NetworkEntry) -> None:
    """Store kernels in float16, which halves the file, and normalization statistics in float32."""
    filename = get_network_filename(member)
    content = safetensors.torch.save(
        {
            key: (value.half() if value.ndim > 1 else value).contiguous()
            for key, value in network.state_dict().items()
        }
    )
    is_unchanged = weights.has(filename) and weights.manifest.has_checksum_of(filename, content)
    outdated = DETECTOR_RESULTS + SEGMENTER_RESULTS * member.startswith(STAGES)
    is_in_analysis = weights.has(filename) or member.startswith((*STAGES, "detector"))
    is_outdated = is_in_analysis and not is_unchanged
    weights.write_files({filename: content}, {member: entry}, outdated if is_outdated else ())
