from pathlib import Path

import pytest

from prostate_demo.datasets.layouts import LabeledCase
from prostate_demo.evaluation.experiments.quality_control import (
    CaseResult,
    QualityControlTables,
    Trial,
    format_quality_control_tables,
    summarize_results,
)
from prostate_demo.evaluation.experiments.runner import Refusal


def test_summarize_results_counts_only_harmed_valid_scans():
    trials = (
        Trial("seen", "noise", True, ("t2_noise",)),
        Trial("seen", "motion", True, None, is_cancer_lost=True),
        Trial("seen", "gas", False, ("signal_void",)),
        Trial("held out", "spikes", True, (), is_cancer_lost=True),
        Trial("invalid", "flipped", True, None),
    )
    results = [CaseResult((), trials), CaseResult(("motion",), ()), Refusal("no gland")]
    cases = [LabeledCase(name, "set", Path(name)) for name in "abc"]
    tables = summarize_results(list(zip(cases, results, strict=True)))

    pooled = {name: estimate.value for name, estimate in tables.pooled.items()}
    assert pooled == pytest.approx(
        {"all": 2 / 3, "seen": 1, "held out": 0, "only those that lose a cancer": 0.5}
    )
    clean = tables.clean["all"]
    assert (clean.refused_count, clean.flagged.value, clean.flagged.n) == (1, 1 / 3, 3)
    assert tables.corruptions["gas"].noticed is None
    assert QualityControlTables.model_validate_json(tables.model_dump_json()) == tables
    assert "| spikes | held out | 1 | 1 | 0 | 0.00 (" in format_quality_control_tables(tables)
