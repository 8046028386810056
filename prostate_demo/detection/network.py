"""A 2D U-Net over every slice, linked by attention on each skip (Hung et al. 2024, fig. 1a)."""

from functools import partial
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from prostate_demo.detection.attention import CrossSliceAttention
from prostate_demo.detection.settings import DetectorSettings


class CrossSliceUNet(nn.Module):
    """(batch, channels, slices, rows, columns) to two logits: background and lesion."""

    def __init__(self, settings: DetectorSettings) -> None:
        super().__init__()
        self.settings = settings
        widths = [settings.width * 2**level for level in range(settings.levels)]
        inputs = settings.channel_count * (3 if settings.adjacent_slices else 1)
        build_block = partial(_build_block, settings.normalization)
        self.encoder = nn.ModuleList(build_block(*pair) for pair in pairwise([inputs, *widths]))
        self.attention = nn.ModuleList(
            nn.Identity()
            if settings.attention == "none"
            else CrossSliceAttention(width, settings.size[0], local=settings.attention == "glcsa")
            for width in widths
        )
        self.up = nn.ModuleList(nn.ConvTranspose2d(2 * width, width, 2, 2) for width in widths[:-1])
        self.decoder = nn.ModuleList(build_block(2 * width, width) for width in widths[:-1])
        self.head = (
            nn.Sequential(
                nn.Conv2d(widths[0] + settings.channel_count, widths[0], 1),
                nn.LeakyReLU(inplace=True),
                nn.Conv2d(widths[0], 2, 1),
            )
            if settings.input_skip
            else nn.Conv2d(widths[0], 2, 1)
        )
        self.to(memory_format=torch.channels_last)

    def forward(self, stacks: Tensor, dropout: torch.Generator | None = None) -> Tensor:
        """Passing the generator `dropout` enables dropout for this call only."""
        slices = stacks.transpose(1, 2)
        stack_shape = slices.shape[:2]
        features = self._flatten_slices(slices)
        skips: list[Tensor] = []
        for block, attention in zip(self.encoder, self.attention, strict=True):
            features = block(functional.max_pool2d(features, 2) if skips else features)
            skips.append(attention(features.unflatten(0, stack_shape)).flatten(0, 1))
        features = skips.pop()
        for up, block, skip in reversed(list(zip(self.up, self.decoder, skips, strict=True))):
            features = block(self._apply_dropout(torch.cat([up(features), skip], 1), dropout))
        if self.settings.input_skip:
            features = torch.cat([features, slices.flatten(0, 1)], 1)
        logits: Tensor = self.head(features).unflatten(0, stack_shape)
        return logits.transpose(1, 2)

    def compute_top_level_attention(self, stack: Tensor) -> tuple[Tensor, Tensor, Tensor] | None:
        """The top level's semantic, positional and slice attention for one stack."""
        attention = self.attention[0]
        if not isinstance(attention, CrossSliceAttention):
            return None
        features = self.encoder[0](self._flatten_slices(stack.transpose(0, 1)[None]))[None]
        semantic = attention.compute_semantic_attention(features)
        positional = attention.compute_positional_attention(features * semantic[..., None, None])
        return semantic[0], positional[0], attention.slice_weights

    def _flatten_slices(self, slices: Tensor) -> Tensor:
        planes = _stack_neighbors(slices) if self.settings.adjacent_slices else slices
        return planes.flatten(0, 1).contiguous(memory_format=torch.channels_last)

    def _apply_dropout(self, features: Tensor, generator: torch.Generator | None) -> Tensor:
        rate = self.settings.dropout
        if not rate or not (self.training or generator is not None):
            return features
        device = generator.device if generator else features.device
        keep_mask = (
            torch.rand((*features.shape[:2], 1, 1), generator=generator, device=device) >= rate
        )
        return features * (keep_mask.to(features) / (1 - rate))


def _stack_neighbors(slices: Tensor) -> Tensor:
    padded = torch.cat([slices[:, :1], slices, slices[:, -1:]], 1)
    return torch.cat([padded[:, :-2], slices, padded[:, 2:]], 2)


def _build_block(normalization: str, inputs: int, outputs: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for channels in (inputs, outputs):
        layers += [
            nn.Conv2d(channels, outputs, 3, padding=1, bias=False),
            # Group norm with one group for each channel is instance norm.
            nn.BatchNorm2d(outputs) if normalization == "batch" else nn.GroupNorm(outputs, outputs),
            nn.LeakyReLU(inplace=True),
        ]
    return nn.Sequential(*layers)
