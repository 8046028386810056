import json
import shutil

import numpy as np
import pytest

from prostate_demo.errors import DataError
from prostate_demo.export.stored_result import StoredResult
from prostate_demo.export.summary import list_results


def test_round_trip(analysis, result_directory):
    result = StoredResult.open(result_directory)
    assert result.is_result_of(analysis.case)
    np.testing.assert_array_equal(result.read_labels("zones").data, analysis.zones.data)
    score = result.read_map("lesion_score").crop(analysis.segmentation.region)
    np.testing.assert_array_equal(score.data, analysis.detection.score.data)
    for actual, expected in zip(result.read_lesions(), analysis.lesions, strict=True):
        assert (actual.reported, actual.zone) == (expected.reported, expected.zone)
        for field in ("point_lps", "score", "probability", "disagreement"):
            assert getattr(actual, field) == pytest.approx(getattr(expected, field), abs=1e-4)


def test_version_1_result_opens_and_is_listed(version_1_batch):
    result = StoredResult.open(version_1_batch / "synthetic")
    assert result.read_labels("gland").volume_ml == pytest.approx(45.15, abs=0.01)
    assert len(result.map_names) == 6
    assert all(result.read_map(name).data.any() for name in result.map_names)
    lesion = result.read_lesions()[0]
    assert (lesion.reported, lesion.side, lesion.probability) == (True, "left", None)

    finished, refused = list_results(version_1_batch)
    assert (finished.case, finished.predicted_dice, finished.reported_lesions) == (
        "synthetic",
        0.889,
        1,
    )
    assert "no quality flags" in finished.message
    assert (refused.case, refused.status) == ("empty", "refused")


def test_newer_format_version_is_refused(result_directory, tmp_path):
    path = shutil.copytree(result_directory, tmp_path / "future") / "report.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 99}))
    with pytest.raises(DataError, match=r"format_version.*upgrade"):
        StoredResult.open(path.parent)
