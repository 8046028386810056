"""Convolutions in 8-bit integers, which an x86 processor runs about twice as fast as floats."""

import math

import torch
from torch import Tensor, nn

# Without VNNI instructions, oneDNN sums pairs of products in 16 bits, which 8-bit kernels overflow.
KERNEL_LEVELS = 63
INPUT_LEVELS = 255
MIN_INPUT_CHANNELS = 16  # a narrower convolution costs less than quantizing its input


class QuantizedConvolution(nn.Module):
    """A convolution with float inputs and outputs. Each call scales its input to its own range."""

    def __init__(self, convolution: nn.Conv2d | nn.Conv3d) -> None:
        super().__init__()
        kernel = convolution.weight.detach()
        self._scales = kernel.flatten(1).abs().amax(1).clamp(min=1e-12) / KERNEL_LEVELS
        self._zero_points = torch.zeros(len(kernel), dtype=torch.int64)
        self.weight, self.bias = convolution.weight, convolution.bias  # for parameter counts
        self._geometry = (convolution.stride, convolution.padding, convolution.dilation, 1)
        integers = (kernel.flatten(1) / self._scales[:, None]).round().to(torch.int8)
        self._kernel = torch.ops.onednn.qconv_prepack(
            integers.view(kernel.shape), self._scales, 1.0, 1, *self._geometry
        )

    def forward(self, features: Tensor) -> Tensor:
        values = features.movedim(1, -1)  # contiguous, since the networks run channels-last
        low, high = (bound.item() for bound in values.aminmax())
        low, high = min(low, 0.0), max(high, 1e-12)
        scale = (high - low) / (INPUT_LEVELS - 1)  # one level is spare for rounding the zero point
        zero_point = math.ceil(-low / scale)
        levels = torch.add(torch.tensor(zero_point + 0.5), values, alpha=1 / scale)
        integers = levels.to(torch.int16).to(torch.uint8)  # a direct cast is not vectorized
        output: Tensor = torch.ops.onednn.qconv_pointwise(
            *(integers.movedim(-1, 1), scale, zero_point),
            *(self._kernel, self._scales, self._zero_points, self.bias),
            *self._geometry,
            *(1.0, 0, torch.float32),  # the output's scale, zero point and type
            *("none", [], ""),  # no fused activation
        )
        return output


def can_quantize(device: torch.device) -> bool:
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx2"))


def quantize_convolutions(network: nn.Module) -> None:
    """Replace each wide convolution in a block, in place. Batch norm must be fused first."""
    for block in [module for module in network.modules() if isinstance(module, nn.Sequential)]:
        for index, layer in enumerate(block):
            if isinstance(layer, nn.Conv2d | nn.Conv3d) and layer.in_channels >= MIN_INPUT_CHANNELS:
                block[index] = QuantizedConvolution(layer)
