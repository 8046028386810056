from dataclasses import replace

import numpy as np
import pytest
import streamlit as st

from prostate_demo.imaging.case import Reference
from prostate_demo.imaging.volume import Image, LabelMap
from prostate_demo.ui.state import session
from prostate_demo.ui.state.catalog import AnalyzedCase, CatalogEntry


def create_upload(analysis, **changes):
    case = replace(analysis.case, **changes)
    entry = CatalogEntry(session.UPLOAD, "Your scan", lambda: (case, Reference()))
    return AnalyzedCase(entry, replace(analysis, case=case), Reference())


@pytest.mark.slow
def test_correction_survives_added_diffusion_but_not_another_t2(analysis, monkeypatch):
    monkeypatch.setattr(st, "session_state", {})
    outline = analysis.gland.data.copy()
    outline[outline.shape[0] // 2] = 0
    segmentation = analysis.segmentation.with_gland(LabelMap(outline, analysis.gland.grid))
    t2_alone = create_upload(analysis, adc=None, hbv=None)
    edited = replace(t2_alone.analysis, segmentation=segmentation, detection=None)
    session.store_correction(t2_alone, edited)

    corrected = session.apply_correction(create_upload(analysis))
    assert corrected.analysis.detection is not None
    np.testing.assert_array_equal(corrected.analysis.gland.data, edited.gland.data)

    other = create_upload(analysis, t2=Image(analysis.case.t2.data + 1, analysis.case.t2.grid))
    assert session.apply_correction(other) is other
    assert st.session_state["corrections"] == {}
