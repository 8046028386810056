from dataclasses import replace

import numpy as np
import pytest

from prostate_demo import CaseError, analyze
from prostate_demo.imaging.geometry import Grid
from prostate_demo.imaging.orientation import FileLayout
from prostate_demo.quality import anatomy
from prostate_demo.quality.orientation import check_anatomy
from prostate_demo.simulation.artifacts import transform_images
from prostate_demo.simulation.input_errors import flip_t2, substitute_t2
from prostate_demo.training.anatomy_classifier import CLASSES, fit_coefficients


@pytest.mark.parametrize(
    ("corrupt", "fault"),
    [
        (lambda case: flip_t2(case, 1), "front_back"),
        (lambda case: flip_t2(case, 0), "head_foot"),
        (lambda case: flip_t2(flip_t2(case, 0), 1), "front_back_head_foot"),
        (lambda case: transform_images(case, lambda t2: t2.data.mT, ["t2"]), "transposed"),
        (lambda case: substitute_t2(case, "adc"), "adc"),
        (lambda case: substitute_t2(case, "hbv"), "hbv"),
    ],
)
def test_check_anatomy_names_fault(clean, phantom, corrupt, fault):
    """The phantom's gland is at the image's center, so it stays there after a flip."""
    with pytest.raises(CaseError) as raised:
        check_anatomy(corrupt(clean), phantom[1].gland, None, is_outline_trusted=True)
    assert f"{anatomy.FAULTS[fault]} (log odds" in str(raised.value)


def test_check_anatomy_accepts_mirrored_patient(clean, phantom):
    assert check_anatomy(flip_t2(clean, 2), phantom[1].gland, None, is_outline_trusted=True) == []


@pytest.mark.slow
@pytest.mark.parametrize(("axis", "cause"), [(0, "reverse order"), (1, "front to back")])
def test_analyze_refuses_flipped_t2_wherever_segmenter_looks(clean, axis, cause):
    with pytest.raises(CaseError, match=cause):
        analyze(flip_t2(clean, axis))


@pytest.mark.parametrize(
    ("spacing_mm", "plane"), [((0.6, 3, 0.6), "coronal"), ((0.6, 0.6, 3), "sagittal")]
)
def test_analyze_refuses_other_planes(clean, spacing_mm, plane):
    grid = Grid.create_axial(clean.t2.grid.shape, spacing_mm)
    case = replace(clean, t2=replace(clean.t2, grid=grid), layout=FileLayout.from_grid(grid))
    with pytest.raises(CaseError, match=plane):
        analyze(case)


def test_fit_coefficients_recovers_class_frequencies():
    """With only a constant feature, the log odds are those of the class counts."""
    counts = 10_000 * np.arange(1, len(CLASSES) + 1)
    labels = np.repeat(np.arange(len(CLASSES)), counts)
    coefficients = fit_coefficients(np.ones((len(labels), 1), np.float32), labels)
    np.testing.assert_allclose(coefficients[:, 0], np.log(counts[1:] / counts[0]), atol=0.05)
