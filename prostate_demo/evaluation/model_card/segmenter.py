"""The segmenter's tables as Markdown."""

from prostate_demo.evaluation import published_results
from prostate_demo.evaluation.experiments.segmenter_tables import (
    CORRECTED_SLICE_COUNT,
    SegmenterTables,
)
from prostate_demo.evaluation.metrics.overlap import METRICS, PARTS
from prostate_demo.evaluation.reporting import MEASURE_NAMES, METRIC_NAMES, format_table


def format_segmenter_tables(tables: SegmenterTables) -> str:
    """Return every table that has rows."""
    scores, count = tables.scores, len(tables.dice_by_case)
    worst = min(tables.dice_by_case, key=tables.dice_by_case.__getitem__)
    zones = ("gland", "peripheral", "transition")
    by_dataset = tables.by_dataset or {
        "all": {"gland": scores["variable-input"]["whole"]["dice"]} | tables.zones
    }
    sections = [
        format_table(
            f"**Dice by data set.** The lowest is {tables.dice_by_case[worst]:.3f}, on {worst}. "
            f"Refused, and scored 0: {', '.join(tables.refused) or 'none'}.",
            ["", "n", "Gland", "Peripheral zone", "Transition zone"],
            ([name, row["gland"].n, *map(row.get, zones)] for name, row in by_dataset.items()),
        ),
        format_table(
            f"**Two stages** (the paper's table 1). n = {count}.",
            ["", *METRIC_NAMES, "Paper's Dice"],
            (
                [name, *map(scores[name]["whole"].get, METRICS), dice]
                for name, dice in published_results.PAN_TABLE_1.items()
            ),
        ),
        format_table(
            f"**Smoothing** (table 2). n = {count}. The paper's figures are on its test set.",
            ["", "Dice", "Dice, smoothed", "HD, mm", "HD, smoothed", "Paper's Dice / smoothed"],
            (
                [
                    part,
                    *(
                        scores[name][part].get(metric)
                        for metric in ("dice", "hd_mm")
                        for name in ("variable-input", "smoothed")
                    ),
                    " / ".join(f"{dice:.3f}" for dice in published_results.PAN_TABLE_2[part]),
                ]
                for part in PARTS
            ),
        ),
        format_correlation_table(tables),
        format_table(
            "**Predicted quality**, cross-validated by patient. The paper's RMSE is "
            f"{published_results.PAN_DICE_RMSE} for slice Dice and "
            f"{published_results.PAN_HD_RMSE_MM} mm for slice HD.",
            ["", "From", "n", "RMSE", "R"],
            (
                [
                    name,
                    ", ".join(fit.measures).replace("_", " "),
                    fit.rmse.n,
                    fit.rmse,
                    fit.correlation,
                ]
                for name, fit in tables.predictions.items()
            ),
        ),
    ]
    if tables.volume:
        sections.append(
            format_table(
                "**The volume's 90% prediction interval**, cross-validated by patient.",
                ["Cases", "n", "Coverage", "Median width / volume"],
                (
                    [name, row.coverage.n, row.coverage, row.median_width]
                    for name, row in tables.volume.items()
                ),
            )
        )
    for title, column, estimates in (
        ("**Simulated protocols, and fewer passes.**", "Change in Dice", tables.robustness),
        (
            f"**Correcting {CORRECTED_SLICE_COUNT} slices**, by substituting the reference's.",
            "Dice gained",
            tables.correction,
        ),
        (
            "**Real cancers**, counting their voxels inside the reference gland.",
            "Mean fraction",
            tables.cancer_fractions,
        ),
    ):
        if estimates:
            rows = [(name, value.n, value) for name, value in sorted(estimates.items())]
            sections.append(format_table(title, ["", "n", column], rows))
    return "\n".join(sections)


def format_correlation_table(tables: SegmenterTables) -> str:
    return format_table(
        "**Slice measures against true slice quality** (table 3), as Pearson's R. "
        f"n = {len(tables.dice_by_case) - len(tables.refused)}, with {tables.slices} slices.",
        ["Passes", "Measure", "With Dice", "Paper", "With HD", "Paper"],
        (
            [method, MEASURE_NAMES[name], ours["dice"], dice, ours["hd_mm"], hd]
            for method, measures in tables.correlations.items()
            for name, ours in measures.items()
            for dice, hd in [published_results.PAN_TABLE_3[method][name]]
        ),
    )
