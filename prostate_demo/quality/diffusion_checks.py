"""The rules that refuse or flag ADC and high-b."""

import math
from collections.abc import Iterator

from prostate_demo.errors import CaseError
from prostate_demo.imaging.case import ROLE_NAMES, Case, Role
from prostate_demo.imaging.geometry import Mask
from prostate_demo.imaging.registration import Registration
from prostate_demo.imaging.volume import LabelMap
from prostate_demo.io.validation import create_overlap_error
from prostate_demo.quality.assessment import LOW_B_CODE, QualityFlag
from prostate_demo.quality.diffusion_measurements import DiffusionMeasurements, measure_diffusion

MIN_OVERLAP = 0.2
MIN_COVERAGE = 0.9
MAX_VOID_FRACTION = 0.04
MAX_POSTERIOR_VOID_FRACTION = 0.12
MIN_AGREEMENT = 0.22
MAX_UNALIGNED_SHIFT_MM = 7.0
MAX_NOISE: dict[Role, float] = {"adc": 0.17, "hbv": 0.23}
MAX_HIGH_B_CORRELATION = 0.3  # with T2 and with ADC
# In 1e-6 mm²/s. Urine, the fastest diffusion in the pelvis, is near 3000.
ADC_MEDIAN_RANGE = (700.0, 2400.0)
ADC_P5_RANGE = (-300.0, 800.0)
ADC_P99_RANGE = (1700.0, 4600.0)


def check_diffusion(
    case: Case, gland: LabelMap, registration: Registration, is_aligned: bool
) -> tuple[list[QualityFlag], Mask | None]:
    """Return the flags of the diffusion images, and the part of `gland` that they do not show.

    Args:
        case: With at least one diffusion image, and with `registration` applied.
        gland: The outline.
        registration: Its result for this case.
        is_aligned: Whether the detector receives the registered images.

    Raises:
        CaseError: If an image misses the gland, or ADC and high-b are swapped.
    """
    measurements = measure_diffusion(case, gland)
    for role, coverage in measurements.coverage.items():
        if coverage < MIN_OVERLAP:
            raise create_overlap_error(ROLE_NAMES[role])
    if not measurements.median:
        raise create_overlap_error("diffusion")
    if _are_images_swapped(measurements):
        raise CaseError(
            "ADC and high-b look swapped: exchange their names, or choose each yourself."
        )
    signal_flags = list(_generate_signal_flags(measurements))
    not_assessed = None
    if signal_flags:
        not_assessed = gland.mask & (measurements.has_signal.resample(gland.grid).data < 0.5)
    is_displaced = registration.at_search_limit or (
        not is_aligned and math.hypot(*registration.shift_lps) > MAX_UNALIGNED_SHIFT_MM
    )
    return [*signal_flags, *_generate_content_flags(measurements, is_displaced)], not_assessed


def _are_images_swapped(diffusion: DiffusionMeasurements) -> bool:
    """Fluid is bright on T2 and on ADC, and dark on high-b. At low b it is bright on all three."""
    if diffusion.adc_hbv_correlation is None or diffusion.adc_hbv_correlation > 0:
        return False
    adc, hbv = diffusion.t2_correlation["adc"], diffusion.t2_correlation["hbv"]
    has_adc_values = {
        role: _is_in_range(median, ADC_MEDIAN_RANGE) for role, median in diffusion.median.items()
    }
    if has_adc_values["hbv"] and not has_adc_values["adc"] and adc < MIN_AGREEMENT:
        return True
    return hbv > max(adc, 0) + MAX_HIGH_B_CORRELATION


def _generate_signal_flags(diffusion: DiffusionMeasurements) -> Iterator[QualityFlag]:
    role, coverage = min(diffusion.coverage.items(), key=lambda item: item[1])
    if coverage < MIN_COVERAGE:
        yield QualityFlag(
            "diffusion_coverage",
            f"The {ROLE_NAMES[role]} image covers only {coverage:.0%} of the gland, so the rest "
            "was not assessed and lesions there will be missed.",
        )
    if (
        diffusion.void_fraction > MAX_VOID_FRACTION
        or diffusion.posterior_void_fraction > MAX_POSTERIOR_VOID_FRACTION
    ):
        yield QualityFlag(
            "signal_void",
            "Part of the gland has no diffusion signal, as with rectal gas, a hip implant or "
            "zero-filled slices, so it was not assessed and lesions there will be missed.",
        )


def _generate_content_flags(
    diffusion: DiffusionMeasurements, is_displaced: bool
) -> Iterator[QualityFlag]:
    if is_displaced or (diffusion.agreement is not None and diffusion.agreement < MIN_AGREEMENT):
        yield QualityFlag(
            "diffusion_mismatch",
            "The diffusion does not match the T2, so the lesions are unreliable: it is distorted, "
            "too far out of position to be aligned, or from another patient.",
        )
    correlations = [diffusion.t2_correlation.get("hbv", 0), diffusion.adc_hbv_correlation]
    if all(value > MAX_HIGH_B_CORRELATION for value in correlations if value is not None):
        effect = "it was not used" if "adc" in diffusion.median else "the lesions are unreliable"
        yield QualityFlag(
            LOW_B_CODE,
            f"Fluid is bright on the high-b image, as on a low b-value image, so {effect}: "
            "supply b = 1400 s/mm² or more.",
        )
    if diffusion.adc_range and not (
        _is_in_range(diffusion.median["adc"], ADC_MEDIAN_RANGE)
        and all(map(_is_in_range, diffusion.adc_range, (ADC_P5_RANGE, ADC_P99_RANGE)))
    ):
        low, high = diffusion.adc_range
        yield QualityFlag(
            "adc_scale",
            f"The ADC map is on the wrong scale (gland median {diffusion.median['adc']:.0f} and "
            f"range {low:.0f} to {high:.0f}, where about 1400 and 0 to 3000 are expected), so the "
            "lesions are unreliable: export it in mm²/s, 1e-3 or 1e-6 mm²/s.",
        )
    role = max(diffusion.noise, key=lambda role: diffusion.noise[role] / MAX_NOISE[role])
    if diffusion.noise[role] > MAX_NOISE[role]:
        yield QualityFlag(
            "diffusion_noise",
            f"The {ROLE_NAMES[role]} image is very noisy ({diffusion.noise[role]:.0%} of the "
            f"gland's signal, above {MAX_NOISE[role]:.0%}), so the lesions are unreliable.",
        )


def _is_in_range(value: float, limits: tuple[float, float]) -> bool:
    return limits[0] <= value <= limits[1]
