"""A synthetic male pelvis as a map of tissues.

Positions are LPS millimeters from the center of a standard gland. For a gland of another size, the
pelvis is scaled around it.
"""

from dataclasses import dataclass
from enum import IntEnum, auto

import numpy as np
from numpy.typing import NDArray

from prostate_demo.imaging.filters import blur
from prostate_demo.imaging.geometry import Floats, Grid
from prostate_demo.simulation.fields import sample_smooth_field

STANDARD_GLAND_MM = (42.0, 37.0, 48.0)  # length, depth and width


class Tissue(IntEnum):
    FAT = 0
    MUSCLE = auto()
    CORTEX = auto()
    MARROW = auto()
    ARTERY = auto()
    VEIN = auto()
    WALL = auto()
    MUCOSA = auto()
    GAS = auto()
    URINE = auto()
    VESICLE = auto()
    # The gland, from here on.
    CAPSULE = auto()
    PERIPHERAL = auto()
    PSEUDOCAPSULE = auto()
    TRANSITION = auto()
    CENTRAL = auto()
    STROMA = auto()
    GLANDULAR_NODULE = auto()
    STROMAL_NODULE = auto()
    URETHRA = auto()


@dataclass(frozen=True, slots=True)
class Part:
    """A stack of ellipses and its mirror image, with a rim of another tissue."""

    tissue: Tissue
    # Inferior to superior: z, the center's x and y, the half-widths in x and y, and a rotation in
    # degrees that moves the posterior end laterally. Intermediate levels are interpolated.
    levels: tuple[tuple[float, float, float, float, float, float], ...]
    rim: Tissue = Tissue.FAT
    rim_mm: float = 0.0
    squareness: float = 2.0


def _create_muscle(*levels: tuple[float, float, float, float, float, float]) -> Part:
    return Part(Tissue.MUSCLE, levels, Tissue.FAT, 1.0, squareness=2.3)


def _create_bone(*levels: tuple[float, float, float, float, float, float]) -> Part:
    return Part(Tissue.MARROW, levels, Tissue.MARROW, squareness=2.3)


