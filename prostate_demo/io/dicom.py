"""Lists the series in DICOM files."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from prostate_demo.errors import CaseError
from prostate_demo.io import names
from prostate_demo.io.b_values import describe_signal_rank, group_by_shell
from prostate_demo.io.dicom_b_values import omits_b0_tag
from prostate_demo.io.dicom_frames import DicomFrame, read_frames
from prostate_demo.io.dicom_stack import build_stack, split_by_geometry
from prostate_demo.io.series import Series, SingleSliceError, VolumeReader, defer_error


def list_dicom_series(paths: Sequence[Path]) -> list[Series]:
    """Return one series for each volume, so one for each b-value of a diffusion series.

    A damaged header names no series, so its error is deferred to every series in its directory.

    Raises:
        CaseError: If a directory holds a damaged DICOM file and no readable one.
    """
    frames_by_series: defaultdict[object, dict[object, DicomFrame]] = defaultdict(dict)
    errors: dict[Path, CaseError] = {}
    for path in paths:
        try:
            frames = read_frames(path)
        except CaseError as error:
            errors.setdefault(path.parent, error)
            continue
        for frame in frames:
            # A file that was copied twice counts once.
            position = None if frame.position_lps is None else frame.position_lps.tobytes()
            instance = (frame.header.get("SOPInstanceUID"), frame.index, position, frame.b_value)
            frames_by_series[frame.header.SeriesInstanceUID, frame.patient][instance] = frame
    series = [
        volume
        for frames in frames_by_series.values()
        for volume in _split_series([*frames.values()])
    ]
    for directory, directory_error in errors.items():
        is_affected = [any(path.parent == directory for path in entry.files) for entry in series]
        if not any(is_affected):
            raise directory_error
        series = [
            replace(entry, read=defer_error(directory_error)) if affected else entry
            for entry, affected in zip(series, is_affected, strict=True)
        ]
    return sorted(series, key=lambda entry: entry.order[::-1])


def _split_series(frames: list[DicomFrame]) -> Iterator[Series]:
    """Split one SeriesInstanceUID by geometry, by derived map and by b-value."""
    groups = split_by_geometry(frames)
    for group in groups:
        frames_by_map: defaultdict[str, list[DicomFrame]] = defaultdict(list)
        for frame in group:
            frames_by_map[frame.acquisition.map_type].append(frame)
        volumes = [
            (map_type, b_value, shell)
            for map_type, map_frames in frames_by_map.items()
            for b_value, shell in _split_by_b_value(map_frames)
        ]
        is_split = sum(map_type != "LOCALIZER" for map_type, *_ in volumes) > 1
        for map_type, b_value, shell in volumes:
            suffixes = []
            if map_type and len(frames_by_map) > 1:
                suffixes.append(map_type)
            if is_split and b_value is not None and map_type in {"", "CALC_BVALUE"}:
                suffixes.append(f"b = {b_value:.0f}")
            if group is not groups[0]:
                suffixes.append(f"{len(group)} of its {len(frames)} images")
            yield from _build_series(shell, b_value, suffixes, is_split)


def _split_by_b_value(frames: list[DicomFrame]) -> list[tuple[float | None, list[DicomFrame]]]:
    tagged = [frame for frame in frames if frame.b_value is not None]
    untagged = [frame for frame in frames if frame.b_value is None]
    shells: dict[float | None, list[DicomFrame]] = {
        b_value: [tagged[index] for index in indices]
        for b_value, indices in group_by_shell([frame.b_value or 0 for frame in tagged]).items()
    }
    if untagged:
        is_b0 = any(shells) and omits_b0_tag(untagged[0].header)
        shells = {0.0 if is_b0 else None: []} | shells
        shells[0.0 if is_b0 else None] += untagged
    return list(shells.items())


def _build_series(
    frames: list[DicomFrame], b_value: float | None, suffixes: list[str], is_split: bool
) -> list[Series]:
    """Return one series, or one for each repeat of diffusion frames with unknown b-values."""
    first, acquisition = frames[0], frames[0].acquisition
    number = f"{acquisition.series_number:.0f}" if acquisition.series_number else "?"
    label = ", ".join(
        [f"series {number}: {acquisition.description or 'no description'}", *suffixes]
    )
    headers = {frame.path: frame.header for frame in frames}
    normal = np.cross(*first.steps_lps) if first.steps_lps is not None else np.array([0, 0, 1])
    series_uid = str(first.header.SeriesInstanceUID)

    def create_series(read: VolumeReader, is_multi_volume: bool) -> Series:
        return Series(
            label,
            acquisition.classify(b_value, is_multi_volume),
            read,
            is_axial=int(np.abs(normal).argmax()) == 2,
            b_value=b_value,
            group=series_uid if is_multi_volume else "",
            order=(acquisition.time, acquisition.series_number),
            is_fat_suppressed=acquisition.is_fat_suppressed,
            is_reformatted=acquisition.is_reformatted,
            identifiers=dict(
                first.patient, StudyInstanceUID=str(first.header.get("StudyInstanceUID") or "")
            ),
            frame_of_reference=str(first.header.get("FrameOfReferenceUID") or ""),
            files=tuple(headers),
            dicom_headers=tuple(headers.values()),
        )

    try:
        stack = build_stack(frames, label)
    except CaseError as error:
        invalid = create_series(defer_error(error), is_split)
        return [replace(invalid, is_single_slice=isinstance(error, SingleSliceError))]
    count = stack.repeat_count
    series = replace(create_series(stack.read, is_split or count > 1), layout=stack.layout)
    if count == 1:
        if b_value is None and not is_split:
            series = replace(series, b_value=names.parse_b_value(acquisition.description))
        return [replace(series, read=partial(stack.read, is_adc=series.kind == "adc"))]
    # An unsplit series with b = 0 throughout had its tags zeroed by an anonymizer.
    if series.kind in {"dwi", "hbv"} and (b_value or (b_value == 0 and is_split)):
        return [series]
    if series.kind in {"dwi", "hbv"} and all(len(repeats) == count for repeats in stack.slices):
        return [
            replace(
                series,
                label=f"{label}, {describe_signal_rank(rank, count)}",
                kind=series.kind if rank == count - 1 else "other",
                read=partial(stack.read, signal_rank=rank),
                b_value=None,
            )
            for rank in range(count)
        ]
    repeat_error = CaseError(
        f"{label} has up to {count} images at one position: export a single, complete volume."
    )
    return [replace(series, read=defer_error(repeat_error), layout=None)]
