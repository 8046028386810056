"""The Read page's table of a reader's marks against the model's, at any thresholds."""

from collections.abc import Sequence

from numpy.typing import ArrayLike

from prostate_demo.analysis import Analysis
from prostate_demo.detection.candidates import Thresholds
from prostate_demo.evaluation.metrics.froc import HIT_DISTANCE_MM
from prostate_demo.evaluation.reporting import Row, format_table
from prostate_demo.imaging.geometry import Floats, convert_corner_mm_to_lps
from prostate_demo.teaching.answer_key import create_mark
from prostate_demo.teaching.reader_study import tally_marks


def format_scoreboard(
    analysis: Analysis,
    cancers: Sequence[Floats] | None,
    marks: Sequence[tuple[float, float, float]],
    thresholds: Thresholds,
) -> str:
    """Return a Markdown table of hits, misses and false alarms.

    Args:
        analysis: The model's answer.
        cancers: Each reference cancer's points in LPS, or None without a reference.
        marks: The reader's, in millimeters from the T2's corner.
        thresholds: Which of the model's candidates count as marks.
    """
    if cancers is None:
        return "This case has no reference, so nobody's marks can be scored."
    points_by_reader: dict[str, list[ArrayLike]] = {
        "You": [convert_corner_mm_to_lps(analysis.case.t2.grid, mark) for mark in marks],
        "Model": [
            lesion.point_lps
            for lesion in analysis.lesions
            if thresholds.is_met_by(lesion.score, lesion.uncertainty)
        ],
    }
    rows: list[Row] = []
    for reader, points_lps in points_by_reader.items():
        tally = tally_marks([create_mark(point, cancers) for point in points_lps], len(cancers))
        rows.append([reader, tally.hit_count, tally.missed_count, tally.false_alarm_count])
    return format_table(
        f"A mark within {HIT_DISTANCE_MM:g} mm of a cancer is a hit.",
        ["", "Hits", "Misses", "False alarms"],
        rows,
    )
