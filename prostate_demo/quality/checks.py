"""Combines the checks that follow segmentation into one `ScanQuality`."""

from collections.abc import Mapping

from prostate_demo.imaging.case import ROLE_NAMES, Case, Role
from prostate_demo.imaging.registration import Registration
from prostate_demo.imaging.volume import LabelMap
from prostate_demo.quality.assessment import QualityFlag, ScanQuality
from prostate_demo.quality.diffusion_checks import check_diffusion
from prostate_demo.quality.t2_checks import check_t2


def assess_scan(
    case: Case,
    gland: LabelMap,
    registration: Registration,
    offsets: Mapping[Role, float],
    is_aligned: bool = True,
) -> ScanQuality:
    """Check every image of a scan around its gland.

    Args:
        case: With `offsets` subtracted, and not yet registered.
        gland: A non-empty outline, on the T2's grid or a crop of it.
        registration: The translation that aligns the diffusion.
        offsets: From `estimate_offsets`.
        is_aligned: False if the detector's weights take diffusion without `registration`.

    Raises:
        CaseError: If the scan is not valid input. The message names the cause.
    """
    flags, not_assessed = check_t2(case, gland), None
    if offsets:
        values = " and ".join(f"{ROLE_NAMES[role]} {offsets[role]:.4g}" for role in offsets)
        message = (
            f"The intensities have an offset or were z-scored, so each minimum ({values}) was "
            "subtracted, which is approximate: supply the original images."
        )
        flags.append(QualityFlag("intensity_offset", message))
    if case.adc or case.hbv:
        diffusion_flags, not_assessed = check_diffusion(
            registration.apply(case), gland, registration, is_aligned
        )
        flags += diffusion_flags
    return ScanQuality(tuple(flags), not_assessed, offsets)
