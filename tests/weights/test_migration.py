"""Weights of format version 1 are read from commit b707b1b, whose results are the expected ones."""

import io
import subprocess
import tarfile

import pytest

from prostate_demo import analyze
from prostate_demo.evaluation.experiments.detector_tables import DetectorTables
from prostate_demo.evaluation.experiments.segmenter_tables import SegmenterTables
from prostate_demo.evaluation.model_card.detector import format_detector_tables
from prostate_demo.evaluation.model_card.segmenter import format_segmenter_tables
from prostate_demo.paths import APP_ROOT
from prostate_demo.pipeline import load_models
from prostate_demo.weights.manifest import DETECTOR_TABLES, SEGMENTER_TABLES, Weights


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    command = ["git", "-C", APP_ROOT, "archive", "b707b1b", "weights"]
    archive = subprocess.run(command, capture_output=True, check=False)
    if archive.returncode:
        pytest.skip("this checkout's history does not include commit b707b1b")
    root = tmp_path_factory.mktemp("version1")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as file:
        file.extractall(root)
    return root / "weights"


@pytest.mark.slow
def test_version_1_weights_keep_their_results(directory, phantom):
    result = analyze(phantom[0], weights=directory)
    assert result.gland_volume_ml == pytest.approx(44.454, abs=0.01)
    assert result.segmentation.predicted_dice == pytest.approx(0.916, abs=1e-3)
    assert [lesion.score for lesion in result.lesions[:2]] == pytest.approx(
        [0.7893, 0.3563], abs=1e-3
    )
    assert (result.thresholds.score, result.diffusion_shift_mm) == (0.67, (0, 0, 0))
    assert (result.cancer_probability, result.gland_volume_range_ml) == (None, None)
    models = load_models(directory)
    assert len(models.detector_names) == 7
    assert all(models.run_detector(name, result).lesions for name in models.detector_names)


def test_version_1_tables_open(directory):
    weights = Weights.open(directory).verify_checksums()
    segmenter = SegmenterTables.model_validate(weights.read_json(SEGMENTER_TABLES))
    assert "| variable-input | 0.901 (0.884 to 0.917) |" in format_segmenter_tables(segmenter)
    detector = DetectorTables.model_validate(weights.read_json(DETECTOR_TABLES))
    assert "9 real patients with 6 cancers" in format_detector_tables(detector)
