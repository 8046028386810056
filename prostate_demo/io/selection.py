"""Selects a study's axial T2, ADC and high-b image."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from prostate_demo.errors import CaseError
from prostate_demo.imaging.case import ROLE_NAMES, Role
from prostate_demo.imaging.diffusion import HIGH_B
from prostate_demo.io.ranking import drop_surveys, filter_preferred, is_survey_of, select_preferred
from prostate_demo.io.series import Kind, Series

MIN_HIGH_B = 1200.0
MIN_DIFFUSION_WEIGHTED_B = 400.0
MAX_LISTED_SERIES = 20
_SEPARATION_REMEDY = "give each its own directory"


@dataclass(frozen=True, slots=True)
class Selection:
    t2: Series
    adc: Series | None
    hbv: Series | None
    by_b_value: Mapping[float, Series]  # to compute a missing ADC or high-b; empty if not needed
    has_unknown_b_value: bool = False  # `hbv` is a diffusion image that states no b-value
    warnings: tuple[str, ...] = ()


def select_series(series: Sequence[Series], overrides: Mapping[Role, Series | None]) -> Selection:
    """Fill the roles that `overrides` does not. A role that it sets to None stays empty.

    Raises:
        CaseError: If the series are from several examinations, there is no axial T2, or two
            series are equally good for one role.
    """
    chosen = [entry for entry in overrides.values() if entry]
    candidates = [entry for entry in _list_candidates(series) if entry not in chosen]
    if overrides.get("t2") or _filter_by_kind(candidates, "t2"):
        candidates = [entry for entry in candidates if entry.kind]  # no unnamed image is needed
    _check_single_examination([*candidates, *(entry for entry in chosen if entry in series)])
    t2 = overrides["t2"] if "t2" in overrides else _select_t2(candidates)
    if t2 is None:
        raise CaseError(
            "No axial T2 was found: add one, put t2 in its file's name, or choose it yourself."
        )
    candidates = _drop_other_frames(candidates, t2)
    dwi = _filter_by_kind(candidates, "dwi")
    shells = _select_shells(dwi)
    source = shells.get(max(shells, default=0))  # the highest b-value, if any is high enough

    def select_role(role: Role, options: list[Series], can_compute: bool) -> Series | None:
        if role in overrides:
            return overrides[role]
        if source and can_compute:
            options = [option for option in options if not is_survey_of(option, source)]
        return select_preferred(ROLE_NAMES[role], options)

    adc = select_role("adc", _filter_by_kind(candidates, "adc"), len(shells) > 1)
    declared_hbv = _filter_by_kind(candidates, "hbv")
    hbv = select_role("hbv", _filter_high_b(declared_hbv) or declared_hbv, True)
    hbv = hbv or select_role("hbv", _filter_high_b(dwi), True)
    has_unknown_b_value = False
    if hbv is None and source is None:
        hbv = select_role("hbv", [entry for entry in dwi if entry.b_value is None], False)
        has_unknown_b_value = hbv is not None and "hbv" not in overrides
    if hbv and has_unknown_b_value and hbv.group and not (adc or hbv.dicom_headers):
        raise CaseError(
            f"{hbv.files[0].name} holds several diffusion volumes with no b-values: "
            "put its .bval file beside it, or choose the high-b volume yourself."
        )
    if (adc or "adc" in overrides) and (hbv or "hbv" in overrides):
        shells = {}
    selected = [entry for entry in (t2, adc, hbv, *shells.values()) if entry]
    warnings = _collect_warnings(selected, candidates)
    return Selection(t2, adc, hbv, shells, has_unknown_b_value, warnings)


def find_series(series: Sequence[Series], name: str) -> Series:
    """Return the series whose label or DICOM series number is `name`.

    Raises:
        CaseError: Unless exactly one matches.
    """
    matches = [entry for entry in series if entry.label == name] or [
        entry for entry in series if entry.label.startswith(f"series {name}:")
    ]
    if len(valid_matches := [entry for entry in matches if entry.layout]) == 1:
        return valid_matches[0]
    if len(matches) != 1:
        labels = "; ".join(entry.label for entry in (matches or series)[:MAX_LISTED_SERIES])
        raise CaseError(f'"{name}" is not a file, nor exactly one of these series: {labels}.')
    return matches[0]


def _list_candidates(series: Sequence[Series]) -> list[Series]:
    """Drop unneeded series, and dcm2niix's copies of DICOM series that are present too."""
    dicom_numbers = {entry.order[1:] for entry in series if entry.dicom_headers}
    return [
        entry
        for entry in series
        if entry.is_axial
        and entry.kind not in {"label", "other"}
        and (entry.dicom_headers or entry.order[1:] not in dicom_numbers)
    ]


