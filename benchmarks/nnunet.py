"""The baseline: one patch through each of nnU-Net's 3D networks for the gland and for lesions."""

from functools import partial

import torch
from dynamic_network_architectures.architectures.unet import PlainConvUNet

from benchmarks.timing import measure_seconds

_IN_PLANE, _ALL_AXES = (1, 2, 2), (2, 2, 2)
_SHARED_STRIDES = [(1, 1, 1), _IN_PLANE, _IN_PLANE, _ALL_AXES, _ALL_AXES, _IN_PLANE]
STRIDES_BY_PATCH_SHAPE = {
    (1, 28, 256, 256): _SHARED_STRIDES,
    (3, 16, 320, 320): [*_SHARED_STRIDES, _IN_PLANE],
}


@torch.inference_mode()
def time_nnunet_pair() -> float:
    """Return the seconds for both, in float32 with random weights, each after a warm-up pass."""
    total_seconds = 0.0
    for shape, strides in STRIDES_BY_PATCH_SHAPE.items():
        run_patch = partial(_build_network(shape[0], strides), torch.randn(1, *shape))
        run_patch()
        total_seconds += measure_seconds(run_patch)
    return total_seconds


def _build_network(channel_count: int, strides: list[tuple[int, int, int]]) -> torch.nn.Module:
    stage_count = len(strides)
    return PlainConvUNet(
        input_channels=channel_count,
        n_stages=stage_count,
        features_per_stage=[min(32 * 2**stage, 320) for stage in range(stage_count)],
        conv_op=torch.nn.Conv3d,
        kernel_sizes=[(1, 3, 3)] * 2 + [(3, 3, 3)] * (stage_count - 2),
        strides=strides,
        n_conv_per_stage=2,
        num_classes=2,
        n_conv_per_stage_decoder=2,
        conv_bias=True,
        norm_op=torch.nn.InstanceNorm3d,
        norm_op_kwargs={"affine": True},
        nonlin=torch.nn.LeakyReLU,
        nonlin_kwargs={"inplace": True},
    ).eval()
