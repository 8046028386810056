"""Networks, built from a weights folder and ready to run."""

from collections.abc import Callable, Hashable
from collections.abc import Set as AbstractSet
from itertools import pairwise
from typing import cast
from weakref import WeakValueDictionary

import safetensors.torch
import torch
from pydantic import TypeAdapter, ValidationError
from safetensors import SafetensorError
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_weights

from prostate_demo.detection.calibration import DetectorCalibration
from prostate_demo.detection.detector import Detector, build_network
from prostate_demo.detection.settings import DetectorSettings
from prostate_demo.errors import WeightsError
from prostate_demo.segmentation.network import DilatedUNet, StageSettings
from prostate_demo.segmentation.passes import SamplingMethod
from prostate_demo.segmentation.quality import QualityModel
from prostate_demo.segmentation.segmenter import Segmenter
from prostate_demo.settings import Settings
from prostate_demo.weights.manifest import (
    CALIBRATION,
    MANIFEST,
    QUALITY,
    STAGES,
    Weights,
    get_network_filename,
)
from prostate_demo.weights.quantization import can_quantize, quantize_convolutions

QUALITY_MODELS: TypeAdapter[dict[SamplingMethod, QualityModel]] = TypeAdapter(
    dict[SamplingMethod, QualityModel]
)
CALIBRATIONS = TypeAdapter(dict[str, DetectorCalibration])
# Out-of-fold subsets of an ensemble share its networks, which live as long as any of them does.
_NETWORKS: WeakValueDictionary[Hashable, nn.Module] = WeakValueDictionary()


def load_segmenter(
    weights: Weights, device: torch.device, excluded_patients: AbstractSet[str] = frozenset()
) -> Segmenter:
    """Build both stages. See `select_stage_members` for `excluded_patients` and the exceptions."""
    stage1, stage2 = (
        tuple(
            _load_member(weights, member, device, StageSettings, DilatedUNet)
            for member in select_stage_members(weights, name, excluded_patients)
        )
        for name in STAGES
    )
    stored = weights.read_json(QUALITY) if weights.has(QUALITY) else {}
    return Segmenter(stage1, stage2, QUALITY_MODELS.validate_python(stored), device)


def load_detector(
    weights: Weights,
    device: torch.device,
    name: str = "detector",
    excluded_patients: AbstractSet[str] = frozenset(),
) -> Detector:
    """Build detector `name`. See `select_members` for `excluded_patients` and the exceptions."""
    networks = tuple(
        _load_member(weights, member, device, DetectorSettings, build_network)
        for member in select_members(weights, name, excluded_patients)
    )
    return Detector(networks, device, load_calibrations(weights).get(name))


def load_calibrations(weights: Weights) -> dict[str, DetectorCalibration]:
    """Return each detector's calibration by name; none until `tables detector` has run."""
    return CALIBRATIONS.validate_json(weights.read(CALIBRATION)) if weights.has(CALIBRATION) else {}


def select_members(weights: Weights, name: str, excluded_patients: AbstractSet[str]) -> list[str]:
    """Return the members of network `name` that trained on none of `excluded_patients`.

    Raises:
        WeightsError: If there is no such member.
    """
    members = weights.list_members(name, excluded_patients)
    if not members:
        condition = f" that did not train on {min(excluded_patients)}" if excluded_patients else ""
        raise WeightsError(
            f"{weights.directory} has no {name} network{condition}: train it, or use other weights."
        )
    return members


def select_stage_members(
    weights: Weights, name: str, excluded_patients: AbstractSet[str]
) -> list[str]:
    """Return the members of stage `name` that saw none of `excluded_patients`, or else all.

    Raises:
        WeightsError: If the weights have no such stage.
    """
    unseen = weights.list_members(name, excluded_patients)
    return unseen or select_members(weights, name, frozenset())


def _load_member[Kind: Settings, Network: nn.Module](
    weights: Weights,
    member: str,
    device: torch.device,
    kind: type[Kind],
    build: Callable[[Kind], Network],
) -> Network:
    """Build a network once for each file content, settings and device."""
    filename, entry = get_network_filename(member), weights.manifest.networks[member]
    key = (weights.directory, weights.manifest.sha256.get(filename), str(entry.settings), device)
    if (network := _NETWORKS.get(key)) is None:
        try:
            network = build(settings := kind.model_validate(entry.settings))
            network.load_state_dict(safetensors.torch.load(weights.read(filename)))
        except (RuntimeError, SafetensorError, ValidationError) as error:
            raise WeightsError(
                f"The settings of {member} in {weights.directory / MANIFEST} do not match "
                f"{filename}: get the weights again."
            ) from error
        _NETWORKS[key] = fuse_batch_norm(network.eval().requires_grad_(False)).to(device)
        if isinstance(settings, StageSettings) and settings.int8 and can_quantize(device):
            quantize_convolutions(network)
    return cast("Network", network)


def fuse_batch_norm[Network: nn.Module](network: Network) -> Network:
    """Fold each batch norm that follows a convolution into it, in place. For inference only."""
    for block in [module for module in network.modules() if isinstance(module, nn.Sequential)]:
        for index, (first, second) in enumerate(pairwise(list(block))):
            if isinstance(first, nn.Conv2d | nn.Conv3d) and isinstance(
                second, nn.BatchNorm2d | nn.BatchNorm3d
            ):
                first.weight, first.bias = fuse_conv_bn_weights(
                    first.weight,
                    first.bias,
                    cast("Tensor", second.running_mean),
                    cast("Tensor", second.running_var),
                    second.eps,
                    second.weight,
                    second.bias,
                )
                block[index + 1] = nn.Identity()
    return network
