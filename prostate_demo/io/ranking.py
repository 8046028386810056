"""Chooses among several series of one kind: the dedicated prostate series, then the latest."""

from collections.abc import Callable, Sequence

from prostate_demo.errors import CaseError
from prostate_demo.io.series import Series

MIN_COVERAGE_MM = 30.0  # along the slice axis: the length of a small gland
STANDARD_SLICE_MM = 3.0  # PI-RADS v2.1. Thinner slices are not preferred to it
SURVEY_SLICE_MM, SURVEY_FIELD_OF_VIEW_MM = 4.5, 280.0  # above either, a series may be a survey
SIZE_TOLERANCE = 1.3  # sizes within this ratio count as equal


def filter_preferred(candidates: Sequence[Series]) -> list[Series]:
    """Return the candidates that no other is clearly preferable to, latest first."""
    remaining = list(candidates)
    if len(remaining) < 2:
        return remaining
    criteria: tuple[Callable[[Series], bool], ...] = (
        lambda series: series.layout is not None,
        lambda series: _get_sizes_mm(series)[3] >= MIN_COVERAGE_MM,
        lambda series: not (series.kind == "t2" and series.is_fat_suppressed),
        lambda series: not series.is_reformatted,
    )
    for criterion in criteria:
        remaining = list(filter(criterion, remaining)) or remaining
    if all(series.order for series in remaining):
        for index in range(3):
            sizes_mm = [_get_sizes_mm(series)[index] for series in remaining]
            limit_mm = SIZE_TOLERANCE * min(sizes_mm, default=0)
            remaining = [
                series for series, size in zip(remaining, sizes_mm, strict=True) if size <= limit_mm
            ]
    else:
        # Files without sidecars may be of different patients, so only a clear survey is dropped.
        remaining = drop_surveys(remaining)
    return sorted(remaining, key=lambda series: series.order, reverse=True)


def select_preferred(role_name: str, candidates: Sequence[Series]) -> Series | None:
    """Return the preferred candidate, or None if there are none.

    Raises:
        CaseError: Naming `role_name`, if nothing distinguishes the best two.
    """
    ranked = filter_preferred(candidates)
    is_tied = len(ranked) > 1 and (not ranked[-1].order or ranked[0].order == ranked[1].order)
    if is_tied and ranked[0].layout:
        raise CaseError(
            f"Both {ranked[0].label} and {ranked[1].label} could be the {role_name}: "
            "give each patient a directory, or choose one yourself."
        )
    return ranked[0] if ranked else None


def drop_surveys(candidates: Sequence[Series]) -> list[Series]:
    """Return the candidates that are not a pelvic survey beside a finer candidate."""
    return [
        series
        for series in candidates
        if not any(is_survey_of(series, other) for other in candidates)
    ] or list(candidates)


def is_survey_of(series: Series, other: Series) -> bool:
    """Return whether `series` has a pelvic survey's geometry, and `other` a clearly finer one."""
    if series is other or series.layout is None or other.layout is None:
        return False
    sizes_mm, other_sizes_mm = _get_sizes_mm(series), _get_sizes_mm(other)
    return any(
        sizes_mm[index] > max(limit_mm, SIZE_TOLERANCE * other_sizes_mm[index])
        for index, limit_mm in enumerate((SURVEY_SLICE_MM, SURVEY_FIELD_OF_VIEW_MM))
    )


def _get_sizes_mm(series: Series) -> tuple[float, float, float, float]:
    """Return slice spacing, field of view, pixel size and coverage; zeros for an invalid series."""
    if series.layout is None:
        return (0, 0, 0, 0)
    grid = series.layout.grid
    spacing_mm, extent_mm = grid.spacing_mm.tolist(), grid.box.size_mm.tolist()
    return (
        max(spacing_mm[0], STANDARD_SLICE_MM),
        max(extent_mm[1:]),
        max(spacing_mm[1:]),
        extent_mm[0],
    )