# fmt: off
MUSCLES = (
    # Gluteus maximus, the short rotators, iliopsoas, pectineus, obturator externus, rectus.
    _create_muscle((-50, 72, 74, 50, 24, 8), (0, 64, 72, 52, 21, 12), (50, 58, 70, 48, 22, 14)),
    _create_muscle((-50, 90, 28, 22, 20, 0), (-5, 80, 46, 26, 8, 10), (50, 76, 48, 26, 9, 25)),
    _create_muscle((-50, 88, -26, 20, 36, 0), (0, 86, -40, 17, 22, 0), (50, 84, -44, 17, 19, 0)),
    _create_muscle((-50, 40, -50, 38, 20, -18), (-12, 48, -45, 32, 14, -24),
                   (12, 58, -41, 14, 7, -25), (22, 60, -40, 2, 2, -25)),
    _create_muscle((-50, 54, -10, 22, 46, 42), (-22, 57, -9, 19, 46, 42), (-4, 56, -15, 13, 32, 42),
                   (4, 56, -18, 2, 8, 40)),
    _create_muscle((4, 9, -58, 6, 2, 0), (18, 13, -63, 13, 5, -5), (50, 18, -70, 17, 6, -5)),
    # Obturator internus.
    _create_muscle((-42, 34, 10, 3, 22, 32), (-24, 37, 6, 10, 42, 27), (-4, 42, 7, 11, 45, 18),
                   (14, 49, 10, 8, 42, 8), (50, 54, 14, 4, 34, 2)),
)
BONES = (
    # Pubic body, its upper and lower rami, ischium, acetabulum, coccyx.
    _create_bone((-34, 11, -30, 4, 7, 35), (-22, 14, -36, 13, 10, -40), (-6, 17, -43, 16, 10, -26),
          (4, 17, -48, 14, 6, -22), (8, 22, -47, 6, 2, -22)),
    _create_bone((-4, 30, -40, 8, 3, -30), (5, 42, -36, 22, 8, -30), (16, 60, -27, 14, 10, -35),
          (50, 68, -22, 11, 13, -20)),
    _create_bone((-50, 36, 8, 7, 40, 36), (-38, 26, -8, 5, 26, 36), (-30, 16, -24, 3, 8, 36)),
    _create_bone((-50, 58, 40, 11, 17, 25), (-22, 63, 36, 11, 16, 20), (0, 67, 28, 13, 15, 10),
          (20, 71, 27, 17, 14, 0), (50, 72, 26, 17, 15, 0)),
    _create_bone((-2, 62, 10, 3, 12, 0), (10, 62, 2, 7, 30, 0), (50, 65, 2, 9, 30, 0)),
    _create_bone((8, 0, 70, 3, 3, 0), (25, 0, 76, 8, 5, 0), (50, 0, 80, 14, 6, 0)),
)
ORGANS = (
    # The femoral head.
    Part(Tissue.MARROW, ((-9, 90, 0, 6, 6, 0), (-3, 89, 0, 17, 17, 0), (7, 88, -1, 23, 23, 0),
         (18, 88, -1, 25, 25, 0), (30, 88, -1, 21, 21, 0), (40, 88, 0, 8, 8, 0)),
         Tissue.CORTEX, 2.6),
    # The symphysis, femoral vessels and spermatic cord.
    Part(Tissue.CORTEX, ((-27, 0, -39, 2, 7, 0), (-10, 0, -46, 2.4, 11, 0), (5, 0, -51, 2, 6, 0))),
    Part(Tissue.ARTERY, ((-50, 72, -70, 4.5, 4.5, 0), (50, 66, -58, 4.8, 4.8, 0))),
    Part(Tissue.ARTERY, ((-50, 62, -68, 5, 5.5, 0), (50, 57, -50, 5.5, 6, 0)), Tissue.WALL, 1),
    Part(Tissue.VESICLE, ((-50, 20, -79, 6, 5, 0), (30, 38, -74, 6, 5, 0))),
    # Levator ani: adjacent to the apex, converging below it, and passing behind the rectum.
    Part(Tissue.MUSCLE, ((-50, 10, 24, 5, 21, 0), (-34, 9, 8, 7, 35, 3), (-24, 12.5, 7, 6.5, 37, 3),
         (-16, 20, 9, 5, 37, 1), (-4, 28, 14, 3, 37, -2), (10, 35, 26, 2, 30, -8),
         (22, 40, 42, 2, 16, -25))),
    Part(Tissue.MUSCLE, ((-50, 4, 40, 10, 4, 25), (-20, 7, 42, 13, 4, 30),
         (-4, 14, 52, 17, 2.4, 32), (14, 19, 62, 18, 2, 28), (24, 24, 66, 14, 1.5, 22))),
    # The perineal body, the bulb of the penis, and the sphincter around the membranous urethra.
    Part(Tissue.WALL, ((-40, 0, 6, 10, 20, 0), (-23, 0, 7, 10, 14, 0), (-18, 0, 12, 7, 4, 0))),
    Part(Tissue.VEIN, ((-50, 0, -10, 10, 24, 0), (-40, 0, -2, 9, 15, 0), (-35, 0, 1, 3, 4, 0)),
         Tissue.MUSCLE, 2),
    Part(Tissue.MUCOSA, ((-36, 0, 0, 6, 6, 0), (-18, 0, 1, 7.5, 7.5, 0)), Tissue.MUSCLE, 3.2),
    # Seminal vesicles and the ampullae of the vasa.
    Part(Tissue.VESICLE, ((13, 9, 16, 7, 3, -5), (20, 14, 16, 14, 7, -14), (29, 20, 19, 16, 8, -24),
         (38, 27, 23, 9, 5, -30), (41, 29, 24, 2, 2, -30)), Tissue.WALL, 0.9),
    Part(Tissue.MUCOSA, ((16, 3, 13, 2.5, 2.5, 0), (36, 6, 13, 3.2, 3, 0)), Tissue.WALL, 1.3),
    # Rectum and anal canal, then the bladder.
    Part(Tissue.MUCOSA, ((-50, 0, 27, 8, 10, 0), (-24, 0, 24, 10, 12, 0), (-8, 0, 29, 17, 13, 0),
         (10, 0, 32, 20, 14, 0), (30, 0, 43, 21, 17, 0), (50, 0, 48, 21, 19, 0)), Tissue.WALL, 3.2),
    Part(Tissue.GAS, ((-16, 0, 26, 3, 1, 0), (-4, 0, 29, 11, 5, 0), (14, 0, 34, 14, 8, 0),
         (50, 0, 47, 16, 13, 0))),
    Part(Tissue.WALL, ((10, 0, -17, 8, 6, 0), (15, 0, -18, 20, 17, 0), (23, 0, -20, 29, 27, 0),
         (34, 0, -23, 35, 33, 0), (50, 0, -25, 38, 36, 0)), squareness=2.5),
    Part(Tissue.URINE, ((17, 0, -17, 5, 4, 0), (21, 0, -20, 19, 17, 0), (27, 0, -21, 27, 25, 0),
         (35, 0, -23, 31.5, 29.5, 0), (50, 0, -25, 35, 33, 0)), squareness=2.5),
)
# The veins in front of the gland, and the neurovascular bundles behind it.
PLEXUS = (
    Part(Tissue.VEIN, ((-28, 3, -16, 7, 8, 0), (-14, 6, -19, 11, 7, -30), (2, 15, -19, 12, 4, -42),
         (12, 23, -8, 10, 4, -65))),
    Part(Tissue.VEIN, ((-14, 15, 14, 2, 2, 0), (0, 21, 17, 3.5, 3.5, 0), (20, 28, 11, 5, 7, 0))),
)
GLAND = Part(Tissue.PERIPHERAL, (
    (-21, 0, 2, 8, 7, 0), (-17, 0, 1.5, 14, 11.5, 0), (-10, 0, 1, 20, 16, 0),
    (-2, 0, 0, 23.5, 18.5, 0), (6, 0, 0, 24.5, 18.5, 0), (13, 0, 1, 22, 16, 0),
    (18, 0, 2, 17, 12, 0), (21, 0, 2, 10, 7, 0),
), Tissue.CAPSULE, 0.9, squareness=2.25)
TRANSITION = Part(Tissue.TRANSITION, (
    (-19, 1, -1, 4, 5, 0), (-12, 3.5, -3, 8, 9.5, 0), (-3, 5.5, -4.5, 11.5, 13, 8),
    (6, 6, -4, 13, 14, 8), (14, 5, -2, 13, 14, 0), (21, 2, 0, 12, 12, 0),
), Tissue.PSEUDOCAPSULE, 1.1)
INNER_PARTS = (
    Part(Tissue.CENTRAL, ((4, 2, 12, 2, 2, 0), (12, 5, 11, 7, 4.5, 10), (21, 5, 8, 8, 6, 10))),
    Part(Tissue.STROMA, ((-19, 0, -7, 5, 3, 0), (-6, 0, -16, 8, 4, 0), (8, 0, -17, 9, 4.5, 0),
         (21, 0, -8, 10, 5, 0))),
    Part(Tissue.STROMA, ((-2, 0, -6, 1.5, 7, 0), (10, 0, -7, 3.5, 7, 0), (21, 0, -5, 6, 6, 0))),
    Part(Tissue.URETHRA, ((-21, 0, 2, 3, 3, 0), (-5, 0, 4, 3.6, 3.2, 0), (6, 0, -2, 2.2, 3.4, 0),
         (21, 0, -7, 2.4, 2.6, 0)), Tissue.PSEUDOCAPSULE, 1.1),
)
# fmt: on