def _check_single_examination(series: Sequence[Series]) -> None:
    """The message names the attribute but not its values, which may identify a patient."""
    first_seen: dict[str, tuple[str, Series]] = {}
    for entry in series:
        for keyword, value in entry.identifiers.items():
            if value and first_seen.setdefault(keyword, (value, entry))[0] != value:
                raise CaseError(
                    "These files are from more than one patient or examination "
                    f"({first_seen[keyword][1].label} and {entry.label} differ in {keyword}): "
                    f"{_SEPARATION_REMEDY}."
                )


def _select_t2(candidates: Sequence[Series]) -> Series | None:
    named = _filter_by_kind(candidates, "t2")
    valid = [entry for entry in named if entry.layout]
    if len({entry.frame_of_reference for entry in valid} - {""}) > 1:
        raise CaseError(
            "These files are from more than one patient or examination "
            f"({'; '.join(entry.label for entry in valid[:MAX_LISTED_SERIES])} differ in "
            f"FrameOfReferenceUID): {_SEPARATION_REMEDY}, or choose the T2 yourself."
        )
    # A single image whose name denotes no kind is the T2.
    unnamed = _filter_by_kind(candidates, None)
    unnamed = [entry for entry in unnamed if entry.layout] or unnamed
    return select_preferred(ROLE_NAMES["t2"], named or (unnamed if len(unnamed) == 1 else []))


def _drop_other_frames(candidates: Sequence[Series], t2: Series) -> list[Series]:
    """Drop the series that share a frame of reference with another T2 instead of with `t2`."""
    other_frames = {entry.frame_of_reference for entry in candidates if entry.kind == "t2"}
    other_frames -= {"", t2.frame_of_reference}
    return [entry for entry in candidates if entry.frame_of_reference not in other_frames]


def _filter_by_kind(candidates: Sequence[Series], kind: Kind) -> list[Series]:
    return [entry for entry in candidates if entry.kind == kind]


def _filter_high_b(dwi: Sequence[Series]) -> list[Series]:
    """Return the dedicated series at the b-value nearest `HIGH_B`, from `MIN_HIGH_B` up."""
    high = drop_surveys([entry for entry in dwi if (entry.b_value or 0) >= MIN_HIGH_B])
    distances = [abs((entry.b_value or 0) - HIGH_B) for entry in high]
    return [entry for entry, gap in zip(high, distances, strict=True) if gap == min(distances)]


def _select_shells(dwi: Sequence[Series]) -> dict[float, Series]:
    """Return the preferred acquisition's volumes by b-value, if one is diffusion-weighted."""
    groups: defaultdict[str, list[Series]] = defaultdict(list)
    for entry in dwi:
        if entry.b_value is not None:
            groups[entry.group].append(entry)
    acquisitions: dict[Series, dict[float, Series]] = {}
    for members in groups.values():
        # Single-volume series share the group "", so a survey's volumes may be among them.
        dedicated = drop_surveys(members)
        shells = {
            b_value: filter_preferred([entry for entry in dedicated if entry.b_value == b_value])[0]
            for b_value in sorted({member.b_value or 0.0 for member in dedicated})
        }
        if max(shells, default=0) >= MIN_DIFFUSION_WEIGHTED_B:
            acquisitions[shells[max(shells)]] = shells
    multi_b = [key for key, shells in acquisitions.items() if len(shells) > 1]
    ranked = filter_preferred(multi_b or list(acquisitions))
    return acquisitions[ranked[0]] if ranked else {}


def _collect_warnings(selected: list[Series], candidates: Sequence[Series]) -> tuple[str, ...]:
    warnings = [warning for entry in selected for warning in entry.warnings]
    if len({entry.frame_of_reference for entry in selected} - {""}) > 1:
        warnings.append(
            "The T2 and diffusion series differ in FrameOfReferenceUID, so they may be from "
            "different examinations, or the patient was moved between them."
        )
    warnings += [
        f"{get_display_name(entry)} is incomplete or damaged, so {get_display_name(used)} was used."
        for used in selected
        for entry in candidates
        if entry.kind == used.kind != "dwi"
        and entry.layout is None
        and entry is not used
        and not entry.is_single_slice
        and (not entry.order or entry.order > used.order)
    ]
    return tuple(dict.fromkeys(warnings))


def get_display_name(series: Series) -> str:
    """Return the label without its directories, which are often named after the patient."""
    return series.label if series.dicom_headers else series.label.rpartition("/")[2]
