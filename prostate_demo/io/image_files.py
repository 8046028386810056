"""Lists the series in NIfTI, MetaImage and NRRD files."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from prostate_demo.errors import CaseError
from prostate_demo.imaging.orientation import FileLayout
from prostate_demo.imaging.volume import Image, LabelMap
from prostate_demo.io import names
from prostate_demo.io.b_values import describe_signal_rank, group_by_shell
from prostate_demo.io.itk import read_itk_header
from prostate_demo.io.nifti import read_nifti_header
from prostate_demo.io.series import Header, Kind, Series, SingleSliceError, defer_error
from prostate_demo.io.sidecars import Sidecar, read_b_values, read_sidecar

MAX_DECATHLON_PIXEL_MM = 1.1  # its T2 pixels are under 0.8 mm; diffusion's are usually larger


def is_image_file(path: Path) -> bool:
    return path.name.lower().endswith(names.IMAGE_SUFFIXES)


def read_header(path: Path) -> Header:
    """Read the header of any image file. Raises `CaseError` if it is invalid."""
    is_nifti = path.name.lower().endswith((".nii", ".gz"))
    return read_nifti_header(path) if is_nifti else read_itk_header(path)


def read_labels(path: Path) -> LabelMap:
    """Read a label image, clipped to 0 to 255. Raises `CaseError` if it is invalid."""
    image = read_header(path).read_image()
    return LabelMap.from_array(image.data.round().clip(0, 255), image.grid)


def list_image_series(paths: Sequence[Path], root: Path) -> list[Series]:
    """Return the series in `paths`, labeled relative to `root`.

    Files whose names mark them as labels or as unneeded images are listed but not opened.
    """
    word_sets = [set(names.split_words(names.get_stem(path))) for path in paths]
    shared_words = set.intersection(*word_sets) if len(paths) > 1 else set()
    has_subdirectories = len({path.parent for path in paths}) > 1
    kinds = {
        path: names.classify_name(stem, shared_words if len(paths) > 1 else names.LABEL_WORDS)
        or (names.classify_channel(stem) if len(paths) > 1 else None)
        or (names.classify_name(path.parent.name) if has_subdirectories else None)
        or names.classify_name(stem, names.LABEL_WORDS)
        for path, stem in zip(paths, map(names.get_stem, paths), strict=True)
    }
    return [
        series
        for path, kind in kinds.items()
        for series in list_file_series(
            path,
            path.relative_to(root).as_posix(),
            kind,
            names.parse_b_value(names.get_stem(path), shared_words),
            may_be_decathlon=kind == "t2" or "t2" not in kinds.values(),
        )
    ]


def list_file_series(
    path: Path,
    label: str,
    named_kind: Kind,
    named_b_value: float | None = None,
    *,
    may_be_decathlon: bool = True,
) -> list[Series]:
    """Return one series for each volume in a file, or for each b-value of a diffusion file.

    Args:
        path: The image file. If it is invalid, its one series raises when it is read.
        label: The name to show.
        named_kind: The kind that its name denotes. A sidecar's attributes take precedence.
        named_b_value: The b-value in its name.
        may_be_decathlon: Whether two volumes may be a T2 and an ADC.
    """
    stem, sidecar = names.get_stem(path), read_sidecar(path)
    template = Series(
        label,
        _classify_file(sidecar, named_kind, None, is_multi_volume=False),
        lambda: _read_mean_volume(read_header(path), [0]),
        is_fat_suppressed=names.is_fat_suppressed(stem),
        identifiers={"patient in the file name": names.parse_patient_id(stem)},
        files=(path,),
    )
    if sidecar:
        acquisition = sidecar.acquisition
        order = (acquisition.time, acquisition.series_number)
        template = replace(
            template,
            order=order if any(order) else (),
            is_fat_suppressed=template.is_fat_suppressed or acquisition.is_fat_suppressed,
            is_reformatted=acquisition.is_reformatted,
            identifiers={**template.identifiers, **sidecar.identifiers},
        )
    elif named_kind in {"label", "other"}:
        return [template]
    try:
        header = read_header(path)
        needs_b_values = named_kind != "t2" and template.kind != "adc"
        b_values = read_b_values(path, header.volumes) if needs_b_values else None
    except CaseError as error:
        return [
            replace(
                template,
                read=defer_error(error),
                is_single_slice=isinstance(error, SingleSliceError),
            )
        ]
    template = replace(
        template, layout=header.layout, is_axial=header.layout.is_axial, warnings=header.warnings
    )
    if header.volumes > 1:
        kind = _classify_file(sidecar, named_kind, max(b_values or [0]) or None, True)
        if (
            b_values is None
            and _is_decathlon_pair(header, stem, kind, sidecar)
            and may_be_decathlon
        ):
            return _list_volumes(template, header, ["t2", "adc"])
        return _split_multi_volume_file(replace(template, kind=kind), header, b_values)
    b_value = b_values[0] if b_values else sidecar.b_value if sidecar else None
    kind = _classify_file(sidecar, named_kind, b_value, is_multi_volume=False)
    if b_value is None:
        description = sidecar.acquisition.description if sidecar else ""
        b_value = names.parse_b_value(description) if named_b_value is None else named_b_value
    return [
        replace(template, kind=kind, b_value=b_value, read=partial(_read_mean_volume, header, [0]))
    ]


def _classify_file(
    sidecar: Sidecar | None, named_kind: Kind, b_value: float | None, is_multi_volume: bool
) -> Kind:
    kind = named_kind
    if sidecar and (sidecar.acquisition.image_type or sidecar.acquisition.description):
        kind = sidecar.acquisition.classify(b_value, is_multi_volume, fallback=named_kind)
        if kind in {None, "dwi"} and named_kind in {"label", "other", "adc", "hbv"}:
            kind = named_kind if kind is None or b_value is None else kind
    if kind is None and b_value is not None:
        return "dwi"
    return "dwi" if kind == "hbv" and is_multi_volume else kind


def _is_decathlon_pair(header: Header, stem: str, kind: Kind, sidecar: Sidecar | None) -> bool:
    is_named_pair = kind == "adc" and "t2" in stem.lower()  # such as "t2_adc"
    return (
        header.volumes == 2
        and sidecar is None
        and (kind in {None, "t2"} or is_named_pair)
        and (
            kind is not None
            or float(header.layout.grid.spacing_mm[1:].max()) <= MAX_DECATHLON_PIXEL_MM
        )
    )


def _list_volumes(template: Series, header: Header, kinds: Sequence[Kind]) -> list[Series]:
    return [
        replace(
            template,
            label=f"{template.label}, volume {index + 1}",
            kind=kind,
            read=partial(_read_mean_volume, header, [index]),
            group=template.label,
        )
        for index, kind in enumerate(kinds)
    ]


def _split_multi_volume_file(
    template: Series, header: Header, b_values: list[float] | None
) -> list[Series]:
    count, label = header.volumes, template.label
    if template.kind in {"t2", "adc"}:
        error = CaseError(f"{label} holds {count} volumes, not 1: save each as its own file.")
        # For Philips, dcm2niix writes X_ADC beside X: the same diffusion series plus its trace.
        path = template.files[0]
        twin_path = path.with_name(path.name.replace("_ADC.", "."))
        kind = "other" if twin_path != path and twin_path.is_file() else template.kind
        return [replace(template, kind=kind, layout=None, read=defer_error(error))]
    # Each volume stays selectable by its index in the file.
    volumes = _list_volumes(template, header, ["other"] * count)
    if template.kind != "dwi":
        return volumes
    if b_values is None:
        darkest = replace(
            template,
            label=f"{label}, {describe_signal_rank(count - 1, count)}",
            read=partial(_read_darkest_volume, header),
            group=label,
        )
        return [*volumes, darkest]
    for b_value, indices in group_by_shell(b_values).items():
        if len(indices) == 1:
            volumes[indices[0]] = replace(volumes[indices[0]], kind="dwi", b_value=b_value)
        else:
            read = partial(_read_mean_volume, header, indices)
            shell_label = f"{label}, b = {b_value:.0f}"
            volumes.append(
                replace(template, label=shell_label, read=read, b_value=b_value, group=label)
            )
    return volumes


def _read_mean_volume(header: Header, indices: list[int]) -> tuple[Image, FileLayout]:
    image = header.read_image(indices[0])
    if len(indices) > 1:
        total = sum((header.read_image(index).data for index in indices[1:]), start=image.data)
        image = Image(total / len(indices), image.grid)
    return image, header.layout


def _read_darkest_volume(header: Header) -> tuple[Image, FileLayout]:
    images = map(header.read_image, range(header.volumes))
    return min(images, key=lambda image: float(np.mean(image.data))), header.layout
