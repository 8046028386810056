"""The one reader that the app, the command line and the Python API share."""

import errno
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np

from prostate_demo.errors import CaseError
from prostate_demo.imaging.case import ROLE_NAMES, Case, Role
from prostate_demo.imaging.diffusion import HIGH_B, compute_attenuation, fit_diffusion
from prostate_demo.imaging.orientation import FileLayout
from prostate_demo.imaging.volume import Image
from prostate_demo.io import names
from prostate_demo.io.b_values import has_low_b_contrast
from prostate_demo.io.dicom import list_dicom_series
from prostate_demo.io.image_files import is_image_file, list_file_series, list_image_series
from prostate_demo.io.selection import find_series, get_display_name, select_series
from prostate_demo.io.series import Series
from prostate_demo.io.sources import open_case_files
from prostate_demo.io.validation import check_not_blank, check_overlap, normalize_adc_units

OMIT_SERIES = "none"

type Choice = str | PathLike[str] | None


def load_case(
    path: str | PathLike[str], *, t2: Choice = None, adc: Choice = None, hbv: Choice = None
) -> Case:
    """Read one patient's T2, ADC and high-b images, found by their DICOM tags and file names.

    Args:
        path: A directory of image files, a DICOM directory, a zip of either, or one T2 file.
        t2: Overrides the automatic choice: a file, a label from `list_series`, or a DICOM series
            number.
        adc: The same for the ADC. "none" omits it.
        hbv: The same for the high-b image. "none" omits it.

    Returns:
        The case. Its `inputs` name the chosen series, and its `warnings` what had to be inferred.

    Raises:
        CaseError: If there is no axial T2, the choice is ambiguous, a chosen image is invalid, or
            the files are from more than one examination.
    """
    start = time.perf_counter()
    overrides: dict[Role, Choice] = {"t2": t2, "adc": adc, "hbv": hbv}
    with open_study(Path(path)) as series:
        case = read_study(get_case_name(Path(path)), series, overrides)
    return replace(case, source=Path(path).resolve(), read_seconds=time.perf_counter() - start)


def list_series(path: str | PathLike[str]) -> list[str]:
    """Return the label of each image at `path`. Raises `CaseError` if there is none."""
    with open_study(Path(path)) as series:
        return [entry.label for entry in series if entry.kind != "label"]


def get_case_name(path: Path) -> str:
    """Return a directory's name, or a file's without its extensions."""
    named_path = path.resolve() if path.name in {"", ".."} else path
    return named_path.name if named_path.is_dir() else names.get_stem(named_path)


@contextmanager
def open_study(path: Path) -> Iterator[list[Series]]:
    """Yield the series at `path`. They can be read only inside the `with` block.

    Raises:
        CaseError: If `path` holds no MR image, exceeds a limit or cannot be opened.
    """
    try:
        with open_case_files(path) as (root, files):
            image_files = [file for file in files if is_image_file(file)]
            other_files = [file for file in files if not is_image_file(file)]
            series = list_image_series(image_files, root) + list_dicom_series(other_files)
            if not series:
                raise CaseError(
                    "No MR image was found: give NIfTI, MHA, NRRD or DICOM files, "
                    "in a directory or in one zip."
                )
            yield _ensure_unique_labels(series)
    except OSError as error:
        if error.errno in {errno.ENOSPC, errno.EDQUOT}:
            raise CaseError(
                f"{path.name} can't be unpacked, because the disk of the temporary directory is "
                "full: free some space, or set TMPDIR to another disk."
            ) from error
        name = Path(error.filename or path).name
        raise CaseError(f"{name} can't be opened ({error.strerror}): copy it again.") from error


