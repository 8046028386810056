"""`lesions.csv` and `slices.csv`. Both gain a last column, `edited`, if the outline was edited."""

from collections.abc import Sequence

from prostate_demo.analysis import Analysis
from prostate_demo.io.tables import Cell, encode_csv

LESION_COLUMNS = (
    "rank,x_mm,y_mm,z_mm,score,uncertainty,reported,zone,side,level,diameter_mm,volume_ml,adc,"
    "slice,probability,disagreement"
).split(",")
SLICE_COLUMNS = (
    "slice,mean_probability,probability_std,pairwise_dice,predicted_dice,predicted_hd_mm,smoothed"
).split(",")


def build_lesion_rows(analysis: Analysis) -> list[list[Cell]]:
    """Return one row of `LESION_COLUMNS` for each candidate, in order of rank."""
    grid, slice_numbers = analysis.case.t2.grid, analysis.case.layout.slice_numbers
    return [
        [
            *(lesion.rank, *lesion.point_lps, lesion.score, lesion.uncertainty, lesion.reported),
            *(lesion.zone, lesion.side, lesion.level),
            round(lesion.diameter_mm, 1),
            round(lesion.volume_ml, 2),
            lesion.adc and round(lesion.adc),
            slice_numbers[round(grid.to_index(lesion.point_lps)[0])],
            *(lesion.probability, lesion.disagreement),
        ]
        for lesion in analysis.lesions
    ]


def encode_lesions_csv(analysis: Analysis) -> bytes:
    """Return lesions.csv."""
    return _encode_table(analysis, LESION_COLUMNS, build_lesion_rows(analysis))


def encode_slices_csv(analysis: Analysis) -> bytes:
    """Return slices.csv, with one row for each slice of the T2's file."""
    numbers = analysis.case.layout.slice_numbers
    cells: list[list[Cell]] = [[None] * (len(SLICE_COLUMNS) - 1) for _ in numbers]
    for quality in analysis.segmentation.slices:
        measures = quality.measures
        cells[numbers[measures.index]] = [
            *(measures.mean_probability, measures.probability_std, measures.pairwise_dice),
            *(quality.predicted_dice, quality.predicted_hd_mm, quality.smoothed),
        ]
    rows: list[list[Cell]] = [[number, *row] for number, row in enumerate(cells)]
    return _encode_table(analysis, SLICE_COLUMNS, rows)


def _encode_table(analysis: Analysis, columns: Sequence[str], rows: list[list[Cell]]) -> bytes:
    if analysis.is_edited:
        return encode_csv([*columns, "edited"], ([*row, True] for row in rows))
    return encode_csv(columns, rows)
