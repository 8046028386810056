"""Applies a case step's planted lesion, corruption and reference points to a case."""

from dataclasses import replace

import numpy as np

from prostate_demo.analysis import Analysis
from prostate_demo.datasets.labels import rasterize_spheres
from prostate_demo.errors import CaseError
from prostate_demo.imaging.case import Case, Reference
from prostate_demo.imaging.geometry import Floats, convert_lps_to_corner_mm
from prostate_demo.imaging.volume import LabelMap
from prostate_demo.simulation.perturbations import PLANTED_LESION, Perturbation
from prostate_demo.teaching.lesson import CaseStep


def apply_step(
    step: CaseStep, analysis: Analysis, reference: Reference, default_point_mm: Floats
) -> tuple[Case, Reference]:
    """Return the scan and the reference that `step` shows; `analysis.case` if it is unchanged.

    Args:
        step: The step, with one case.
        analysis: Of the unchanged case.
        reference: The case's own labels.
        default_point_mm: Where a planted lesion without `point_lps` goes, from the T2's corner.

    Raises:
        CaseError: A `point_lps` lies outside the T2.
    """
    case, gland = analysis.case, analysis.segmentation.gland
    grid = case.t2.grid
    if step.reference is not None:
        for point in step.reference:
            _convert_point(case, point.point_lps)
        spheres = [(point.point_lps, point.radius_mm) for point in step.reference]
        reference = Reference(reference.gland, reference.zones, rasterize_spheres(spheres, grid))
    if planted := step.planted_lesion:
        point_mm = (
            _convert_point(case, planted.point_lps) if planted.point_lps else default_point_mm
        )
        perturbation = Perturbation(
            PLANTED_LESION, planted.strength, diameter_mm=planted.diameter_mm, point=tuple(point_mm)
        )
        label_maps = (perturbation.rasterize_lesion(case, gland), reference.lesions)
        mask = np.any([labels.resample(grid).mask for labels in label_maps if labels], axis=0)
        # The radiologist saw the scan without the planted lesion, so the report no longer applies.
        reference = replace(
            reference, lesions=LabelMap.from_array(mask, grid), findings=None, finding_labels=None
        )
        case = perturbation.apply(case, gland)
    if corruption := step.corruption:
        case = Perturbation(corruption.kind, corruption.strength).apply(case, gland)
    return case, reference


def _convert_point(case: Case, point_lps: tuple[float, float, float]) -> Floats:
    point_mm = convert_lps_to_corner_mm(case.t2.grid, point_lps)
    if (point_mm < 0).any() or (point_mm > case.t2.grid.box.high_mm).any():
        raise CaseError(
            f"point_lps {list(point_lps)} lies outside the T2 of {case.name}: "
            "give LPS millimeters, or click the point in the lesson builder."
        )
    return point_mm
