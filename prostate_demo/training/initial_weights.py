"""The stored network from which a run continues, and the patients that it inherits."""

from __future__ import annotations

from collections.abc import Set as AbstractSet
from dataclasses import dataclass

import safetensors.torch
import torch
from torch import Tensor

from prostate_demo.errors import WeightsError
from prostate_demo.training.objectives import build_untrained_network
from prostate_demo.training.recipes import NetworkRecipe, StageRecipe
from prostate_demo.weights.loading import select_members
from prostate_demo.weights.manifest import (
    NetworkEntry,
    Weights,
    get_member_name,
    get_network_filename,
)

DEAD_CHANNEL_SIGMAS = 2.0


@dataclass(frozen=True, slots=True, eq=False)
class InitialNetwork:
    state: dict[str, Tensor]
    checksum: str
    entry: NetworkEntry

    @classmethod
    def from_weights(
        cls, weights: Weights, name: str, fold: int | None, recipe: NetworkRecipe
    ) -> InitialNetwork:
        """Read network `name`'s member for `fold` or, if there is none, its first member.

        Raises:
            WeightsError: If there is no such network, or its parameters do not fit `recipe`.
        """
        members = select_members(weights, name, frozenset())
        member = min(members, key=lambda member: member != get_member_name(name, fold))
        filename = get_network_filename(member)
        state = safetensors.torch.load(weights.read(filename))
        with torch.device("meta"):
            expected = build_untrained_network(recipe).state_dict()
        if _get_shapes(state) != _get_shapes(expected):
            raise WeightsError(
                f"{weights.directory / filename} has another architecture than the recipe's "
                f"{name}: choose the recipe that trained it."
            )
        if isinstance(recipe, StageRecipe):
            _reset_dead_channels(state)
        return cls(state, weights.manifest.sha256[filename], weights.manifest.networks[member])

    @property
    def patients(self) -> AbstractSet[str]:
        return set(self.entry.patients.split())


def _get_shapes(state: dict[str, Tensor]) -> dict[str, torch.Size]:
    return {key: value.shape for key, value in state.items()}


def _reset_dead_channels(state: dict[str, Tensor]) -> None:
    """Reinitialize each batch norm channel whose output is almost never positive.

    The ReLU after it passes no gradient, so it can't recover. Dropout and weight decay do this to
    the bottom level of a small network in a long run, after which dropout passes are identical.
    """
    for prefix in [key.removesuffix("running_mean") for key in state if "running_mean" in key]:
        scale, bias = state[f"{prefix}weight"], state[f"{prefix}bias"]
        is_dead = bias + DEAD_CHANNEL_SIGMAS * scale.abs() < 0
        scale[is_dead], bias[is_dead] = 1, 0
