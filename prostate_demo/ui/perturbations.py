"""Break the model: perturb a scan, rerun the stages that this affects, and build the panes."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from prostate_demo.errors import CaseError
from prostate_demo.imaging.case import ROLE_NAMES, Role
from prostate_demo.imaging.filters import blur
from prostate_demo.imaging.geometry import Floats, convert_lps_to_corner_mm
from prostate_demo.imaging.volume import LabelMap, Zone
from prostate_demo.simulation.perturbations import (
    KINDS,
    MISSING_SEQUENCE,
    T2_ARTIFACTS,
    Perturbation,
)
from prostate_demo.threads import limit_blas_threads
from prostate_demo.ui.colors import PINK
from prostate_demo.ui.state import worker
from prostate_demo.ui.state.catalog import AnalyzedCase
from prostate_demo.ui.verdict import Verdict, compare_analyses
from prostate_demo.ui.viewer.layers import Layers
from prostate_demo.ui.viewer.panes import Outline, Pane, build_model_pane, build_reference_outlines

DEFAULT_PERTURBATION = Perturbation("noise", 0.7)
_RESULT_CACHE = worker.ResultCache(128)  # every strength of every fault on one case, at 1 to 2 MB


@dataclass(frozen=True, slots=True)
class PerturbationResult:
    """The pane of each perturbed image, and either a verdict or the message of a refusal."""

    panes: dict[Role, Pane]
    verdict: Verdict | None = None
    refusal: str = ""


def list_kinds(case: AnalyzedCase) -> list[str]:
    """Return the kinds of perturbation that can change the analysis of `case`."""
    image_count = len(case.analysis.case.images)
    if image_count == 1:
        return list(T2_ARTIFACTS)
    return [kind for kind in KINDS if kind != MISSING_SEQUENCE or image_count == 3]


def get_perturbation_result(case: AnalyzedCase, perturbation: Perturbation) -> PerturbationResult:
    """Return the result, which visitors share unless the case is private."""
    job = partial(_run_perturbation, case, perturbation)
    if case.is_private:
        return case.extras.get(perturbation, job)
    return _RESULT_CACHE.get((case.entry.id, perturbation), job)


def find_default_lesion_site(case: AnalyzedCase) -> tuple[float, ...]:
    """Return a point deep in the peripheral zone with a low score, in mm from the T2's corner."""
    zones, detection = case.analysis.segmentation.zones, case.analysis.detection
    depth = blur(zones.data == Zone.PERIPHERAL, 3, zones.grid.spacing_mm)
    objective = depth - 2 * (detection.score.data if detection else 0)
    index = np.unravel_index(np.where(zones.mask, objective, -np.inf).argmax(), depth.shape)
    point_mm = convert_lps_to_corner_mm(case.analysis.case.t2.grid, zones.grid.to_lps(index))
    return tuple(point_mm.tolist())


def _run_perturbation(case: AnalyzedCase, perturbation: Perturbation) -> PerturbationResult:
    before, gland = case.analysis, case.analysis.segmentation.gland
    original = before.quality.correct_intensities(before.case)
    planted = perturbation.rasterize_lesion(original, gland)
    # A lesion is planted at the same anatomical position in every image, so after registration.
    perturbed = perturbation.apply(before.aligned_case if planted else original, gland)
    # A planted lesion leaves the gland's boundary as it was. A visitor's outline is kept too.
    is_outline_kept = perturbation.kind not in T2_ARTIFACTS or before.is_edited
    titles = {role: f"After: {ROLE_NAMES[role]}" for role in perturbed.images}
    try:
        # Segmenting here skips the search for a flipped T2, which this scan has already passed.
        with limit_blas_threads():
            segmentation = (
                before.segmentation
                if is_outline_kept
                else case.models.segmenter.segment(perturbed.t2)
            )
        after = case.models.analyze(perturbed, segmentation=segmentation)
    except CaseError as error:
        panes = {
            role: Pane(titles[role], case.layers.pack_image(role, image), synthetic=True)
            for role, image in perturbed.images.items()
        }
        return PerturbationResult(panes, refusal=str(error))
    layers, outlines = Layers(after), build_reference_outlines(case, ["lesions"])
    if planted:
        outlines.append(Outline(layers.pack_outline(planted), "Simulated lesion", PINK))
    images = {"t2": case.layers.images["t2"]} if perturbed.t2 is original.t2 else {}
    panes = {
        role: build_model_pane(
            layers, title, images.get(role) or layers.pack_aligned_image(role), outlines
        )
        for role, title in titles.items()
    }
    verdict = compare_analyses(before, after, _list_targets(case, planted), planted)
    return PerturbationResult(panes, verdict)


def _list_targets(case: AnalyzedCase, planted: LabelMap | None) -> dict[str, Floats]:
    """Return the cancers by name. Without reference labels, the original markers replace them."""
    if case.cancers is None:
        targets = {
            f"Marker {lesion.rank}": np.array([lesion.point_lps])
            for lesion in case.analysis.reported_lesions
        }
    elif len(case.cancers) == 1:
        targets = {"The cancer": case.cancers[0]}
    else:
        targets = {f"Cancer {index + 1}": points for index, points in enumerate(case.cancers)}
    if planted and planted.data.any():
        return {"The planted lesion": planted.grid.to_lps(np.argwhere(planted.data))} | targets
    return targets
