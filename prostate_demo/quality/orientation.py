"""The checks that the image given as the T2 is an upright axial T2."""

import logging
from collections.abc import Callable

import numpy as np

from prostate_demo.errors import CaseError
from prostate_demo.imaging.case import Case
from prostate_demo.imaging.geometry import Box
from prostate_demo.imaging.volume import Image, LabelMap
from prostate_demo.quality import anatomy
from prostate_demo.quality.assessment import QualityFlag

FLIP_AXES = {"front_back": (1,), "head_foot": (0,)}
TYPICAL_GLAND_MM = (42.0, 42.0, 50.0)
MIN_LOG_ODDS_WITHOUT_GLAND = 3.0
MIN_DIFFUSION_PIXEL_MM = 1.3
MAX_CERTAIN_LOG_ODDS = -4.0  # above this, the outline may be on another organ of a flipped image
REMEDY = "choose the axial T2, exported with its original orientation."

type GlandFinder = Callable[[Image], LabelMap]  # returns a mask on the T2's grid, or raises

logger = logging.getLogger(__name__)


def check_acquisition(case: Case) -> None:
    """Raise `CaseError` if the T2 is not axial, or has the pixels and contrast of diffusion."""
    spacing_mm = case.t2.grid.spacing_mm
    if not case.layout.is_axial:
        plane = "coronal" if spacing_mm.argmax() == 1 else "sagittal"
        raise CaseError(
            f"{_describe_t2(case)} is {plane}, with slices of {spacing_mm.max():.1f} mm: {REMEDY}"
        )
    if spacing_mm[1:].min() > MIN_DIFFUSION_PIXEL_MM:
        fault, log_odds = _classify_center(case.t2)
        if fault in {"adc", "hbv"} and log_odds > anatomy.MIN_REFUSAL_LOG_ODDS:
            raise _create_fault_error(case, fault, log_odds)


def check_anatomy(
    case: Case, gland: LabelMap, find_gland: GlandFinder | None, is_outline_trusted: bool
) -> list[QualityFlag]:
    """Return a flag if the anatomy around `gland` is ambiguous.

    Args:
        case: The scan.
        gland: The segmenter's outline.
        find_gland: Segments a flipped T2 in case of doubt. None if this T2 has passed before.
        is_outline_trusted: Whether the predicted Dice of `gland` is high.

    Raises:
        CaseError: If the image is flipped, rotated, or a diffusion image.
    """
    fault, log_odds = anatomy.classify_anatomy(case.t2, gland.grid, gland.box)
    if find_gland and (not is_outline_trusted or log_odds > MAX_CERTAIN_LOG_ODDS):
        _check_flips(case, find_gland, max(anatomy.MIN_REFUSAL_LOG_ODDS, abs(log_odds)))
    if log_odds > anatomy.MIN_REFUSAL_LOG_ODDS:
        raise _create_fault_error(case, fault, log_odds)
    if log_odds > anatomy.MIN_FLAG_LOG_ODDS:
        message = f"The anatomy is unusual, and perhaps the T2 {anatomy.FAULTS[fault]}: {REMEDY}"
        return [QualityFlag("unusual_anatomy", message)]
    return []


def diagnose_missing_gland(case: Case, find_gland: GlandFinder, error: CaseError) -> None:
    """Raise a `CaseError` that is more specific than the segmenter's `error`, if one applies."""
    _check_flips(case, find_gland, anatomy.MIN_REFUSAL_LOG_ODDS)
    fault, log_odds = _classify_center(case.t2)
    if log_odds > MIN_LOG_ODDS_WITHOUT_GLAND:
        raise CaseError(f"{error} The image probably {anatomy.FAULTS[fault]}.") from error


def _classify_center(image: Image) -> tuple[str, float]:
    """Classify without an outline, on the assumption that the gland is at the image's center."""
    box = Box.from_center(image.grid.box.center_mm, TYPICAL_GLAND_MM)
    return anatomy.classify_anatomy(image, image.grid, box)


def _check_flips(case: Case, find_gland: GlandFinder, min_log_odds: float) -> None:
    """Find the gland in each flipped T2, and classify the original at the mirrored position."""
    grid = case.t2.grid
    for expected_fault, axes in FLIP_AXES.items():
        try:
            gland = find_gland(Image(np.flip(case.t2.data, axes).copy(), grid))
        except CaseError:
            logger.debug("No gland after a %s flip of %s", expected_fault, case.name)
            continue
        box = Box.from_mask(np.flip(gland.mask, axes), grid.spacing_mm)
        fault, log_odds = anatomy.classify_anatomy(case.t2, grid, box)
        if fault == expected_fault and log_odds > min_log_odds:
            raise _create_fault_error(case, fault, log_odds)


def _create_fault_error(case: Case, fault: str, log_odds: float) -> CaseError:
    return CaseError(
        f"{_describe_t2(case)} {anatomy.FAULTS[fault]} (log odds {log_odds:.1f}, above "
        f"{anatomy.MIN_REFUSAL_LOG_ODDS:g}): {REMEDY}"
    )


def _describe_t2(case: Case) -> str:
    source = case.inputs.get("t2")
    return f"The image given as the T2 ({source})" if source else "The image given as the T2"
