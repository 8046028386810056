"""The rules that refuse or flag a T2."""

from collections.abc import Iterator

from prostate_demo.errors import CaseError
from prostate_demo.imaging.case import Case
from prostate_demo.imaging.volume import LabelMap
from prostate_demo.quality.assessment import QualityFlag
from prostate_demo.quality.t2_measurements import T2Measurements, measure_t2

MIN_HETEROGENEITY = 0.05
MIN_GLAND_ML = 2.0  # a smaller outline is a user's, and may be uniform in any tissue
MAX_NOISE = 0.23
MIN_SLICE_CORRELATION = 0.25
MIN_EDGE_COHERENCE = 0.6
JOINT_MOTION_LIMITS = (0.42, 0.66)  # slice correlation and edge coherence, when both are low
MIN_SHARPNESS = 0.55
MAX_SHADING = 4.0
MAX_TRUNCATION = 0.6


def check_t2(case: Case, gland: LabelMap) -> list[QualityFlag]:
    """Return the flags of the T2.

    Raises:
        CaseError: If `gland` contains fluid and no prostate.
    """
    measurements = measure_t2(case.t2, gland)
    if measurements.heterogeneity < MIN_HETEROGENEITY and gland.volume_ml > MIN_GLAND_ML:
        raise CaseError(
            f"No prostate was found: the outlined region varies by {measurements.heterogeneity:.0%}"
            f", like urine, and a gland by over {MIN_HETEROGENEITY:.0%}. A scan after a "
            "prostatectomy can't be analyzed."
        )
    return list(_generate_flags(measurements, has_diffusion=bool(case.adc or case.hbv)))


def _generate_flags(t2: T2Measurements, has_diffusion: bool) -> Iterator[QualityFlag]:
    if t2.noise > MAX_NOISE:
        yield QualityFlag(
            "t2_noise",
            f"The T2 is very noisy ({t2.noise:.0%} of the gland's signal, above {MAX_NOISE:.0%}), "
            "so the outline and the lesions are unreliable.",
        )
    if (
        t2.slice_correlation < MIN_SLICE_CORRELATION
        or t2.edge_coherence < MIN_EDGE_COHERENCE
        or (
            t2.slice_correlation < JOINT_MOTION_LIMITS[0]
            and t2.edge_coherence < JOINT_MOTION_LIMITS[1]
        )
    ):
        yield QualityFlag(
            "motion",
            "The T2 has ghosted edges or slices that do not line up, as after motion, so the "
            "outline and the lesions are unreliable.",
        )
    if t2.sharpness < MIN_SHARPNESS:
        yield QualityFlag(
            "t2_blur",
            "The T2 is blurred, by motion or by resampling, so the outline and the lesions are "
            "unreliable.",
        )
    # The segmenter normalizes contrast locally, so shading affects only lesion detection.
    if has_diffusion and t2.shading > MAX_SHADING:
        yield QualityFlag(
            "coil_shading",
            f"The signal changes {t2.shading:.1f}-fold over 10 cm (above {MAX_SHADING:g}), as next "
            "to an endorectal coil, so lesions far from the coil may be missed.",
        )
    if t2.truncation > MAX_TRUNCATION:
        yield QualityFlag(
            "gland_truncated",
            "The gland runs past the edge of the T2 or into a blank slice, so its volume is too "
            "low and the rest of it was not searched.",
        )
