"""The pages that show stored tables, with made-up tables and with none."""

import numpy as np
import pytest
from streamlit.testing.v1 import AppTest

from prostate_demo.evaluation.experiments.confidence_tables import (
    CLEAN,
    SignalReading,
    compute_confidence_tables,
)
from prostate_demo.evaluation.metrics.froc import Reading
from prostate_demo.paths import APP_ROOT
from prostate_demo.ui.state import cohorts, expiry, stored_tables

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def _no_expiry_timer(monkeypatch):
    """The timer needs a running server, which `AppTest` does not have."""
    monkeypatch.setattr(expiry, "watch_session", lambda: None)


def create_signal_readings(is_disagreement_informative):
    random = np.random.default_rng(0)
    for index in range(60):
        has_cancer = index % 2
        hits = [(0,) * has_cancer, ()]
        marks = [(random.uniform(0.2, 0.9) + 0.1 * len(hit), 0.3, hit) for hit in hits]
        signals = np.zeros((2, 3))
        signals[1:, 1] = is_disagreement_informative
        signals[0, 1] = is_disagreement_informative and not has_cancer
        reading = Reading(
            patient=str(index), lesions=has_cancer, marks=marks, has_high_b=index % 3 > 0
        )
        yield SignalReading(reading, signals)


def run_page(name, **query):
    app = AppTest.from_file(APP_ROOT / "app.py", default_timeout=120)
    app.switch_page(f"pages/{name}.py").query_params.update(query)
    app.run()
    assert not app.exception
    assert not app.error
    return app


def join_text(app):
    return "\n".join(element.value for element in (*app.markdown, *app.caption, *app.info))


def test_weights_without_tables_get_a_sentence(monkeypatch):
    for name in ("detector", "segmenter", "confidence"):
        monkeypatch.setattr(stored_tables, f"load_{name}_tables", lambda: None)
    for page, query in (
        ("thresholds", {}),
        ("calibration", {"view": "Uncertainty"}),
        ("calibration", {"view": "Probabilities"}),
        ("calibration", {"view": "Added value"}),
        ("how_it_works", {"topic": "Results"}),
    ):
        assert "These weights store no" in join_text(run_page(page, **query))


@pytest.mark.parametrize(
    ("is_informative", "expected"),
    [(True, "disagreement on clean scans"), (False, "None of the three")],
)
def test_calibration_states_the_stored_result(monkeypatch, is_informative, expected):
    items = list(create_signal_readings(is_informative))
    readings = [item.reading for item in items]
    tables = compute_confidence_tables(readings, [(None, {CLEAN: item}) for item in items])
    monkeypatch.setattr(stored_tables, "load_confidence_tables", lambda: tables)
    assert expected in join_text(run_page("calibration", view="Added value"))
    largest_group = max(item.observed.n for item in tables.reliability["all"].patients.bins)
    assert f"| {largest_group} |" in join_text(run_page("calibration", view="Probabilities"))


def test_host_cohort_is_offered_and_never_pooled(monkeypatch):
    readings = [item.reading for item in create_signal_readings(False)]
    changes = {"readings": {"detector": readings}, "patients": 60, "cases": 60, "lesions": 30}
    host_cohort = stored_tables.load_detector_tables().cohort.model_copy(update=changes)
    monkeypatch.setattr(cohorts, "get_host_cohort", lambda: host_cohort)
    expected = "60 men among this server's cases, of whom 30 (50%)"
    assert expected in join_text(run_page("thresholds", cohort=stored_tables.HOST))
    app = run_page("calibration", cohort=stored_tables.HOST, view="Probabilities")
    assert expected in join_text(app)
    assert expected not in join_text(run_page("thresholds"))
