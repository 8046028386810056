"""Fits the classifier of `quality.anatomy`, and prints its cross-validation.

Usage: python -m prostate_demo.training.anatomy_classifier DATA_DIRECTORY
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, special

from prostate_demo.datasets.layouts import find_cases
from prostate_demo.imaging.case import Case
from prostate_demo.imaging.geometry import Floats
from prostate_demo.imaging.volume import LabelMap
from prostate_demo.quality import anatomy
from prostate_demo.simulation.acquisitions import crop_to_gland
from prostate_demo.simulation.artifacts import add_motion, add_noise, add_shading

CLASSES = ("upright", *anatomy.FAULTS)
FOLD_COUNT = 5
L2_PENALTY = 30.0
BOX_JITTER_MM = 3.0  # standard deviation of each face, for the errors of a predicted gland


def generate_examples(
    case: Case, gland: LabelMap, rng: np.random.Generator
) -> Iterator[tuple[Floats, str, bool]]:
    """Yield features, their class, and whether the image and the gland's box are unaugmented."""
    artifact = (add_motion, add_noise, add_shading)[rng.integers(3)]
    augmented_t2s = (case.t2, crop_to_gland(case, gland)[0], artifact(case, rng.random()).t2)
    for index, t2 in enumerate((case.t2, *augmented_t2s)):
        box = gland.box.expand(rng.normal(0, BOX_JITTER_MM if index else 0, (2, 3)))
        upright = anatomy.create_thumbnail(t2, gland.grid, box)
        thumbnails = {
            "upright": upright,
            "front_back": upright[:, ::-1],
            "head_foot": upright[::-1],
            "front_back_head_foot": upright[::-1, ::-1],
            "transposed": upright.swapaxes(1, 2),
        }
        for role, image in case.images.items():
            if role != "t2":
                thumbnails[role] = anatomy.create_thumbnail(image, gland.grid, box)
        for name, thumbnail in thumbnails.items():
            yield anatomy.extract_features(thumbnail), name, index == 0


def fit_coefficients(features: Floats, labels: NDArray[np.intp]) -> Floats:
    """Fit a multinomial logistic regression, and return each fault's row minus that of class 0."""
    targets = np.eye(len(CLASSES), dtype=np.float32)[labels]

    def compute_loss(flat: Floats) -> tuple[float, Floats]:
        logits = features @ flat.reshape(len(CLASSES), -1).astype(np.float32).T
        log_probabilities = special.log_softmax(logits, axis=1)
        gradient = (np.exp(log_probabilities) - targets).T @ features
        loss = L2_PENALTY / 2 * (flat @ flat) - (targets * log_probabilities).sum()
        return float(loss), gradient.ravel() + L2_PENALTY * flat

    initial = np.zeros(len(CLASSES) * features.shape[1])
    result = optimize.minimize(compute_loss, initial, jac=True, method="L-BFGS-B", tol=1e-5)
    coefficients = result.x.reshape(len(CLASSES), -1)
    return np.asarray(coefficients[1:] - coefficients[0])


def fit_classifier(data_directory: Path) -> str:
    """Write `anatomy.COEFFICIENTS_PATH` from every case that has a gland label.

    Returns:
        For each class, the outcomes in cross-validation by patient, with the reference gland.
    """
    rng = np.random.default_rng(0)
    examples = []
    patient_folds: dict[str, int] = {}
    for labeled_case in find_cases(data_directory):
        case, reference = labeled_case.load()
        patient_id = min(labeled_case.patient_ids)
        fold = patient_folds.setdefault(patient_id, len(patient_folds) % FOLD_COUNT)
        if reference.gland:
            examples += [(*row, fold) for row in generate_examples(case, reference.gland, rng)]
    features, names, is_unaugmented, folds = map(np.array, zip(*examples, strict=True))
    labels = np.array([CLASSES.index(name) for name in names])
    log_odds = np.empty(len(labels))
    for fold in range(FOLD_COUNT):
        coefficients = fit_coefficients(features[folds != fold], labels[folds != fold])
        log_odds[folds == fold] = (features[folds == fold] @ coefficients.T).max(axis=1)
    coefficients = fit_coefficients(features, labels).astype(np.float16)
    np.savez_compressed(anatomy.COEFFICIENTS_PATH, coefficients=coefficients)
    return "\n".join(
        f"{name}: n = {len(values)}, refused {(values > anatomy.MIN_REFUSAL_LOG_ODDS).sum()}, "
        f"refused or flagged {(values > anatomy.MIN_FLAG_LOG_ODDS).sum()}, "
        f"log odds {values.min():.1f} to {values.max():.1f}"
        for name in CLASSES
        if len(values := log_odds[(names == name) & is_unaugmented])
    )


if __name__ == "__main__":
    print(fit_classifier(Path(sys.argv[1])))
