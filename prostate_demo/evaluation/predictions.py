"""Reads another model's gland mask and lesion map for one case, onto that case's grid."""

import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import ndimage

from prostate_demo.analysis import Analysis
from prostate_demo.detection.candidates import Thresholds
from prostate_demo.detection.result import Detection, ScoreMaps, build_detection
from prostate_demo.errors import CaseError
from prostate_demo.evaluation.prediction_files import (
    PREDICTION_SUFFIXES,
    classify_files,
    select_file,
)
from prostate_demo.imaging.case import Case
from prostate_demo.imaging.geometry import Floats, Grid
from prostate_demo.imaging.volume import Image, LabelMap
from prostate_demo.io.image_files import is_image_file, read_header

__all__ = ["PREDICTION_SUFFIXES", "Prediction", "read_prediction"]

PREDICTION_THRESHOLDS = Thresholds(score=0.5)
CANDIDATE_FLOOR = 0.05  # for a continuous map; a detection map keeps every blob
MIN_GLAND_FRACTION_ON_SCAN = 0.5
_MAX_ARRAY_BYTES_PER_VOXEL = 32  # four classes of float64
_ARRAY_KEYS = ("probabilities", "softmax")  # nnU-Net 2 and 1
_RANGE_TOLERANCE = 1e-3


@dataclass(frozen=True, slots=True, eq=False)
class Prediction:
    """Another model's output on the grid of our own maps. Either part may be absent."""

    gland: LabelMap | None
    detection: Detection | None


def read_prediction(paths: Sequence[Path], analysis: Analysis) -> Prediction:
    """Read one case's prediction files, cropped to the region around our gland.

    Raises:
        CaseError: No file is a prediction, or one is unreadable or does not lie on the scan.
    """
    files, case, segmentation = classify_files(paths), analysis.case, analysis.segmentation
    gland_path, lesion_path = select_file(files, "gland"), select_file(files, "lesions")
    if not (gland_path or lesion_path):
        raise CaseError(
            f"No gland mask or lesion map is among {[path.name for path in paths]}: give files "
            "such as gland.nii.gz and detection_map.nii.gz."
        )
    gland = detection = None
    if gland_path:
        gland = read_gland_mask(gland_path, case).crop(segmentation.region)
    if lesion_path:
        score = read_lesion_map(lesion_path, case).crop(segmentation.region)
        detection = extract_candidates(score, analysis.aligned_case, segmentation.zones)
    return Prediction(gland, detection)


def read_gland_mask(path: Path, case: Case) -> LabelMap:
    """Read a mask, zone labels or a probability map as a binary mask on the T2's grid.

    Raises:
        CaseError: The file is unreadable, or does not lie on the scan.
    """
    image = _read_image(path, case)
    original = LabelMap.from_array(image.data > 0.5, image.grid)
    gland = _resample_nearest(original, case.t2.grid)
    if gland.volume_ml < MIN_GLAND_FRACTION_ON_SCAN * original.volume_ml:
        raise CaseError(
            f"{path.name} is misplaced: only {gland.volume_ml:.1f} of its {original.volume_ml:.1f} "
            f"ml lie on the T2 of {case.name}. Save it with that T2's origin and direction."
        )
    return gland


def read_lesion_map(path: Path, case: Case) -> Image:
    """Read a detection map, a probability map or a binary mask, on the T2's grid.

    Raises:
        CaseError: The file is unreadable, has values outside 0 to 1, or does not lie on the scan.
    """
    image = _read_image(path, case)
    values, minimum, maximum = image.data, image.data.min(), image.data.max()
    if maximum > 1 and np.isin(values, (0, maximum)).all():  # a mask of 0 and 255
        values = values / maximum
    elif not (minimum >= -_RANGE_TOLERANCE and maximum <= 1 + _RANGE_TOLERANCE):
        raise CaseError(
            f"{path.name} has values from {minimum:g} to {maximum:g}, but a lesion map must be "
            "within 0 to 1: save probabilities, not logits or labels."
        )
    return _resample_nearest(Image(values.clip(0, 1), image.grid), case.t2.grid)


def is_detection_map(score: Image) -> bool:
    """Return whether each connected blob has a single value, as in PI-CAI's detection maps."""
    foreground = score.data > 0
    neighbor_maximum = ndimage.maximum_filter(score.data, size=3)
    return bool((neighbor_maximum[foreground] == score.data[foreground]).all())


