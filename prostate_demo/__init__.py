"""See an AI read a prostate MRI, and learn when not to trust it. Never for diagnosis."""

# Importing the package, as the command line does for --help, then loads no numerical library.
__lazy_modules__ = [
    "prostate_demo.analysis",
    "prostate_demo.detection.lesions",
    "prostate_demo.export.result_directory",
    "prostate_demo.imaging.case",
    "prostate_demo.io.loading",
    "prostate_demo.pipeline",
]

from prostate_demo.analysis import Analysis
from prostate_demo.detection.lesions import Lesion
from prostate_demo.errors import CaseError, WeightsError
from prostate_demo.export.result_directory import write_result
from prostate_demo.imaging.case import Case
from prostate_demo.io.loading import list_series, load_case
from prostate_demo.pipeline import analyze

__all__ = [
    "Analysis",
    "Case",
    "CaseError",
    "Lesion",
    "WeightsError",
    "analyze",
    "list_series",
    "load_case",
    "write_result",
]
