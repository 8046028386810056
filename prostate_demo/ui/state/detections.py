"""The other bundled detectors' results on a case, computed once per case."""

from functools import partial

from prostate_demo.detection.result import Detection
from prostate_demo.ui.state.catalog import AnalyzedCase


def get_detection(case: AnalyzedCase, name: str) -> Detection:
    """Return the result of detector `name`, one of `case.models.detector_names`.

    `case` must have a diffusion image.
    """
    if name == "detector" and case.analysis.detection:
        return case.analysis.detection
    job = partial(case.models.run_detector, name, case.analysis)
    return case.extras.get(("detection", name), job)
