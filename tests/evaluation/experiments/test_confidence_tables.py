import pytest

from prostate_demo.datasets.layouts import find_cases
from prostate_demo.evaluation.experiments.confidence_tables import (
    CLEAN,
    CORRUPTED,
    OTHER_HOSPITAL,
    SIGNALS,
    measure_signals,
)
from prostate_demo.pipeline import load_models
from tests.support.writers import write_case


@pytest.mark.slow
def test_each_candidate_has_three_uncertainties_in_each_condition(phantom, tmp_path):
    write_case(phantom[0], tmp_path / "case", reference=phantom[1])
    (tmp_path / "cases.csv").write_text("case,center\ncase,elsewhere\n")
    readings = measure_signals(load_models(), *find_cases(tmp_path))
    assert set(readings) == {CLEAN, CORRUPTED, OTHER_HOSPITAL}
    assert readings[CLEAN].member_reading.lesions == 1
    for item in readings.values():
        assert item.signals.shape == (len(item.reading.marks), len(SIGNALS))
        assert ((item.signals > 0) & (item.signals <= 1)).all()
