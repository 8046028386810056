import numpy as np

from prostate_demo.detection.candidates import Thresholds
from prostate_demo.detection.result import ScoreMaps, build_detection
from prostate_demo.imaging.case import Case
from prostate_demo.imaging.orientation import FileLayout
from prostate_demo.imaging.volume import LabelMap


def create_detection(score, uncertainty, zones=None, adc=None):
    """Return the candidates of a score map, searching all of it."""
    grid = score.grid
    case = Case("maps", score, adc, None, FileLayout.from_grid(grid))
    zones = zones or LabelMap.from_array(np.ones(grid.shape), grid)
    searched = np.ones(grid.shape, bool)
    return build_detection(
        case, zones, ScoreMaps(score, uncertainty), Thresholds(score=0.5), searched
    )
