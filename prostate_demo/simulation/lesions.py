"""Insertion of a simulated lesion or mimic into T2, ADC and high-b together."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from prostate_demo.detection.baseline import compute_gland_median
from prostate_demo.imaging.case import Case
from prostate_demo.imaging.diffusion import ECHO_TIME_RATIO, HIGH_B, compute_attenuation
from prostate_demo.imaging.filters import blur
from prostate_demo.imaging.geometry import Floats, Mask
from prostate_demo.imaging.volume import Image
from prostate_demo.simulation.artifacts import translate_image

T2_BLUR_MM = (0.8, 0.6, 0.6)
DIFFUSION_BLUR_MM = (1.3, 1.3, 1.3)  # 2 mm pixels, and a slice profile wider than the slice
TEXTURE_MM = (0, 2.0, 2.0)
RETAINED_TEXTURE = 0.6


@dataclass(frozen=True, slots=True, eq=False)
class Insert:
    """A region of simulated tissue."""

    kind: str
    fraction: Image  # partial volume of each voxel, 0 to 1
    outline: Mask  # its reference label, on the same grid
    adc: float  # in 1e-6 mm²/s
    t2: float  # relative to the gland's median
    proton_density: float = 1.0  # relative to the gland's; below 1 for fibrous tissue
    significant: bool = False


def estimate_t2_ratio(adc: float) -> float:
    """Return a lesion's T2 signal relative to the gland's median, which decreases with its ADC."""
    return 0.45 + 0.35 * adc / 1000


def insert_findings(case: Case, gland: Image, inserts: Iterable[Insert], shift_mm: Floats) -> Case:
    """Return `case`, marked as synthetic, with `inserts` blended into each of its images.

    Args:
        case: The scan.
        gland: Partial volume of the gland, whose median signal is the reference for each insert.
        inserts: The simulated tissue.
        shift_mm: LPS offset of the inserts on diffusion, relative to their position on the T2.
    """
    t2, adc, hbv = case.t2, case.adc, case.hbv
    t2_level, adc_level, hbv_level = (
        compute_gland_median(image.resample(gland.grid), gland.data > 0.5) if image else 1350.0
        for image in (t2, adc, hbv)
    )
    for insert in inserts:
        t2 = _blend_intensity(t2, insert.fraction, t2_level * insert.t2, T2_BLUR_MM)
        shifted = translate_image(insert.fraction, shift_mm)
        unweighted = insert.proton_density * insert.t2**ECHO_TIME_RATIO
        weighted = unweighted * float(compute_attenuation(HIGH_B, insert.adc - adc_level))
        adc = adc and _blend_intensity(adc, shifted, insert.adc, DIFFUSION_BLUR_MM)
        hbv = hbv and _blend_intensity(hbv, shifted, hbv_level * weighted, DIFFUSION_BLUR_MM)
    return replace(case, t2=t2, adc=adc, hbv=hbv, synthetic=True)


def _blend_intensity(
    image: Image, fraction: Image, level: float, blur_mm: tuple[float, ...]
) -> Image:
    """Blend `image` toward `level` by `fraction`, and retain its noise and fine texture."""
    blurred = Image(blur(fraction.data, blur_mm, fraction.grid.spacing_mm), fraction.grid)
    weight = blurred.resample(image.grid).data
    texture = image.data - blur(image.data, TEXTURE_MM, image.grid.spacing_mm)
    blended = image.data + weight * (level + RETAINED_TEXTURE * texture - image.data)
    return Image(np.maximum(blended, 0).astype(np.float32), image.grid)
