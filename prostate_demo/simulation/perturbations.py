"""Named changes to a scan: the artifacts, a missing sequence, and a planted lesion."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from prostate_demo.detection.inputs import TYPICAL_ADC
from prostate_demo.imaging.case import Case, Role
from prostate_demo.imaging.geometry import convert_corner_mm_to_lps, convert_lps_to_corner_mm
from prostate_demo.imaging.volume import LabelMap
from prostate_demo.simulation.artifacts import add_motion, add_noise, add_shading, shift_diffusion
from prostate_demo.simulation.input_errors import zero_fill_slices
from prostate_demo.simulation.lesions import Insert, estimate_t2_ratio, insert_findings
from prostate_demo.simulation.shapes import sample_ellipsoid_distance
from prostate_demo.simulation.susceptibility import add_hip_implant, add_rectal_gas

type Artifact = Callable[[Case, LabelMap, float], Case]  # of the case, its gland and a strength

T2_ARTIFACTS: dict[str, Artifact] = {
    "noise": lambda case, _, strength: add_noise(case, strength),
    "motion": lambda case, _, strength: add_motion(case, strength),
    "coil shading": lambda case, _, strength: add_shading(case, strength),
}
DIFFUSION_ARTIFACTS: dict[str, Artifact] = {
    "diffusion misalignment": lambda case, _, strength: shift_diffusion(case, strength),
    "rectal gas": add_rectal_gas,
    "hip implant": add_hip_implant,
    "zero-filled slices": zero_fill_slices,
}
ARTIFACTS = T2_ARTIFACTS | DIFFUSION_ARTIFACTS
MISSING_SEQUENCE, PLANTED_LESION = "missing sequence", "planted lesion"
KINDS = (*ARTIFACTS, MISSING_SEQUENCE, PLANTED_LESION)
LESION_ROUGHNESS = 0.1


@dataclass(frozen=True, slots=True)
class Perturbation:
    """A deterministic change to a scan. It is hashable, so it can be a cache key.

    Attributes:
        kind: One of `KINDS`.
        strength: For an artifact, 0 (none) to about 1.5. For a planted lesion, the fraction by
            which its ADC is below that of a typical gland.
        dropped: For a missing sequence, "adc" or "hbv".
        diameter_mm: Of a planted lesion.
        point: The center of a planted lesion, in millimeters from the corner of the T2.
    """

    kind: str
    strength: float = 0.0
    dropped: Role | None = None
    diameter_mm: float = 0.0
    point: tuple[float, ...] = ()

    def apply(self, case: Case, gland: LabelMap) -> Case:
        """Return the changed case, marked as synthetic. An unchanged image is the same object.

        Raises:
            KeyError: If `kind` is not in `KINDS`.
        """
        if lesion := self.rasterize_lesion(case, gland):
            adc = TYPICAL_ADC * (1 - self.strength)
            insert = Insert(
                "cancer", lesion.to_indicator(), lesion.mask, adc, estimate_t2_ratio(adc)
            )
            return insert_findings(case, gland.to_indicator(), [insert], np.zeros(3))
        if self.kind == MISSING_SEQUENCE:
            adc_map, hbv = (None, case.hbv) if self.dropped == "adc" else (case.adc, None)
            return replace(case, adc=adc_map, hbv=hbv, synthetic=True)
        return ARTIFACTS[self.kind](case, gland, self.strength)

    def rasterize_lesion(self, case: Case, gland: LabelMap) -> LabelMap | None:
        """Return the planted lesion on the grid of `gland`, or None for any other kind."""
        if self.kind != PLANTED_LESION:
            return None
        center_lps = convert_corner_mm_to_lps(case.t2.grid, self.point)
        distance = sample_ellipsoid_distance(
            np.random.default_rng(0),
            gland.grid,
            convert_lps_to_corner_mm(gland.grid, center_lps),
            self.diameter_mm / 2,
            LESION_ROUGHNESS,
        )
        return LabelMap.from_array(distance < 1, gland.grid)
