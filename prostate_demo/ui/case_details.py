"""The figures and sentences that Read and Correct show beside the viewer."""

import re
from dataclasses import dataclass
from functools import partial

import numpy as np

from prostate_demo.analysis import Analysis
from prostate_demo.detection.calibration import format_frequency
from prostate_demo.detection.evidence import compute_dirichlet_parameters
from prostate_demo.errors import CaseError
from prostate_demo.evaluation.metrics.overlap import compute_dice
from prostate_demo.evaluation.reporting import Row, format_table
from prostate_demo.imaging.geometry import (
    Floats,
    convert_corner_mm_to_lps,
    convert_lps_to_corner_mm,
)
from prostate_demo.ui.state.catalog import AnalyzedCase
from prostate_demo.ui.viewer.layers import Layer
from prostate_demo.ui.viewer.state import Point

ELLIPSOID_FACTOR = np.pi / 6
MC_DROPOUT = "mc-dropout"  # the detector's name in the weights
_PSA_PATTERN = re.compile(r"(\d{1,5}(?:[.,]\d*)?|[.,]\d+)\s*(?:ng/ml|[uµμ]g/l)?", re.IGNORECASE)
_AMBIGUOUS_COMMA_PATTERN = re.compile(r"[1-9]\d{0,2},\d{3}")
_LPS_DIRECTIONS = (("right", "left"), ("anterior", "posterior"), ("inferior", "superior"))


@dataclass(frozen=True, slots=True)
class VoxelEvidence:
    background_evidence: float
    lesion_evidence: float


def parse_psa(text: str) -> float | None:
    """Return the PSA in ng/ml, or None for blank text. A decimal comma and the unit are accepted.

    Raises:
        CaseError: `text` is not a non-negative number, or its comma is ambiguous.
    """
    if not (text := text.strip()):
        return None
    if not (match := _PSA_PATTERN.fullmatch(text)):
        raise CaseError(f'PSA "{text}" is not a number from 0 to 99999. Type it as 9.5 or 9,5.')
    number = match[1]
    if _AMBIGUOUS_COMMA_PATTERN.fullmatch(number):
        raise CaseError(
            f'PSA "{text}" is ambiguous. Type {number.replace(",", ".")} or '
            f"{number.replace(',', '')}."
        )
    return float(number.replace(",", "."))


def format_gland_volume(case: AnalyzedCase) -> str:
    """Return the volume, its prediction interval if there is one, and the ellipsoid estimate."""
    ellipsoid_ml = ELLIPSOID_FACTOR * case.layers.gland_box.size_mm.prod() / 1000
    interval = ""
    if range_ml := case.analysis.gland_volume_range_ml:
        interval = f" (90% prediction interval {range_ml[0]:.0f} to {range_ml[1]:.0f})"
    return (
        f"**Gland: {case.analysis.gland_volume_ml:.0f} ml**{interval}. "
        f"The ellipsoid formula gives {ellipsoid_ml:.0f} ml."
    )


def format_psa_density(analysis: Analysis, psa: float) -> str:
    """Return PSA per ml of gland, with the interval that the volume's interval implies."""
    interval = ""
    if range_ml := analysis.gland_volume_range_ml:
        interval = f" (90% interval {psa / range_ml[1]:.2f} to {psa / range_ml[0]:.2f})"
    return f"**PSA density: {psa / analysis.gland_volume_ml:.2f}** ng/ml²{interval}."


def format_cancer_probability(analysis: Analysis) -> str:
    """Return the patient's probability as a frequency, with its cohort."""
    probability, cohort = analysis.cancer_probability, analysis.calibration_cohort
    if probability is None or cohort is None:
        return "These weights have no calibration, so they give a score but no probability."
    frequency = format_frequency(probability, "men")
    text = f"**{frequency[0].upper()}{frequency[1:]}.** Calibrated on {cohort.describe()}."
    if analysis.quality_flags:
        text += " **This scan is flagged, so that figure may not hold for it.**"
    if analysis.case.synthetic:
        text += " This case is synthetic, and those patients were real."
    return text


def format_diffusion_shift(analysis: Analysis) -> str:
    """Return the translation that registration applied, in anatomical directions."""
    parts = [
        f"{abs(shift_mm):.1f} mm {directions[shift_mm > 0]}"
        for shift_mm, directions in zip(analysis.diffusion_shift_mm, _LPS_DIRECTIONS, strict=True)
        if abs(shift_mm) >= 0.05
    ]
    if not parts:
        return "Diffusion is shown as acquired: registration to the T2 did not move it."
    return f"Diffusion was moved {', '.join(parts)} to match the T2."


def get_voxel_evidence(case: AnalyzedCase, point: Point) -> VoxelEvidence | None:
    """Return the detector's evidence at `point`, or None where it was not searched or assessed."""
    if (detection := case.analysis.detection) is None:
        return None
    grid, not_assessed = detection.score.grid, case.analysis.quality.not_assessed
    point_lps = convert_corner_mm_to_lps(case.analysis.case.t2.grid, point)
    indices = np.rint(grid.to_index(point_lps)).astype(int)
    index = tuple(indices)
    if (indices < 0).any() or (indices >= grid.shape).any() or not detection.searched[index]:
        return None
    if not_assessed is not None and not_assessed[index]:
        return None
    alphas = compute_dirichlet_parameters(
        float(detection.score.data[index]), float(detection.uncertainty.data[index])
    )
    return VoxelEvidence(*(max(alpha - 1, 0) for alpha in alphas))


def get_dropout_layer(case: AnalyzedCase) -> Layer:
    """Return MC dropout's uncertainty map, running that detector on the first call."""
    return case.extras.get("dropout layer", partial(_compute_dropout_layer, case))


def find_reveal_point(case: AnalyzedCase) -> Floats | None:
    """Return a point in the first reference cancer, or else the best reported marker."""
    points = [cancer[len(cancer) // 2] for cancer in case.cancers or ()]
    points += [np.array(lesion.point_lps) for lesion in case.analysis.lesions if lesion.reported]
    return convert_lps_to_corner_mm(case.analysis.case.t2.grid, points[0]) if points else None


def format_correction_table(original: AnalyzedCase, corrected: AnalyzedCase) -> str:
    """Return a Markdown table of the results with the model's outline and with the visitor's."""
    analyses = (original.analysis, corrected.analysis)
    rows: list[Row] = [["Gland (ml)", *(f"{item.gland_volume_ml:.1f}" for item in analyses)]]
    if original.analysis.detection:
        counts = (sum(lesion.reported for lesion in item.lesions) for item in analyses)
        rows.append(["Markers", *counts])
        rows.append(
            ["Top score", *(item.lesions[0].score if item.lesions else None for item in analyses)]
        )
    if original.analysis.cancer_probability is not None:
        rows.append(["Cancer probability", *(item.cancer_probability for item in analyses)])
    if reference := original.reference.gland:
        label = "Dice with the reference"
        label += " (model-labelled)" * original.entry.gland_is_model_labelled
        dices = (compute_dice(item.gland.mask, reference.mask) for item in analyses)
        rows.append([label, *(f"{dice:.3f}" for dice in dices)])
    return format_table("**The last rerun**", ["", "Model", "Edited"], rows, digits=2)


def _compute_dropout_layer(case: AnalyzedCase) -> Layer:
    detection = case.models.run_detector(MC_DROPOUT, case.analysis)
    return case.layers.pack_uncertainty(detection.uncertainty, detection.searched)
