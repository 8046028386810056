"""Training, validation and cross-validation splits, by patient."""

import zlib
from collections.abc import Sequence

from prostate_demo.datasets.layouts import LabeledCase
from prostate_demo.errors import DataError

FOLD_COUNT = 5


def get_fold(case: LabeledCase) -> int:
    """Return the `fold` column of the case's cases.csv, or else a hash of its patient's ID.

    Raises:
        DataError: If the column holds anything but a whole number below `FOLD_COUNT`.
    """
    text = case.metadata.get("fold", "")
    if not text:
        return zlib.crc32(min(case.patient_ids).encode()) % FOLD_COUNT
    for fold in range(FOLD_COUNT):
        if text in {f"{fold}", f"{fold}.0", f"{fold},0"}:  # a column with gaps is saved as floats
            return fold
    raise DataError(
        f'cases.csv gives {case.name} the fold "{text}": write 0 to {FOLD_COUNT - 1}, or nothing.'
    )


def select_training_cases(cases: Sequence[LabeledCase], fold: int | None) -> list[LabeledCase]:
    """Drop every study of each patient who has a study in the validation split or in `fold`."""
    held_out = [case for case in cases if case.held_out or get_fold(case) == fold]
    patient_ids = {name for case in held_out for name in case.patient_ids}
    return [case for case in cases if not case.patient_ids & patient_ids]
