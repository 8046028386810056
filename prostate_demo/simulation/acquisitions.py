"""Simulated protocols. Each function returns a new T2 and its gland label."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.spatial.transform import Rotation

from prostate_demo.imaging.case import Case
from prostate_demo.imaging.filters import blur
from prostate_demo.imaging.geometry import Grid
from prostate_demo.imaging.volume import Image, LabelMap
from prostate_demo.simulation.artifacts import add_shading
from prostate_demo.simulation.fields import sample_rician

type Acquisition = Callable[[Case, LabelMap], tuple[Image, LabelMap]]


def crop_to_gland(case: Case, gland: LabelMap) -> tuple[Image, LabelMap]:
    """Crop to the gland plus 5 mm in plane."""
    region = gland.grid.get_region(gland.box.expand((3, 5, 5)))
    return case.t2.crop(region), gland.crop(region)


def crop_off_center(case: Case, gland: LabelMap) -> tuple[Image, LabelMap]:
    """Crop so that the gland is 10 mm from one corner of the image."""
    region = gland.grid.get_region(gland.box.expand([(1000, 10, 10), (1000, 1000, 1000)]))
    return case.t2.crop(region), gland.crop(region)


def double_field_of_view(case: Case, gland: LabelMap) -> tuple[Image, LabelMap]:
    """Pad the T2 by reflection, which simulates more tissue, and then with noise for air."""
    grid, t2 = gland.grid, case.t2.data
    wide_grid = grid.cover_box(
        grid.box.expand(grid.spacing_mm * (0, 1, 1) * (np.array(grid.shape) // 2)),
        (grid.shape[0], *(size + size // 2 * 2 for size in grid.shape[1:])),
    )
    body = np.pad(t2, [(0, 0), *((size // 5,) * 2 for size in t2.shape[1:])], "reflect")
    air_padding = [(0, 0), *((size // 2 - size // 5,) * 2 for size in t2.shape[1:])]
    noise = sample_rician(
        np.random.default_rng(0), np.zeros(wide_grid.shape, np.float32), 0.03 * t2.mean()
    )
    data = np.where(
        np.pad(np.ones(body.shape, bool), air_padding), np.pad(body, air_padding), noise
    )
    return Image(data, wide_grid), gland.resample(wide_grid)


def resample_slices(case: Case, gland: LabelMap, slice_mm: float) -> tuple[Image, LabelMap]:
    """Resample to a slice spacing of `slice_mm`."""
    grid = gland.grid.with_spacing((slice_mm, *gland.grid.spacing_mm[1:]))
    return case.t2.resample(grid), _resample_label(grid, gland)


def tilt_slices(case: Case, gland: LabelMap) -> tuple[Image, LabelMap]:
    """Resample on slices that are rotated by 15 degrees about the left-right axis."""
    center_lps = gland.grid.to_lps(gland.box.center_mm / gland.grid.spacing_mm - 0.5)
    rotation = np.eye(4)
    rotation[:3, :3] = Rotation.from_euler("x", 15, degrees=True).as_matrix()
    rotation[:3, 3] = center_lps - rotation[:3, :3] @ center_lps
    grid = Grid(gland.grid.shape, rotation @ gland.grid.affine)
    return case.t2.resample(grid), _resample_label(grid, gland)


def _resample_label(grid: Grid, gland: LabelMap) -> LabelMap:
    """Blur in plane first, so that the boundary is interpolated between adjacent slices."""
    blurred = Image(blur(gland.mask, (0, 1.2, 1.2), gland.grid.spacing_mm), gland.grid)
    return LabelMap.from_array(blurred.resample(grid).data >= 0.5, grid)


ACQUISITIONS: dict[str, Acquisition] = {
    "tight crop": crop_to_gland,
    "off-centre gland": crop_off_center,
    "field of view twice as wide": double_field_of_view,
    "1.5 mm slices": partial(resample_slices, slice_mm=1.5),
    "4 mm slices": partial(resample_slices, slice_mm=4),
    "strong coil gradient": lambda case, gland: (add_shading(case, 1).t2, gland),
    "15 degree tilt": tilt_slices,
}
