"""The dilated 3D U-Net that both stages use (Pan et al. 2019, section 2.1)."""

from itertools import pairwise
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from prostate_demo.settings import Settings

ENCODER_DILATION = 2  # in plane only: a scan has too few slices to skip any
BOTTOM_DROPOUT = 0.5


class StageSettings(Settings):
    size: tuple[int, int, int]  # of one input, as slices, rows and columns
    width: int  # features after the first convolution; doubled at each level
    levels: int = 4
    # Stage 1 only. Set, the scan is read at this spacing, however large; else it is shrunk to size.
    spacing_mm: tuple[float, float, float] | None = None
    # A fifth of the work or less, for CPUs: the top level runs in plane at half resolution, and
    # the decoder adds each skip connection and convolves once.
    lightweight: bool = False
    int8: bool = False  # whether inference on an x86 CPU quantizes the convolutions


class BlockUpsampling(nn.ConvTranspose3d):
    """A transposed convolution whose stride is its kernel, computed as a faster matrix product."""

    def forward(self, features: Tensor) -> Tensor:  # type: ignore[override]
        blocks = features.movedim(1, -1) @ self.weight.movedim(1, -1).flatten(1)
        # (batch, slices, block slices, rows, block rows, columns, block columns, channels)
        blocks = blocks.unflatten(-1, (*self.kernel_size, -1)).permute(0, 1, 4, 2, 5, 3, 6, 7)
        voxels: Tensor = blocks.flatten(5, 6).flatten(3, 4).flatten(1, 2)
        return voxels.add_(cast("Tensor", self.bias)).movedim(-1, 1)


class DilatedUNet(nn.Module):
    """(batch, 1, slices, rows, columns) to two logits: gland, and peripheral zone within it."""

    def __init__(self, settings: StageSettings) -> None:
        super().__init__()
        self.settings = settings
        lightweight = settings.lightweight
        widths = [settings.width * 2**level for level in range(settings.levels)]
        depths = [1 if lightweight and level == 0 else 3 for level in range(settings.levels)]
        # Slices are thick, so the first pooling is in plane only.
        self.pools = [(1 if level == 0 else 2, 2, 2) for level in range(settings.levels - 1)]

        stem = (
            _add_norm_and_activation(
                nn.Conv3d(1, widths[0], (3, 4, 4), (1, 2, 2), padding=1, bias=False)
            )
            if lightweight
            else _build_convolution(1, widths[0], 3, ENCODER_DILATION)
        )
        entries = [
            stem,
            *(_build_convolution(*pair, 3, ENCODER_DILATION) for pair in pairwise(widths)),
        ]
        self.encoder = nn.ModuleList(
            nn.Sequential(entry, _build_convolution(width, width, depth, ENCODER_DILATION))
            for entry, width, depth in zip(entries, widths, depths, strict=True)
        )
        self.up = nn.ModuleList(
            BlockUpsampling(2 * width, width, pool, pool)
            for width, pool in zip(widths, self.pools, strict=False)
        )
        self.decoder = nn.ModuleList(
            _build_convolution(width, width, depth)
            if lightweight
            else nn.Sequential(
                _build_convolution(2 * width, width, 3), _build_convolution(width, width, 3)
            )
            for width, depth in zip(widths[:-1], depths, strict=False)
        )
        self.head = nn.Conv3d(widths[0], 2, 1)
        for parameter in self.parameters():
            if parameter.ndim == 5:
                parameter.data = parameter.data.contiguous(memory_format=torch.channels_last_3d)

    @property
    def size_divisor(self) -> tuple[int, ...]:
        """What an input's size along each axis must be divisible by."""
        pool_count = len(self.pools)
        in_plane = 2 ** (pool_count + self.settings.lightweight)
        return (2 ** (pool_count - 1), in_plane, in_plane)

    def forward(self, images: Tensor, dropout: torch.Generator | None = None) -> Tensor:
        """Passing the generator `dropout` enables dropout, and not batch norm, for this call."""
        features = images.contiguous(memory_format=torch.channels_last_3d)
        skips = []
        for block, pool in zip(self.encoder, self.pools, strict=False):
            skips.append(block(features))
            features = functional.max_pool3d(skips[-1], pool)
        features = self.encoder[-1](features)
        if self.training or dropout is not None:
            device = dropout.device if dropout else features.device
            keep_mask = (
                torch.rand(features.shape, generator=dropout, device=device) >= BOTTOM_DROPOUT
            )
            features = features * keep_mask.to(features) / (1 - BOTTOM_DROPOUT)
        for up, block, skip in reversed(list(zip(self.up, self.decoder, skips, strict=True))):
            upsampled = up(features)
            features = block(
                upsampled + skip if self.settings.lightweight else torch.cat([upsampled, skip], 1)
            )
        logits: Tensor = self.head(features).contiguous()
        if self.settings.lightweight:
            planes = functional.interpolate(logits.flatten(1, 2), scale_factor=2, mode="bilinear")
            logits = planes.view(*logits.shape[:3], *planes.shape[2:])
        return logits


def _build_convolution(inputs: int, outputs: int, depth: int, dilation: int = 1) -> nn.Sequential:
    padding, dilations = (depth // 2, dilation, dilation), (1, dilation, dilation)
    return _add_norm_and_activation(
        nn.Conv3d(inputs, outputs, (depth, 3, 3), 1, padding, dilations, bias=False)
    )


def _add_norm_and_activation(convolution: nn.Conv3d) -> nn.Sequential:
    return nn.Sequential(
        convolution, nn.BatchNorm3d(convolution.out_channels), nn.ReLU(inplace=True)
    )
