import numpy as np
import pytest

from prostate_demo.errors import CaseError
from prostate_demo.ui.viewer.outline_editor import apply_edits
from prostate_demo.ui.viewer.state import SliceEdit


def test_apply_edits_replaces_a_slice_with_its_latest_edit(analyzed_case):
    original, region = analyzed_case.analysis.gland.mask, analyzed_case.layers.region
    _, height, width = original[region].shape
    edits = [
        SliceEdit(index=8, runs=(0, height * width)),
        SliceEdit(index=8, runs=(width + 2, 3, (height - 1) * width - 5)),
    ]
    expected = original.copy()
    expected[region][8] = False
    expected[region][8, 1, 2:5] = True
    assert np.array_equal(apply_edits(analyzed_case, edits).mask, expected)
    assert np.array_equal(analyzed_case.analysis.gland.mask, original)


def test_apply_edits_refuses_a_wrong_size(analyzed_case):
    with pytest.raises(CaseError, match="An edit of 5 pixels"):
        apply_edits(analyzed_case, [SliceEdit(index=0, runs=(2, 3))])
