from dataclasses import replace

import numpy as np
import pytest

from prostate_demo.imaging.volume import Image
from prostate_demo.quality.assessment import QualityFlag, ScanQuality
from prostate_demo.ui.verdict import compare_analyses

TARGETS = {"A": np.array([[0.0, 0, 0]]), "B": np.array([[20.0, 0, 0]])}


@pytest.fixture
def create_analysis(analysis):
    """Return a factory for analyses with given markers and a constant uncertainty."""

    def create(positions_mm, uncertainty=0.2, codes=(), disagreement=0.1):
        detection = analysis.detection
        lesions = tuple(
            replace(detection.lesions[0], point_lps=(x_mm, 0, 0), reported=True, score=0.8)
            for x_mm in positions_mm
        )
        maps = {
            name: Image(np.full(detection.searched.shape, value), detection.score.grid)
            for name, value in {"uncertainty": uncertainty, "disagreement": disagreement}.items()
        }
        return replace(
            analysis,
            detection=replace(detection, lesions=lesions, **maps),
            quality=ScanQuality(tuple(QualityFlag(code, "") for code in codes)),
        )

    return create


def test_compare_analyses_follows_each_cancer(create_analysis):
    verdict = compare_analyses(create_analysis([3]), create_analysis([9, 21]), TARGETS)
    assert [target.describe() for target in verdict.targets] == [
        "A is **lost**: it was marked with score 0.80.",
        "B is **now marked** (score 0.80).",
    ]
    assert (verdict.other_marker_counts, verdict.is_silent_loss) == ((0, 1), True)


@pytest.mark.parametrize(
    ("uncertainty", "codes", "expected"),
    [(0.24, ["motion"], True), (0.26, ["motion"], False), (0.2, ["motion", "t2_noise"], False)],
)
def test_loss_is_silent_without_increase_or_new_flag(create_analysis, uncertainty, codes, expected):
    before, after = create_analysis([0], 0.2, ["motion"]), create_analysis([], uncertainty, codes)
    assert compare_analyses(before, after, TARGETS).is_silent_loss is expected


def test_disagreement_alone_notices_loss(create_analysis):
    verdict = compare_analyses(create_analysis([0]), create_analysis([], disagreement=0.2), TARGETS)
    assert verdict.disagreement.describe() == "**noticed** (0.100 → 0.200)"
    assert (verdict.evidence.has_increased, verdict.is_silent_loss) == (False, False)
