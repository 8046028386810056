"""A run's network, optimizer state and step count in one safetensors file."""

import json
from collections import defaultdict
from pathlib import Path

import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn

from prostate_demo.errors import WeightsError
from prostate_demo.io.atomic import write_atomically
from prostate_demo.settings import Settings
from prostate_demo.training.recipes import DetectorRecipe, StageRecipe
from prostate_demo.weights.migration import migrate_run_description

FORMAT_VERSION = "2"


class RunDescription(Settings):
    """Everything that determines a run's result. Only the same run resumes a checkpoint.

    Attributes:
        cases: The names of the training cases.
        batch_count: The batches whose gradients each step averages.
        initial_checksum: The SHA-256 of the network that the run continues, if any.
        is_migrated: Whether the run began under format version 1, whose recipes no option selects.
    """

    recipe: StageRecipe | DetectorRecipe
    cases: tuple[str, ...]
    batch_count: int
    initial_checksum: str | None = None
    is_migrated: bool = False


def save_checkpoint(
    path: Path,
    description: RunDescription,
    network: nn.Module,
    optimizer: torch.optim.Optimizer,
    step_count: int,
) -> None:
    tensors = {f"network/{name}": value for name, value in network.state_dict().items()}
    for index, state in optimizer.state_dict()["state"].items():
        tensors |= {f"{index}/{name}": value for name, value in state.items()}
    metadata = {
        "format_version": FORMAT_VERSION,
        "description": description.model_dump_json(),
        "step": str(step_count),
    }
    contiguous = {name: value.contiguous() for name, value in tensors.items()}
    write_atomically(path, safetensors.torch.save(contiguous, metadata))


def read_description(path: Path) -> RunDescription:
    """Return the description of the run that wrote `path`.

    Raises:
        WeightsError: If the file is damaged, or of an unknown format version.
    """
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
        version, text = metadata["format_version"], metadata["description"]
        if version not in {"1", FORMAT_VERSION}:
            raise WeightsError(
                f"{path} has format version {version}, and this release reads up to "
                f"{FORMAT_VERSION}: update prostate-demo."
            )
        fields = migrate_run_description(text) if version == "1" else json.loads(text)
        return RunDescription.model_validate(fields)
    except (SafetensorError, KeyError, ValueError) as error:
        raise WeightsError(f"{path} is damaged: delete it to train from the start.") from error


def load_checkpoint(
    path: Path, description: RunDescription, network: nn.Module, optimizer: torch.optim.Optimizer
) -> int:
    """Restore `network` and `optimizer` in place, and return the number of completed steps.

    Raises:
        WeightsError: If the file is damaged, or was written by another run than `description`.
    """
    stored = read_description(path)
    if differences := [name for name, value in stored if value != getattr(description, name)]:
        raise WeightsError(
            f"{path} is from a run with other settings ({', '.join(differences)}): repeat that "
            "run's options and data, or choose another output directory."
        )
    groups: defaultdict[str, dict[str, Tensor]] = defaultdict(dict)
    with safe_open(path, "pt") as file:
        step_count, keys = int(file.metadata()["step"]), file.keys()
        for key in keys:
            group, _, name = key.partition("/")
            groups[group][name] = file.get_tensor(key).clone()
    network.load_state_dict(groups.pop("network"))
    state = {int(index): values for index, values in groups.items()}
    for index, parameter in enumerate(network.parameters()):
        for name in ("exp_avg", "exp_avg_sq"):  # fused Adam needs the parameter's memory layout
            state[index][name] = torch.empty_like(parameter).copy_(state[index][name])
    optimizer.load_state_dict(optimizer.state_dict() | {"state": state})
    return step_count
