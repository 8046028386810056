"""Spatial augmentation: random flips, rotations, scaling and B-spline deformation."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor
from torch.nn import functional

from prostate_demo.imaging.geometry import Floats, Shape
from prostate_demo.imaging.tensors import to_tensor
from prostate_demo.training.randomness import BatchRandom

DEFORMATION_KNOT_MM = 20.0
MAX_DEFORMATION_MM = 2.5


def sample_poses(random: BatchRandom, max_log_zoom: float, tilt_probability: float) -> Floats:
    """Return (count, 3, 3) linear maps from an example's axes to its source scan's axes.

    Args:
        random: The source of randomness.
        max_log_zoom: The limit of the isotropic scale's logarithm.
        tilt_probability: Of a rotation out of plane, which blends slices as no scanner does.
    """
    rng, count = random.rng, random.count
    tilts = rng.uniform(-1, 1, (count, 2)) * (8, 20) * (rng.random((count, 1)) < tilt_probability)
    angles = np.column_stack([rng.normal(0, 8, count), tilts])
    log_zoom = rng.uniform(-max_log_zoom, max_log_zoom, (count, 1))
    scales = np.exp(log_zoom + rng.uniform(-0.1, 0.1, (count, 3)))
    scales[:, 2] *= rng.choice([-1, 1], count)
    poses: Floats = Rotation.from_euler("xyz", angles, degrees=True).as_matrix() * scales[:, None]
    return poses


def sample_offsets(
    random: BatchRandom, poses: Floats, center_mm: Floats, size_mm: Floats, shape: Shape
) -> Tensor:
    """Return the source position of every voxel of randomly deformed boxes.

    Args:
        random: The source of randomness.
        poses: From `sample_poses`.
        center_mm: (count, 3) centers of the boxes, in the examples' axes.
        size_mm: (count, 3) sizes of the boxes.
        shape: The number of voxels that fill each box.

    Returns:
        (count, 3, *shape) millimeters along the source's axes, from the origin of the pose.
    """
    amplitude_mm = random.draw_uniform(0, MAX_DEFORMATION_MM)
    offsets_mm = torch.zeros((), device=random.device)
    for axis, size in enumerate(shape):
        fractions = (np.arange(size) + 0.5) / size - 0.5
        line_mm = center_mm[:, axis, None] + size_mm[:, axis, None] * fractions
        view = [size if other == axis else 1 for other in range(3)]
        coordinate_mm = to_tensor(line_mm, random.device).view(-1, 1, *view)
        if axis:
            field = random.draw_field(shape, size_mm.mean(axis=0) / shape, DEFORMATION_KNOT_MM)
            coordinate_mm = coordinate_mm + amplitude_mm * field
        offsets_mm = offsets_mm + coordinate_mm * to_vectors(poses[:, :, axis], random.device)
    return offsets_mm


def to_vectors(values: Floats, device: torch.device) -> Tensor:
    """Move (count, 3) values to `device`, shaped to broadcast against positions."""
    return to_tensor(values, device)[..., None, None, None]


def interpolate_scans(scans: Sequence[Tensor], fractions: Tensor) -> tuple[Tensor, Tensor]:
    """Interpolate scans of different shapes trilinearly.

    Args:
        scans: One (channels, slices, rows, columns) tensor for each example.
        fractions: (count, 3, ...) positions, from 0 to 1 between each scan's outer faces.

    Returns:
        The values, which are 0 outside a scan, and a mask that is 1 inside it.
    """
    coordinates = 2 * fractions - 1
    is_inside = (coordinates.abs() <= 1).all(1, keepdim=True).float()
    grids = coordinates.flip(1).movedim(1, -1).split(1)
    values = [
        functional.grid_sample(scan[None].float(), grid, padding_mode="border", align_corners=False)
        for scan, grid in zip(scans, grids, strict=True)
    ]
    return torch.cat(values) * is_inside, is_inside


def sample_side_mask(random: BatchRandom, column_count: int, probability: float) -> Tensor:
    """Return a left-right CutMix mask with a soft seam; all 0 with 1 - `probability`."""
    columns = torch.linspace(0, 1, column_count, device=random.device)
    direction = 2 * random.draw_bernoulli(0.5) - 1
    ramp = (columns - random.draw_uniform(0.35, 0.65)) * direction / 0.08
    return (ramp + 0.5).clamp(0, 1) * random.draw_bernoulli(probability)
