from dataclasses import replace

import numpy as np
import pytest

from prostate_demo.evaluation.experiments.detector_tables import DetectorTables
from prostate_demo.evaluation.experiments.segmenter_tables import SegmenterTables
from prostate_demo.imaging.volume import Image
from prostate_demo.paths import BUNDLED_WEIGHTS
from prostate_demo.weights.manifest import (
    DETECTOR_TABLES,
    QUALITY,
    SEGMENTER_TABLES,
    Weights,
    get_network_filename,
)
from tests.support.checks import run_cli
from tests.support.writers import write_case


@pytest.mark.slow
def test_tables_use_pipeline_and_count_refused_case(phantom, tmp_path):
    case, reference = phantom
    for name in "abc":
        write_case(case, tmp_path / "data" / name, reference=reference)
    noise = np.random.default_rng(0).uniform(1, 500, case.t2.grid.shape).astype(np.float32)
    refused = replace(case, t2=Image(noise, case.t2.grid))
    write_case(refused, tmp_path / "data" / "noise", reference=reference)
    bundled, directory = Weights.open(BUNDLED_WEIGHTS), tmp_path / "weights"
    members = [bundled.list_members(name)[0] for name in ("stage1", "stage2", "detector")]
    Weights.open_or_create(directory).write_files(
        {name: bundled.read(name) for name in map(get_network_filename, members)},
        {member: bundled.manifest.networks[member] for member in members},
    )
    for section in ("segmenter", "detector"):
        result = run_cli("tables", section, tmp_path / "data", "--weights", directory)
        assert result.returncode == 0, result.stderr
        assert result.stdout.strip() in (directory / "README.md").read_text("utf-8")
    weights = Weights.open(directory).verify_checksums()
    segmenter = SegmenterTables.model_validate(weights.read_json(SEGMENTER_TABLES))
    detector = DetectorTables.model_validate(weights.read_json(DETECTOR_TABLES))
    assert segmenter.refused == detector.refused == ("noise",)
    dice = segmenter.scores["variable-input"]["whole"]["dice"]
    assert (dice.n, dice.value) == (4, pytest.approx(0.75 * segmenter.dice_by_case["a"]))
    assert detector.cohort.scores["detector"].sensitivity[-1].value == 0.75
    assert weights.has(QUALITY)
