"""Finds another model's prediction files, and tells gland masks from lesion maps."""

import filecmp
import logging
import statistics
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from prostate_demo.errors import CaseError, DataError
from prostate_demo.io import names
from prostate_demo.io.image_files import is_image_file, read_header

logger = logging.getLogger(__name__)

type PredictionKind = Literal["gland", "lesions"]

KIND_NAMES: dict[PredictionKind, str] = {"gland": "gland mask", "lesions": "lesion map"}
ARRAY_SUFFIXES = (".npz", ".npy")
PREDICTION_SUFFIXES = (*names.IMAGE_SUFFIXES, *ARRAY_SUFFIXES)
MIN_GLAND_ML = 10.0
_CERTAIN_VALUE = 0.95  # a gland's interior exceeds it, also in a probability map
_SAMPLE_COUNT = 9

_KIND_WORDS: dict[PredictionKind, frozenset[str]] = {
    "lesions": frozenset("detection lesion lesions cspca cancer tumor tumour".split()),
    "gland": frozenset("gland glands wg zones zonal anatomy".split()),
}
_PREFERRED_WORDS = frozenset({"detection", "gland"})
_NEUTRAL_WORDS = frozenset(
    "map mask seg segmentation pred prediction score softmax probability probabilities whole "
    "prostate".split()
)
# Scans, reference labels and our other maps, which often lie beside predictions.
_IGNORED_WORDS = frozenset("t2 t2w adc hbv label uncertainty disagreement assessed".split())
_KNOWN_WORDS = _NEUTRAL_WORDS.union(_IGNORED_WORDS, *_KIND_WORDS.values())


@dataclass(frozen=True, slots=True)
class PredictionFile:
    """A file and what it holds."""

    path: Path
    kind: PredictionKind


@dataclass(frozen=True, slots=True)
class PredictionIndex:
    """The prediction files under a directory, by case."""

    files_by_case: Mapping[str, Sequence[PredictionFile]]
    unmatched: Sequence[Path]  # files whose names match no case

    @property
    def kinds(self) -> set[PredictionKind]:
        """What the model predicts, for at least one case."""
        return {file.kind for files in self.files_by_case.values() for file in files}

    def get_paths(self, case_name: str) -> list[Path]:
        """Return a case's files. The list is empty if it has none."""
        return [file.path for file in self.files_by_case.get(case_name, ())]


def index_predictions(directory: Path, case_names: Iterable[str]) -> PredictionIndex:
    """Match the files under `directory` to cases.

    A file belongs to a case if it is `<case>.ext` (nnU-Net), `<case>_detection_map.ext` (PI-CAI)
    or has another such suffix, or if it lies in a directory `<case>`.

    Raises:
        DataError: `directory` does not exist.
    """
    if not directory.is_dir():
        raise DataError(f"There is no directory of predictions at {directory}: check the path.")
    cases = {tuple(names.split_words(name)): name for name in case_names}
    matches: dict[Path, tuple[str, list[str]]] = {}
    unmatched = []
    tree = directory.walk(follow_symlinks=True)
    for path in sorted(parent / name for parent, _, filenames in tree for name in filenames):
        parts = path.relative_to(directory).parts
        if not path.name.lower().endswith(PREDICTION_SUFFIXES) or any(
            part.startswith(".") for part in parts
        ):
            continue
        if match := _match_case(path, parts[:-1], cases):
            if _IGNORED_WORDS.isdisjoint(match[1]):
                matches[path] = match
        elif _IGNORED_WORDS.isdisjoint(_split_stem(path)):
            unmatched.append(path)

    name_parts = {
        path: [
            words,
            *map(names.split_words, reversed(path.relative_to(directory).parts[:-1])),
            names.split_words(directory.resolve().name),
        ]
        for path, (_, words) in matches.items()
    }
    files_by_case = defaultdict(list)
    for file in _classify(name_parts):
        files_by_case[matches[file.path][0]].append(file)
    return PredictionIndex(dict(files_by_case), unmatched)


def classify_files(paths: Iterable[Path]) -> list[PredictionFile]:
    """Tell what each of one case's files holds: by its name, or else by its content."""
    return _classify(
        {
            path: [words, names.split_words(path.parent.name)]
            for path in paths
            if _IGNORED_WORDS.isdisjoint(words := _split_stem(path))
        }
    )


def select_file(files: Iterable[PredictionFile], kind: PredictionKind) -> Path | None:
    """Return the one file of `kind` to use among a case's files, or None if there is none.

    A detection map is preferred to a score map, a gland to zones, and nnU-Net's probabilities
    (.npz) to its binary lesion mask.

    Raises:
        CaseError: Two different files are equally suitable.
    """

    def compute_priority(path: Path) -> tuple[bool, bool]:
        is_preferred = not _PREFERRED_WORDS.isdisjoint(_split_stem(path))
        prefers_array = kind == "lesions" and not is_preferred
        return is_preferred, is_image_file(path) != prefers_array

    paths = [file.path for file in files if file.kind == kind]
    if not paths:
        return None
    best = max(paths, key=compute_priority)
    for path in paths:
        if compute_priority(path) == compute_priority(best) and not filecmp.cmp(path, best, False):
            raise CaseError(f"{best} and {path} are both its {KIND_NAMES[kind]}: keep only one.")
    return best


def _split_stem(path: Path) -> list[str]:
    return names.split_words(names.get_stem(path) if is_image_file(path) else path.stem)


def _match_case(
    path: Path, directory_names: Sequence[str], cases: Mapping[tuple[str, ...], str]
) -> tuple[str, list[str]] | None:
    """Return the file's case, and the words of its name that are not the case's."""
    words = _split_stem(path)
    for length in range(len(words), 0, -1):
        if case := cases.get(tuple(words[:length])):
            return case, words[length:]
        if words[length - 1] not in _KNOWN_WORDS:
            break
    for name in reversed(directory_names):
        if case := cases.get(tuple(names.split_words(name))):
            return case, words
    return None


def _classify(name_parts: Mapping[Path, Sequence[Sequence[str]]]) -> list[PredictionFile]:
    """`name_parts` has the words of each file's name, then those of its parents' names."""
    kinds = {
        path: next(
            (kind for words in parts for kind, own in _KIND_WORDS.items() if own & {*words}), None
        )
        for path, parts in name_parts.items()
    }
    # One model wrote a whole directory, so one large tumor or empty mask must not decide.
    unnamed: defaultdict[Path, list[Path]] = defaultdict(list)
    for path in (path for path, kind in kinds.items() if kind is None):
        unnamed[path.parent].append(path)
    inferred = {parent: _infer_kind(paths) for parent, paths in unnamed.items()}
    return [PredictionFile(path, kind or inferred[path.parent]) for path, kind in kinds.items()]


def _infer_kind(paths: Sequence[Path]) -> PredictionKind:
    volumes_ml = []
    for path in [*filter(is_image_file, paths)][:_SAMPLE_COUNT]:
        try:
            image = read_header(path).read_image()
        except CaseError as error:
            logger.debug("Reported when its case is scored: %s", error)
        else:
            volumes_ml.append(np.count_nonzero(image.data > _CERTAIN_VALUE) * image.grid.voxel_ml)
    return "gland" if volumes_ml and statistics.median(volumes_ml) >= MIN_GLAND_ML else "lesions"