def generate_tissue_map(
    rng: np.random.Generator, grid: Grid, gland_mm: tuple[float, float, float], enlargement: float
) -> NDArray[np.uint8]:
    """Return a `Tissue` for each voxel. `enlargement` scales the transition zone, as BPH does."""
    z, y, x = (
        _standardize_axis((np.arange(size) - (size - 1) / 2) * step, actual / 2, standard / 2)
        for size, step, actual, standard in zip(
            grid.shape, grid.spacing_mm, gland_mm, STANDARD_GLAND_MM, strict=True
        )
    )
    tissues, lateral_mm = np.zeros(grid.shape, dtype=np.uint8), np.abs(x)
    bones, veins = np.zeros_like(tissues), np.zeros_like(tissues)
    for labels, parts in ((tissues, MUSCLES), (bones, BONES), (veins, PLEXUS)):
        for part in parts:
            _rasterize_part(labels, part, (z, y, lateral_mm))
    fused = blur(bones > 0, (1, 3, 3), grid.spacing_mm)  # one hip bone, with one cortex
    tissues[fused > 0.33] = Tissue.CORTEX
    tissues[fused > 0.56] = Tissue.MARROW
    for part in ORGANS:
        _rasterize_part(tissues, part, (z, y, lateral_mm))
    vein_field = sample_smooth_field(rng, grid, (4, 1.6, 1.6))
    is_plexus = (veins > 0) & (tissues == Tissue.FAT) & (vein_field > -0.6)
    tissues[is_plexus] = np.where(vein_field[is_plexus] > 0, Tissue.VEIN, Tissue.WALL)

    # The gland is wider posteriorly, where the rectum indents it.
    gland_x = lateral_mm * (1 - np.clip(y, -20, 12)[:, None] / 110)
    gland_y = y[:, None] + 2.2 * np.exp(-((x / 9) ** 2)) * (y[:, None] > 8)
    _rasterize_part(tissues, GLAND, (z, gland_y, gland_x))
    inside = tissues.copy()
    _rasterize_part(
        inside, TRANSITION, (z, (y + 17) / enlargement**0.8 - 17, lateral_mm / enlargement)
    )
    _add_nodules(rng, inside, (z, y, x), count=round(16 * enlargement**3))
    for part in INNER_PARTS:
        _rasterize_part(inside, part, (z, y, lateral_mm))
    return _warp_tissues(rng, np.where(tissues == Tissue.PERIPHERAL, inside, tissues), grid)


