"""Checks and unit conversion that `load_case` applies to the images that it reads."""

import numpy as np

from prostate_demo.errors import CaseError
from prostate_demo.imaging.case import ROLE_NAMES, Case
from prostate_demo.imaging.geometry import Floats, Grid
from prostate_demo.imaging.volume import Image

TYPICAL_ADC_P90 = 1500.0  # in 1e-6 mm²/s: the 90th percentile of a typical pelvic ADC map


def check_not_blank(image: Image, label: str) -> None:
    """Raise `CaseError`, naming `label`, if `image` is constant or has no positive voxel."""
    # The middle slice usually settles it, without a pass over the whole volume.
    parts = (image.data[len(image.data) // 2], image.data)
    if all(part.max() <= max(part.min(), 0) for part in parts):
        raise CaseError(f"{label} is blank: export it again.")


def normalize_adc_units(adc: Image) -> Image:
    """Convert an ADC map in mm²/s, 1e-3 mm²/s or 1e-6 mm²/s to 1e-6 mm²/s."""
    positive = adc.data[adc.data > 0]
    percentile_90 = float(np.percentile(positive[:: positive.size // 100_000 + 1], 90))
    exponent = round(float(np.log10(TYPICAL_ADC_P90 / percentile_90)) / 3)
    return Image(adc.data * np.float32(1000.0**exponent), adc.grid) if exponent else adc


def check_overlap(case: Case) -> None:
    """Raise `CaseError` if a diffusion image lies wholly outside the T2's field of view."""
    for name, image in list_diffusion_images(case):
        if not do_grids_overlap(case.t2.grid, image.grid):
            raise create_overlap_error(name)


def do_grids_overlap(first: Grid, second: Grid) -> bool:
    """Return whether two fields of view intersect, by testing a lattice of points in each."""
    for source, target in ((first, second), (second, first)):
        lattice = source.cover_box(source.box, (16, 16, 16))
        if is_inside_grid(target, lattice.to_lps(np.argwhere(np.ones(lattice.shape)))).any():
            return True
    return False


def list_diffusion_images(case: Case) -> list[tuple[str, Image]]:
    """Return the display name and the image of the ADC and high-b that `case` has."""
    return [(ROLE_NAMES[role], image) for role, image in case.images.items() if role != "t2"]


def is_inside_grid(grid: Grid, points_lps: Floats) -> Floats:
    """Return, for (n, 3) points, whether each lies within the field of view of `grid`."""
    indices = grid.to_index(points_lps)
    inside: Floats = ((indices >= -0.5) & (indices <= np.array(grid.shape) - 0.5)).all(axis=1)
    return inside


def create_overlap_error(name: str) -> CaseError:
    """Return the error for a diffusion image, displayed as `name`, that misses the prostate."""
    return CaseError(
        f"The {name} image does not overlap the prostate on the T2: check that both are from one "
        "examination and have kept their positions."
    )
