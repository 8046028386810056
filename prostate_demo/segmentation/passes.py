"""The two stages, and the 20 passes of the second (Pan et al. 2019, section 2.1)."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial, reduce
from itertools import chain
from typing import Literal

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from prostate_demo.devices import predict_with_flip_tta, run_in_parallel
from prostate_demo.imaging.geometry import Box, Grid
from prostate_demo.imaging.tensors import resample_batch, to_tensor
from prostate_demo.imaging.volume import Image
from prostate_demo.segmentation.inputs import standardize_t2
from prostate_demo.segmentation.network import DilatedUNet

type SamplingMethod = Literal["variable-input", "dropout"]
SAMPLING_METHODS: tuple[SamplingMethod, ...] = ("variable-input", "dropout")

PASS_COUNT = 20  # each crop is passed twice, the second time mirrored
MARGINS_MM = np.array([(4.0, 5.0, 5.0), (10.0, 13.0, 13.0)])  # minimum and maximum, by axis
PAPER_SPACING_MM = (3.6, 0.625, 0.625)
MIN_LOGIT = -30.0  # lower ones lead to subnormal floats, which a CPU multiplies ten times slower


@dataclass(frozen=True, slots=True, eq=False)
class Passes:
    """Stage 2's probabilities on one grid, on the networks' device.

    Attributes:
        gland: One (slices, rows, columns) map for each pass.
        peripheral: (slices, rows, columns): the mean probability, given that a voxel is gland.
    """

    gland: Sequence[Tensor]
    peripheral: Tensor


def locate_gland(networks: Sequence[DilatedUNet], t2: Image, device: torch.device) -> Image:
    """Stage 1: return the gland probability over the whole scan, for its likeliest component."""
    settings, scan_box = networks[0].settings, t2.grid.box
    if settings.spacing_mm is None:
        t2 = t2.resample(t2.grid.with_spacing(PAPER_SPACING_MM))
        grid = t2.grid.cover_box(scan_box, settings.size)
    else:
        divisor = networks[0].size_divisor
        counts = np.maximum(scan_box.size_mm / settings.spacing_mm - 1e-3, settings.size)
        shape = tuple(int(count) for count in np.ceil(counts / divisor) * divisor)
        size_mm = np.multiply(shape, settings.spacing_mm)
        grid = t2.grid.cover_box(Box.from_center(scan_box.center_mm, size_mm), shape)
    image = to_tensor(t2.resample(grid).data, device)[None, None]
    inputs = standardize_t2(image, grid.spacing_mm).expand(max(len(networks), 2), -1, -1, -1, -1)
    mean = predict_with_flip_tta(networks, inputs)[:, 0].clamp(min=MIN_LOGIT).sigmoid().mean(0)
    probability = (mean * (image[0, 0] > 0)).cpu().numpy()
    is_gland = probability > 0.5
    labels, _ = ndimage.label(is_gland)
    likeliest = np.bincount(labels[is_gland], probability[is_gland] ** 4, minlength=1).argmax()
    return Image(probability * (~is_gland | (labels == likeliest)), grid)


def sample_crop_boxes(box: Box, method: SamplingMethod, pass_count: int) -> tuple[Box, ...]:
    """Return `box` with margins that are seeded, so that a scan always gives the same result."""
    crop_count = pass_count // 2
    if method == "dropout":
        return (box.expand(MARGINS_MM.mean(axis=0)),) * crop_count
    margins_mm = np.random.default_rng(0).uniform(*MARGINS_MM, size=(crop_count, 2, 3))
    return tuple(box.expand(margins) for margins in margins_mm)


def run_passes(
    networks: Sequence[DilatedUNet],
    t2: Image,
    crop_grids: Sequence[Grid],
    grid: Grid,
    device: torch.device,
    dropout: bool = False,
) -> Passes:
    """Stage 2: pass each crop of `t2` twice, and resample every output to `grid`."""
    scan = to_tensor(t2.data, device)[None, None]
    chunk_size = 1 if scan.is_cpu else len(crop_grids)  # one crop stays in a processor's cache

    def run_chunk(start: int) -> Tensor:
        """Return each crop's two gland maps and its mean peripheral map."""
        grids = crop_grids[start : start + chunk_size]
        crops = resample_batch(scan, [(t2.grid, crop_grid) for crop_grid in grids])
        inputs = standardize_t2(crops, [crop_grid.spacing_mm for crop_grid in grids])
        generator = torch.Generator().manual_seed(start) if dropout else None
        members = deque(partial(network, dropout=generator) for network in networks)
        members.rotate(-2 * start)
        logits = predict_with_flip_tta(members, inputs.repeat_interleave(2, 0))
        outputs = logits.clamp(min=MIN_LOGIT).sigmoid_().unflatten(0, (-1, 2))
        maps = torch.cat([outputs[:, :, 0], outputs[:, :, 1].mean(1, keepdim=True)], 1)
        return resample_batch(maps, [(crop_grid, grid) for crop_grid in grids])

    starts = range(0, len(crop_grids), chunk_size)
    by_crop = [*chain.from_iterable(run_in_parallel([partial(run_chunk, i) for i in starts]))]
    return Passes(
        [gland for maps in by_crop for gland in maps[:2]],
        reduce(torch.add, (maps[2] for maps in by_crop)) / len(by_crop),
    )