def read_study(name: str, series: list[Series], overrides: Mapping[Role, Choice]) -> Case:
    """Select and read a case from the series of `open_study`. See `load_case`."""
    selection = select_series(series, _resolve_overrides(series, overrides))
    t2, layout = _read_validated_series(selection.t2)
    images: dict[Role, Image] = {}
    inputs: dict[Role, str] = {"t2": get_display_name(selection.t2)}
    warnings = selection.warnings
    if selection.adc:
        images["adc"] = normalize_adc_units(_read_validated_series(selection.adc)[0])
        inputs["adc"] = get_display_name(selection.adc)
    if selection.hbv:
        hbv, source = _read_validated_series(selection.hbv)[0], get_display_name(selection.hbv)
        is_low_b = False
        if selection.has_unknown_b_value:
            is_low_b = "adc" in images and has_low_b_contrast(hbv, images["adc"])
            warnings += (_describe_unknown_b_value(source, bool(selection.hbv.group), is_low_b),)
        if not is_low_b:
            images["hbv"], inputs["hbv"] = hbv, source
    if selection.by_b_value:
        for role, image, source in _compute_diffusion(selection.by_b_value, images.get("adc")):
            if role not in images and not overrides.get(role):
                images[role], inputs[role] = image, source
    case = Case(
        name,
        t2,
        images.get("adc"),
        images.get("hbv"),
        layout,
        {role: inputs[role] for role in ROLE_NAMES if role in inputs},
        dicom_headers=selection.t2.dicom_headers,
        warnings=warnings,
    )
    check_overlap(case)
    return case


def _describe_unknown_b_value(source: str, is_multi_volume: bool, is_low_b: bool) -> str:
    if is_low_b:
        outcome = "was not used as the high-b image, because fluid is bright in it as at a low b"
    elif is_multi_volume:
        outcome = "was used as the high-b image, because it has its series' lowest signal"
    else:
        outcome = "was used as the high-b image"
    return (
        f"{source} states no b-value, and {outcome}. "
        f"Check that the scan has an image at about b = {HIGH_B:g}."
    )


def _compute_diffusion(
    shells: Mapping[float, Series], adc: Image | None
) -> list[tuple[Role, Image, str]]:
    """Return each image that follows from `shells` and the scanner's `adc`, with its source."""
    images = {b_value: _read_validated_series(series)[0] for b_value, series in shells.items()}
    max_b = max(images)
    grid = images[max_b].grid
    source = f"computed from b = {', '.join(f'{b_value:.0f}' for b_value in images)}"
    if len(images) > 1:
        fitted_adc, hbv = fit_diffusion({b: image.resample(grid) for b, image in images.items()})
        return [("adc", fitted_adc, source), ("hbv", hbv, f"b = {HIGH_B:g}, {source}")]
    if adc is None:
        return [("hbv", images[max_b], get_display_name(shells[max_b]))]
    attenuation = compute_attenuation(HIGH_B - max_b, adc.resample(grid).data)
    hbv = Image((images[max_b].data * attenuation).astype(np.float32), grid)
    return [("hbv", hbv, f"b = {HIGH_B:g}, {source} and ADC")]


def _resolve_overrides(
    series: list[Series], overrides: Mapping[Role, Choice]
) -> dict[Role, Series | None]:
    resolved = {
        role: _resolve_override(series, role, str(choice))
        for role, choice in overrides.items()
        if choice
    }
    keys = [(entry.files, entry.label) for entry in resolved.values() if entry]
    if duplicates := [label for (_, label), count in Counter(keys).items() if count > 1]:
        raise CaseError(
            f"{duplicates[0]} was chosen for two sequences: choose another for one of them."
        )
    return resolved


def _resolve_override(series: list[Series], role: Role, choice: str) -> Series | None:
    if choice == OMIT_SERIES:
        return None
    path = Path(choice)
    if any(entry.label == choice for entry in series) or not (
        is_image_file(path) and path.is_file()
    ):
        return find_series(series, choice)
    volumes = [entry for entry in series if entry.files[0].resolve() == path.resolve()]
    volumes = volumes or list_file_series(path, path.name, role)
    if role == "hbv" and (dwi := [entry for entry in volumes if entry.kind == "dwi"]):
        return min(dwi, key=lambda entry: abs((entry.b_value or 0) - HIGH_B))
    return next((entry for entry in volumes if entry.kind == role), volumes[-1])


def _ensure_unique_labels(series: list[Series]) -> list[Series]:
    counts: Counter[str] = Counter()
    relabeled = []
    for entry in series:
        counts[entry.label] += 1
        count = counts[entry.label]
        relabeled.append(entry if count == 1 else replace(entry, label=f"{entry.label} ({count})"))
    return relabeled


def _read_validated_series(series: Series) -> tuple[Image, FileLayout]:
    image, layout = series.read()
    check_not_blank(image, series.label)
    return image, layout