def extract_candidates(score: Image, case: Case, zones: LabelMap) -> Detection:
    """Find the candidates of a lesion map on the grid of `zones`, by the rule that finds ours."""
    maps = ScoreMaps(score, uncertainty=Image(np.zeros_like(score.data), score.grid))
    floor = float(np.finfo(np.float32).tiny) if is_detection_map(score) else CANDIDATE_FLOOR
    searched = np.ones(score.grid.shape, bool)
    return build_detection(case, zones, maps, PREDICTION_THRESHOLDS, searched, floor=floor)


def _read_image(path: Path, case: Case) -> Image:
    t2_grid = case.t2.grid
    if not is_image_file(path):
        return Image(case.layout.from_file_order(_read_array(path, case).T), t2_grid)
    try:
        header = read_header(path)
        if header.volumes != 1:
            raise CaseError(
                f"{path.name} has {header.volumes} volumes, not 1: save only one class."
            )
        image = header.read_image()
    except OSError as error:
        raise CaseError(
            f"{path.name} can't be opened ({error.strerror}): copy it again."
        ) from error

    if image.grid.shape == t2_grid.shape:
        # The same voxels with another header: written without the T2's geometry, or for another T2.
        offset_mm = _measure_offset_mm(image.grid, t2_grid)
        if offset_mm > (limit_mm := t2_grid.spacing_mm.max()):
            raise CaseError(
                f"{path.name} is misplaced: it has the size of the T2 of {case.name}, but lies "
                f"{offset_mm:.1f} mm from it (limit {limit_mm:.1f} mm). Check that it is this "
                "case's, and save it with the T2's origin, spacing and direction."
            )
    elif not (_contains_center(image.grid, t2_grid) or _contains_center(t2_grid, image.grid)):
        raise CaseError(
            f"{path.name} is misplaced: its field of view misses the T2 of {case.name}. "
            "Check that it is this case's, and save it with the T2's origin and direction."
        )
    return image


def _read_array(path: Path, case: Case) -> Floats:
    """Read a .npy or .npz array in SimpleITK's axis order: the reverse of the T2 file's."""
    shape = case.layout.shape[::-1]
    try:
        if path.suffix.lower() == ".npy":
            array = np.load(path, mmap_mode="r")
        else:
            with zipfile.ZipFile(path) as archive:
                members = {Path(member.filename).stem: member for member in archive.infolist()}
                member = members[next((key for key in _ARRAY_KEYS if key in members), min(members))]
                if member.file_size > (limit := _MAX_ARRAY_BYTES_PER_VOXEL * case.t2.data.size):
                    raise CaseError(
                        f"{path.name} unpacks to {member.file_size:,} bytes, over the {limit:,} "
                        f"that the T2 of {case.name} allows: check that it is this case's."
                    )
                array = np.lib.format.read_array(archive.open(member))
        if array.shape not in {shape, (2, *shape)}:
            raise CaseError(
                f"{path.name} has shape {array.shape}, but the T2 of {case.name} needs {shape} or "
                f"{(2, *shape)}: an array has no geometry, so save it as NIfTI instead."
            )
        return np.array(array if array.ndim == 3 else array[1], np.float32)
    except (OSError, EOFError, ValueError, zipfile.BadZipFile) as error:
        raise CaseError(f"{path.name} is not a readable NumPy array: save it again.") from error


def _measure_offset_mm(grid: Grid, other: Grid) -> float:
    corners = np.outer((0, 1), np.subtract(grid.shape, 1))
    return float(
        np.linalg.norm(np.subtract(grid.to_lps(corners), other.to_lps(corners)), axis=1).max()
    )


def _contains_center(grid: Grid, other: Grid) -> bool:
    index = grid.to_index(other.to_lps(np.subtract(other.shape, 1) / 2))
    return bool(((index >= -0.5) & (index <= np.subtract(grid.shape, 0.5))).all())


def _resample_nearest[Kind: (Image, LabelMap)](volume: Kind, grid: Grid) -> Kind:
    """Never interpolate, so that each blob of a detection map keeps its single value."""
    if volume.grid.shape == grid.shape and _measure_offset_mm(volume.grid, grid) < 0.1:
        return type(volume)(volume.data, grid)
    return type(volume)(LabelMap(volume.data, volume.grid).resample(grid).data, grid)
