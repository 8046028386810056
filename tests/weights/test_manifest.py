"""The bundled weights, and the documents that quote their tables."""

import shutil
from types import SimpleNamespace

import pytest

from prostate_demo import WeightsError, analyze
from prostate_demo.datasets.layouts import find_cases
from prostate_demo.datasets.splits import FOLD_COUNT, get_fold
from prostate_demo.evaluation.experiments.confidence_tables import ConfidenceTables
from prostate_demo.evaluation.experiments.detector_tables import DetectorTables
from prostate_demo.evaluation.experiments.quality_control import (
    QualityControlTables,
    format_quality_control_tables,
)
from prostate_demo.evaluation.experiments.runner import select_unseen_cases
from prostate_demo.evaluation.experiments.segmenter_tables import SegmenterTables
from prostate_demo.evaluation.model_card.confidence import format_confidence_tables
from prostate_demo.evaluation.model_card.detector import format_detector_tables
from prostate_demo.evaluation.model_card.segmenter import format_segmenter_tables
from prostate_demo.paths import APP_ROOT, BUNDLED_WEIGHTS
from prostate_demo.pipeline import load_models
from prostate_demo.training.recipes import RECIPES, update_settings
from prostate_demo.weights.manifest import (
    CONFIDENCE_TABLES,
    DETECTOR_TABLES,
    QUALITY_CONTROL_TABLES,
    SEGMENTER_TABLES,
    STAGES,
    Weights,
    get_member_name,
)

WEIGHTS = Weights.open(BUNDLED_WEIGHTS)
DETECTOR_NAMES = [name for name in WEIGHTS.list_networks() if name not in STAGES]


def test_files_match_checksums_and_total_under_40_mb():
    assert sum(len(WEIGHTS.read(name)) for name in WEIGHTS.manifest.sha256) < 40e6


@pytest.mark.parametrize("name", WEIGHTS.list_networks())
def test_members_follow_cpu_recipe(name):
    recipe, members = RECIPES["cpu"].get_network_recipe(name), WEIGHTS.list_members(name)
    assert len(members) == (1 if name in STAGES else FOLD_COUNT)
    for entry in map(WEIGHTS.manifest.networks.get, members):
        fields = {key: entry.training.get(key) for key in type(recipe).model_fields}
        stored = recipe.model_validate(fields | {"network": entry.settings})
        if "continued_from" in entry.training:
            stored = update_settings(stored, {"schedule": {"steps": recipe.schedule.steps}})
        assert stored == recipe


@pytest.mark.parametrize(
    ("filename", "schema", "format_tables"),
    [
        (SEGMENTER_TABLES, SegmenterTables, format_segmenter_tables),
        (DETECTOR_TABLES, DetectorTables, format_detector_tables),
        (CONFIDENCE_TABLES, ConfidenceTables, format_confidence_tables),
        (QUALITY_CONTROL_TABLES, QualityControlTables, format_quality_control_tables),
    ],
)
def test_model_card_shows_stored_tables(filename, schema, format_tables):
    card = (BUNDLED_WEIGHTS / "README.md").read_text("utf-8")
    assert format_tables(schema.model_validate(WEIGHTS.read_json(filename))) in card


def test_readme_headline_figures_equal_stored_tables():
    readme = (APP_ROOT / "README.md").read_text("utf-8")
    segmenter = SegmenterTables.model_validate(WEIGHTS.read_json(SEGMENTER_TABLES))
    cohort = DetectorTables.model_validate(WEIGHTS.read_json(DETECTOR_TABLES)).cohort
    dice, scores = segmenter.scores["variable-input"]["whole"]["dice"], cohort.scores
    assert f"{dice.to_text()}, n = {dice.n}" in readme
    assert f"{cohort.lesions} cancers in {cohort.patients} patients" in readme
    for name in ("detector", "baseline"):
        assert scores[name].sensitivity[1].to_text(2) in readme
    assert f"{scores['detector'].auroc.to_text(2)}, n = {cohort.patients}" in readme


def test_damaged_weights_are_refused(clean, tmp_path):
    directory = shutil.copytree(BUNDLED_WEIGHTS, tmp_path / "weights")
    path = directory / "detector-fold0.safetensors"
    path.write_bytes(path.read_bytes()[:-1] + b"?")
    with pytest.raises(WeightsError, match="checksum"):
        analyze(clean, weights=directory)


def test_no_member_trained_on_its_fold_or_validation_case(shared_data):
    for case in find_cases(shared_data):
        if case.held_out:
            assert not case.patient_ids & WEIGHTS.get_training_patients()
        elif "lesions" in case.labels:
            for name in DETECTOR_NAMES:
                expected = [get_member_name(name, get_fold(case))]
                unseen = WEIGHTS.list_members(name, case.patient_ids)
                is_other_center = name.startswith("single-center") and len(unseen) == FOLD_COUNT
                assert unseen == expected or is_other_center


def test_patient_seen_by_segmenter_is_held_out_for_detector_only():
    """ProstateX-0001 is in the segmenter's manifest, and in four of the detector's members."""
    models = load_models()
    case = SimpleNamespace(patient_ids=frozenset({"ProstateX-0001"}))
    unseen = models.exclude_patients(case.patient_ids)
    assert not unseen.weights.has_unseen_members(STAGES, case.patient_ids)
    assert (len(unseen.detector.networks), unseen.segmenter.stage2) == (1, models.segmenter.stage2)
    assert select_unseen_cases([case], models) == []
    assert select_unseen_cases([case], models, detector_only=True) == [case]
