import dataclasses
from types import SimpleNamespace

import pytest

from prostate_demo import write_result
from prostate_demo.errors import CaseError, DataError
from prostate_demo.export.summary import SummaryRow
from prostate_demo.ui.cohort_table import build_table
from prostate_demo.ui.state import cohorts, triage
from prostate_demo.ui.state.triage import TriageRow


def create_row(name, dice=None, has_cancer=None, trained_on=False, model_labelled=False, **fields):
    summary = SummaryRow(**{"case": name, "status": "done"} | fields)
    return TriageRow(name, summary, name, dice, has_cancer, model_labelled, trained_on)


def test_outline_curve_refers_refusals_first_and_uses_only_unseen_expert_labels():
    rows = [create_row(f"good{index}", 0.9, predicted_dice=0.9) for index in range(8)]
    rows += [create_row("poor", 0.5, predicted_dice=0.6), create_row("x", 0.0, status="refused")]
    rows += [
        create_row("trained", 1.0, trained_on=True, predicted_dice=0.1),
        create_row("model", 1.0, model_labelled=True, predicted_dice=0.1),
        create_row("unlabelled", predicted_dice=0.1),
    ]
    referral = triage.compute_outline_referral(rows)
    (curve,) = referral.curves.values()
    assert referral.case_count == 10
    assert [point.value for point in curve[:3]] == pytest.approx([2.3 / 10, 1.3 / 9, 0.8 / 8])


def test_cancer_curve_refers_the_call_that_its_probability_supports_least():
    clear = {"has_cancer": False, "reported_lesions": 0, "cancer_probability": 0.1}
    rows = [create_row(f"clear{index}", **clear) for index in range(8)]
    rows += [
        create_row("hit", has_cancer=True, reported_lesions=1, cancer_probability=0.95),
        create_row("false alarm", has_cancer=False, reported_lesions=1, cancer_probability=0.3),
        create_row("t2 alone", has_cancer=True),
    ]
    curves = triage.compute_cancer_referral(rows).curves
    assert list(curves) == ["Likeliest error first"]
    assert [point.value for point in curves["Likeliest error first"][:2]] == pytest.approx([0.1, 0])
    assert triage.compute_cancer_referral(rows[:4]) is None


def test_refused_case_counts_its_cancer_as_missed(phantom):
    def refuse(_case):
        raise CaseError("No prostate found.")

    entry = SimpleNamespace(
        **dict.fromkeys(
            (
                "gland_is_model_labelled",
                "trained_on",
                "segmenter_trained_on",
                "is_out_of_fold",
                "public",
            ),
            False,
        ),
        id="a",
        patient_ids={"a"},
        load=lambda: phantom,
        models=SimpleNamespace(analyze=refuse),
    )
    (run := triage.Triage([entry])).run()
    assert (run.rows[0].summary.message, run.rows[0].dice) == ("No prostate found.", 0)
    (reading,) = run.scores.cohort.readings["detector"]
    assert (reading.lesions, reading.marks) == (1, ())


def test_table_lists_the_least_trusted_first_and_omits_empty_columns():
    table = build_table(
        [
            TriageRow("pending"),
            create_row("good", predicted_dice=0.9),
            create_row("poor", predicted_dice=0.7),
            create_row("flagged", predicted_dice=0.95, quality_flags=("noise",)),
            create_row("refused", status="refused"),
        ]
    )
    assert table["Case"] == ["refused", "flagged", "poor", "good", "pending"]
    assert list(table) == ["Case", "Predicted Dice", "Quality flags", "Notes"]


def test_only_a_listed_result_directory_can_be_opened(analysis, tmp_path, monkeypatch):
    monkeypatch.setattr(cohorts, "_results_directory", None)
    with pytest.raises(DataError, match="holds no result"):
        cohorts.set_results_directory(tmp_path)
    directory = write_result(analysis, tmp_path / "results")
    outside = dataclasses.replace(analysis, case=dataclasses.replace(analysis.case, name="outside"))
    outside_directory = write_result(outside, tmp_path)
    cohorts.set_results_directory(directory.parent)
    assert cohorts.find_result_directory("clean") == directory
    for row_id in ("../outside", str(outside_directory), "..", ""):
        assert cohorts.find_result_directory(row_id) is None
