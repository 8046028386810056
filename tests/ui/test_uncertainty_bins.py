import pytest

from prostate_demo.evaluation.metrics import calibration
from prostate_demo.imaging.case import Reference
from prostate_demo.ui.state.catalog import AnalyzedCase, CatalogEntry
from prostate_demo.ui.uncertainty_bins import highlight_bin

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("whole_volume", [False, True])
def test_highlight_bin_counts_the_same_voxels_as_the_chart(analysis, whole_volume):
    case = AnalyzedCase(CatalogEntry("phantom", "phantom", None), analysis, Reference())
    detection = analysis.detection
    histogram = calibration.compute_histogram(detection, detection.score.data > 1)
    if whole_volume:
        histogram = calibration.add_unsearched_voxels(histogram, analysis.case.t2.data.size, 0)
    expected = histogram[0].reshape(calibration.BINS, -1).sum(axis=1)
    counts = [
        highlight_bin(case, detection, index, whole_volume=whole_volume).voxel_count
        for index in range(calibration.BINS)
    ]
    assert counts == pytest.approx(expected, abs=2)  # float32 rounding at a bin's edge
