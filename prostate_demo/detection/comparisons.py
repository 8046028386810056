"""The 3D networks of Hung et al. 2024, figure 2. They need MONAI, from the `compare` extra."""

import importlib.util
from types import ModuleType

import torch
from torch import Tensor, nn
from torch.nn import functional

from prostate_demo.detection.settings import DetectorSettings
from prostate_demo.errors import WeightsError

_SIZE_DIVISORS = {"vnet": 16, "unetr": 16, "voxresnet": 8}


class ComparisonNetwork(nn.Module):
    """A 3D network with the detector's inputs and outputs.

    Raises:
        WeightsError: If MONAI is not installed.
    """

    def __init__(self, settings: DetectorSettings) -> None:
        super().__init__()
        self.settings = settings
        divisor = _SIZE_DIVISORS.get(settings.architecture, 2 ** (settings.levels - 1))
        self.padding = [-size % divisor for size in settings.size]
        padded_size = [sum(pair) for pair in zip(settings.size, self.padding, strict=True)]
        self.network = _build_network(settings, padded_size)

    def forward(self, stacks: Tensor, _dropout: torch.Generator | None = None) -> Tensor:
        padding = [side for extra in reversed(self.padding) for side in (0, extra)]
        padded = functional.pad(stacks, padding)
        if self.settings.architecture != "unetr":
            padded = padded.contiguous(memory_format=torch.channels_last_3d)
        logits: Tensor = self.network(padded)
        slices, rows, columns = self.settings.size
        return logits[..., :slices, :rows, :columns]


class _VoxResModule(nn.Sequential):
    """A pre-activation residual block (Chen et al. 2018)."""

    def __init__(self, width: int) -> None:
        super().__init__(*_build_preactivated(width, width), *_build_preactivated(width, width))

    def forward(self, features: Tensor) -> Tensor:
        residual: Tensor = super().forward(features)  # type: ignore[no-untyped-call]
        return features + residual


class _VoxResNet(nn.Module):
    """Four stages whose upsampled classifier outputs are summed (Chen et al. 2018)."""

    def __init__(self, channel_count: int, width: int) -> None:
        super().__init__()
        deep = 2 * width
        stem = nn.Sequential(
            nn.Conv3d(channel_count, width, 3, padding=1), *_build_preactivated(width, width)
        )
        stages = [
            nn.Sequential(
                *_build_preactivated(inputs, deep, 2), _VoxResModule(deep), _VoxResModule(deep)
            )
            for inputs in (width, deep, deep)
        ]
        self.stages = nn.ModuleList([stem, *stages])
        self.heads = nn.ModuleList(
            nn.ConvTranspose3d(inputs, 2, 2**level, 2**level)
            for level, inputs in enumerate((width, deep, deep, deep))
        )

    def forward(self, features: Tensor) -> Tensor:
        logits = []
        for stage, head in zip(self.stages, self.heads, strict=True):
            features = stage(features)
            logits.append(head(features))
        return torch.stack(logits).sum(0)


def _build_preactivated(inputs: int, outputs: int, stride: int = 1) -> list[nn.Module]:
    return [nn.BatchNorm3d(inputs), nn.ReLU(), nn.Conv3d(inputs, outputs, 3, stride, padding=1)]


def _import_monai_networks(architecture: str) -> ModuleType:
    if importlib.util.find_spec("monai") is None:
        raise WeightsError(f'{architecture} needs MONAI: pip install ".[compare]".')
    # MONAI 1.6.2 decorates a class that is unused here with this, which torch 2.16 has removed.
    vars(torch.jit).setdefault("interface", lambda cls: cls)
    return importlib.import_module("monai.networks")


def _build_network(settings: DetectorSettings, size: list[int]) -> nn.Module:
    inputs, architecture = settings.channel_count, settings.architecture
    if architecture == "voxresnet":
        return _VoxResNet(inputs, settings.width)
    _import_monai_networks(architecture)
    from monai.networks import blocks, nets  # noqa: PLC0415

    widths = [settings.width * 2**level for level in range(settings.levels)]
    strides = [2] * (settings.levels - 1)
    network: nn.Module
    match architecture:
        case "attention":
            network = nets.AttentionUnet(3, inputs, 2, widths, strides)
        case "vnet":  # its input channels must divide 16
            network = nn.Sequential(nn.Conv3d(inputs, 8, 1), nets.VNet(3, 8, 2))
        case "unetr":
            hidden = 12 * settings.width  # the published 768 at the paper's width of 64
            network = nets.UNETR(inputs, 2, size, settings.width, hidden, mlp_dim=4 * hidden)
        case _:
            # The first level keeps the full resolution, as in the other networks.
            unit_count = 0 if architecture == "unet3d" else 2
            network = nets.UNet(
                3, inputs, 2, [widths[0], *widths], [1, *strides], num_res_units=unit_count
            )
    if architecture == "se-resunet":  # squeeze and excitation (Hu et al. 2018) on each residual
        for unit in list(network.modules()):
            if isinstance(unit, blocks.ResidualUnit) and unit.out_channels > 2:
                unit.conv.add_module("excitation", blocks.ChannelSELayer(3, unit.out_channels))
    return network
