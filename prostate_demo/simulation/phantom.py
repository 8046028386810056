"""Simulated acquisition of the synthetic pelvis: T2 and diffusion, each at its own resolution."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from prostate_demo.imaging.case import Case, Reference
from prostate_demo.imaging.diffusion import compute_attenuation, fit_diffusion
from prostate_demo.imaging.filters import blur
from prostate_demo.imaging.geometry import Floats, Grid
from prostate_demo.imaging.orientation import FileLayout
from prostate_demo.imaging.volume import Image, LabelMap, Zone
from prostate_demo.simulation.fields import sample_rician, sample_smooth_field
from prostate_demo.simulation.lesions import Insert, insert_findings
from prostate_demo.simulation.pelvis import STANDARD_GLAND_MM, Tissue, generate_tissue_map
from prostate_demo.simulation.shapes import sample_ellipsoid_distance

T2_GRID = Grid.create_axial((24, 288, 288), (3.0, 0.6, 0.6))
FINE_GRID = T2_GRID.with_spacing((1.5, 0.6, 0.6))  # two samples per slice give partial volume
DIFFUSION_GRID = Grid.create_axial((24, 86, 80), (3.0, 2.0, 2.0))
B_VALUES = (50.0, 400.0, 800.0)

# T2 signal, its heterogeneity, diffusion signal at b = 0 (where fat is suppressed), and ADC. The
# gland's values follow the medians of the training scans.
SIGNALS = {
    Tissue.FAT: (470, 0.06, 4, 300),
    Tissue.MUSCLE: (66, 0.2, 27, 1350),
    Tissue.CORTEX: (30, 0.2, 3, 400),
    Tissue.MARROW: (250, 0.24, 5, 400),
    Tissue.ARTERY: (25, 0.3, 6, 1500),
    Tissue.VEIN: (400, 0.2, 70, 2000),
    Tissue.WALL: (92, 0.2, 48, 1400),
    Tissue.MUCOSA: (200, 0.28, 66, 1300),
    Tissue.GAS: (28, 0.6, 2, 500),
    Tissue.URINE: (560, 0.02, 230, 2900),
    Tissue.VESICLE: (470, 0.15, 125, 1850),
    Tissue.CAPSULE: (105, 0.25, 75, 1450),
    Tissue.PERIPHERAL: (370, 0.15, 130, 1650),
    Tissue.PSEUDOCAPSULE: (135, 0.22, 80, 1300),
    Tissue.TRANSITION: (215, 0.3, 94, 1270),
    Tissue.CENTRAL: (170, 0.2, 84, 1300),
    Tissue.STROMA: (100, 0.2, 50, 1200),
    Tissue.GLANDULAR_NODULE: (335, 0.24, 115, 1470),
    Tissue.STROMAL_NODULE: (165, 0.15, 84, 1180),
    Tissue.URETHRA: (420, 0.15, 125, 1800),
}


@dataclass(frozen=True, slots=True)
class FindingSpec:
    """A lesion or a benign mimic at a fixed position."""

    center_lps: tuple[float, float, float]  # from the center of the gland
    radii_mm: tuple[float, float, float]  # superior, posterior and left
    adc: float
    t2: float  # relative to the gland's median
    significant: bool = True


@dataclass(frozen=True, slots=True)
class Phantom:
    """A synthetic patient. `enlargement` scales the transition zone."""

    seed: int
    gland_mm: tuple[float, float, float] = STANDARD_GLAND_MM
    enlargement: float = 1.0
    findings: Sequence[FindingSpec] = ()

    def simulate_scan(self, name: str = "phantom") -> tuple[Case, Reference]:
        """Return the case, which depends only on the fields of this phantom, and its labels."""
        rng = np.random.default_rng(self.seed)
        tissues = generate_tissue_map(rng, FINE_GRID, self.gland_mm, self.enlargement)
        t2, adc, hbv = _simulate_acquisition(rng, tissues)
        case = Case(name, t2, adc, hbv, FileLayout.from_grid(T2_GRID), synthetic=True)
        gland, peripheral = (
            Image(inside.astype(np.float32), FINE_GRID).resample(T2_GRID)
            for inside in (
                tissues >= Tissue.CAPSULE,
                (tissues == Tissue.CAPSULE) | (tissues == Tissue.PERIPHERAL),
            )
        )
        zones = np.where(peripheral.data > gland.data / 2, Zone.PERIPHERAL, Zone.TRANSITION)
        inserts = [
            insert for finding in self.findings for insert in _create_inserts(rng, finding, gland)
        ]
        lesions = np.zeros(T2_GRID.shape, dtype=bool)
        for insert in inserts:
            lesions |= insert.outline & insert.significant
        labels = (gland.data >= 0.5, zones * (gland.data >= 0.5), lesions)
        gland_map, zone_map, lesion_map = (LabelMap.from_array(item, T2_GRID) for item in labels)
        return (
            insert_findings(case, gland, inserts, shift_mm=rng.normal(0, 0.5, 3)),
            Reference(gland_map, zone_map, lesion_map),
        )


def _simulate_acquisition(
    rng: np.random.Generator, tissues: NDArray[np.uint8]
) -> tuple[Image, Image, Image]:
    table = np.array([SIGNALS[tissue] for tissue in Tissue], dtype=np.float32).T
    t2, heterogeneity, unweighted, adc = (column[tissues] for column in table)

    def sample_field(knot_mm: float | tuple[float, float, float]) -> Floats:
        return sample_smooth_field(rng, FINE_GRID, knot_mm)

    water = heterogeneity * (0.75 * sample_field((2.5, 1.0, 1.0)) + 0.65 * sample_field(3.5))
    # The zero crossings of a smooth field form thin curved sheets, which model septa.
    septa = np.exp(-((sample_field((7, 3, 3)) / 0.2) ** 2))
    fat_lines = np.exp(-((sample_field((14, 10, 6)) / 0.13) ** 2)) * np.clip(
        sample_field(6) + 0.4, 0, 1
    )
    fiber_signal = np.clip(_sample_fibers(rng) + 0.5 * sample_field(9) - 0.7, 0, 2)
    t2 *= np.exp(water)
    t2 *= 1 - (tissues == Tissue.FAT) * np.float32(0.6) * fat_lines
    # Periprostatic fat contains many small vessels.
    gland_proximity = blur(tissues >= Tissue.VESICLE, 7, FINE_GRID.spacing_mm)
    vessels = np.clip(
        sample_field((4, 1.2, 1.2)) + 3.5 * np.minimum(gland_proximity, 0.25) - 1.6, 0, 1
    )
    t2 *= 1 - (tissues == Tissue.FAT) * np.float32(0.55) * vessels
    t2 *= 1 - septa * np.float32(0.3) * (tissues == Tissue.PERIPHERAL)
    t2 *= 1 - np.exp(-((sample_field(2.6) / 0.5) ** 2)) * np.float32(0.75) * (
        tissues == Tissue.VESICLE
    )
    t2 += (tissues == Tissue.MUSCLE) * 95 * fiber_signal

    depth = np.linspace(-1, 1, FINE_GRID.shape[1], dtype=np.float32)[:, None]
    coil = np.exp(0.18 * depth**2 + 0.05 * sample_field(60))  # anterior and posterior surface coils
    sharp = Image((t2 * coil).astype(np.float32), FINE_GRID).resample(T2_GRID).data
    t2_image = Image(
        sample_rician(rng, blur(sharp, (0, 0.4, 0.4), T2_GRID.spacing_mm), 11), T2_GRID
    )

    unweighted *= coil * np.exp(0.7 * water)
    adc *= np.exp(0.45 * water + 0.05 * sample_field(4))
    weighted = {}
    for b in B_VALUES:
        signal = Image(unweighted * compute_attenuation(b, adc), FINE_GRID).resample(DIFFUSION_GRID)
        weighted[b] = Image(
            blur(sample_rician(rng, signal.data, 3.0), (0, 1, 1), DIFFUSION_GRID.spacing_mm),
            DIFFUSION_GRID,
        )
    return (t2_image, *fit_diffusion(weighted))


def _sample_fibers(rng: np.random.Generator) -> Floats:
    """Return fat streaks: anterior-posterior in lateral muscles, transverse in posterior ones."""
    is_posterior = np.arange(FINE_GRID.shape[1])[:, None] > 0.78 * FINE_GRID.shape[1]
    transverse, longitudinal = (
        sample_smooth_field(rng, FINE_GRID, knots) for knots in ((6, 0.9, 7), (6, 4, 0.9))
    )
    return np.where(is_posterior, transverse + 0.7, longitudinal - 0.3)


def _create_inserts(rng: np.random.Generator, finding: FindingSpec, gland: Image) -> list[Insert]:
    """Return a cancer with an irregular margin, or a round benign nodule with a dark capsule."""
    center_mm = (T2_GRID.to_index(finding.center_lps) + 0.5) * T2_GRID.spacing_mm
    distance = sample_ellipsoid_distance(
        rng, T2_GRID, center_mm, finding.radii_mm, 0.16 if finding.significant else 0.03
    )
    outline, capsule = ((distance < edge) & (gland.data >= 0.5) for edge in (1, 1.15))
    fraction, rim = (Image(mask.astype(np.float32), T2_GRID) for mask in (outline, capsule))
    if finding.significant:
        return [Insert("cancer", fraction, outline, finding.adc, finding.t2, significant=True)]
    return [
        Insert("BPH capsule", rim, capsule, 1200, 0.45),
        Insert("BPH nodule", fraction, outline, finding.adc, finding.t2),
    ]