def _standardize_axis(position_mm: Floats, half_mm: float, standard_half_mm: float) -> Floats:
    """Scale one axis piecewise linearly, so that `half_mm` maps to `standard_half_mm`."""
    actual, standard = (0, half_mm, 120), (0, standard_half_mm, 120)
    stretched = np.sign(position_mm) * np.interp(np.abs(position_mm), actual, standard)
    return np.asarray(stretched, dtype=np.float32)


def _rasterize_part(
    tissues: NDArray[np.uint8], part: Part, axes: tuple[Floats, Floats, Floats]
) -> None:
    z, y, x = axes
    heights, *columns = np.array(part.levels).T
    for index in np.flatnonzero((z >= heights[0]) & (z <= heights[-1])):
        x0, y0, half_x, half_y, angle = (
            float(np.interp(z[index], heights, column)) for column in columns
        )
        cos, sin = float(np.cos(np.radians(angle))), float(np.sin(np.radians(angle)))
        dx, dy = x - x0, y.reshape(len(y), -1) - y0
        u, v = np.abs(dx * cos - dy * sin), np.abs(dx * sin + dy * cos)
        window = np.nonzero((u < half_x) & (v < half_y))
        for tissue, inset in ((part.rim, 0.0), (part.tissue, part.rim_mm)):
            a, b = max(half_x - inset, 1e-3), max(half_y - inset, 1e-3)
            inside = (u[window] / a) ** part.squareness + (v[window] / b) ** part.squareness < 1
            tissues[index, window[0][inside], window[1][inside]] = tissue


def _add_nodules(
    rng: np.random.Generator,
    tissues: NDArray[np.uint8],
    axes: tuple[Floats, Floats, Floats],
    count: int,
) -> None:
    zone = np.nonzero(tissues == Tissue.TRANSITION)
    points = np.stack([axis[index] for axis, index in zip(axes, zone, strict=True)], axis=1)
    values = tissues[zone]
    for center in rng.choice(points, count):
        outside_mm = np.linalg.norm(points - center, axis=1) - rng.uniform(2.2, 5.5)
        values[outside_mm < 0.7] = Tissue.PSEUDOCAPSULE
        kinds = (Tissue.GLANDULAR_NODULE, Tissue.TRANSITION, Tissue.STROMAL_NODULE)
        values[outside_mm < 0] = rng.choice(kinds, p=(0.5, 0.35, 0.15))
    tissues[zone] = values


def _warp_tissues(
    rng: np.random.Generator, tissues: NDArray[np.uint8], grid: Grid
) -> NDArray[np.uint8]:
    """Apply a random in-plane deformation, which removes the symmetry of the ellipses."""
    slices, *in_plane = np.ix_(*(np.arange(size, dtype=np.float32) for size in grid.shape))
    far_from_gland = 1 - blur(tissues >= Tissue.CAPSULE, 8, grid.spacing_mm) ** 0.25
    source_indices = []
    for index, size, step in zip(in_plane, grid.shape[1:], grid.spacing_mm[1:], strict=True):
        fine_shift_mm = sample_smooth_field(rng, grid, (12, 6, 6)) * (0.3 + 0.7 * far_from_gland)
        shift_mm = 1.2 * sample_smooth_field(rng, grid, 20) + fine_shift_mm
        source_indices.append(
            np.clip(index + shift_mm / float(step) + 0.5, 0, size - 1).astype(np.intp)
        )
    warped: NDArray[np.uint8] = tissues[
        slices.astype(np.intp), source_indices[0], source_indices[1]
    ]
    return warped
