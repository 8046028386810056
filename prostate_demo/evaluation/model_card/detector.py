"""The detector's tables as Markdown."""

from collections.abc import Mapping

from prostate_demo.evaluation import published_results
from prostate_demo.evaluation.experiments.detector_tables import Cohort, DetectorTables
from prostate_demo.evaluation.metrics.calibration import BINS, MIN_VOXEL_COUNT, Calibration
from prostate_demo.evaluation.metrics.detection_scores import DetectionScores
from prostate_demo.evaluation.metrics.froc import SUMMARY_RATES
from prostate_demo.evaluation.reporting import RATE_NAMES, VARIANT_NAMES, Row, format_table

_UNCERTAINTY_NAMES = {"detector": "Evidential", "mc-dropout": "MC dropout"}


def format_detector_tables(tables: DetectorTables) -> str:
    cohort, groups = tables.cohort, {"all": tables.cohort} | tables.subgroups
    sections = [
        f"Refused, with their cancers counted as missed: {', '.join(tables.refused) or 'none'}.\n",
        format_ablation_table(cohort),
        format_table(
            "**With and without high-b.** Sensitivity by false positives per case.",
            ["", *RATE_NAMES, "Patient AUROC"],
            (
                [f"{VARIANT_NAMES[name]}, {label}", *scores.sensitivity, scores.auroc]
                for label, group in tables.subgroups.items()
                for name in ("detector", "baseline")
                if (scores := group.scores[name]).sensitivity
            ),
            digits=2,
        )
        * bool(tables.subgroups),
        _format_unseen_table(tables.unseen_by_segmenter),
        format_table(
            "**At the default thresholds.**",
            ["", "Patients", "Cancers", "Sensitivity", "False positives per case"],
            (
                [label, group.patients, group.lesions, point.sensitivity, point.false_positives]
                for label, group in groups.items()
                if (point := group.operating_point)
            ),
            digits=2,
        ),
        format_difference_table(groups),
        format_table(
            "**Sensitivity under each uncertainty cut-off** (figure 3b).",
            ["Cut-off", *RATE_NAMES],
            ([f"{cut_off:g}", *values] for cut_off, values in cohort.by_cut_off.items()),
            digits=2,
        ),
        _format_calibration_table({n: c["gland"] for n, c in cohort.calibration.items() if c}),
        format_paper_ablation(),
    ]
    return "\n".join(filter(None, sections))


def describe_cohort(cohort: Cohort) -> str:
    return f"{cohort.patients} real patients with {cohort.lesions} cancers"


def format_ablation_table(cohort: Cohort) -> str:
    order, blank = [*VARIANT_NAMES, *cohort.scores], [None] * len(RATE_NAMES)
    return format_table(
        "**Sensitivity by false positives per case** (tables 1 and 2, and figure 2), with PI-CAI's "
        f"two scores. {describe_cohort(cohort)}.",
        ["", *RATE_NAMES, "Patient AUROC", "Average precision"],
        (
            [VARIANT_NAMES.get(name, name), *(s.sensitivity or blank), s.auroc, s.average_precision]
            for name, s in sorted(cohort.scores.items(), key=lambda item: order.index(item[0]))
        ),
        digits=2,
    )


def format_difference_table(groups: Mapping[str, Cohort]) -> str:
    """Return the paired differences. A subgroup shows only the one from the baseline."""
    rates = ", ".join(f"{rate:g}" for rate in SUMMARY_RATES)
    return format_table(
        f"**Paired differences**, first minus second. Sensitivity is the mean at {rates} false "
        "positives. An interval that includes 0 shows no difference.",
        ["First", "Second", "Patients", "Sensitivity", "Patient AUROC"],
        (
            [VARIANT_NAMES[row.first], VARIANT_NAMES[row.second], label, row.sensitivity, row.auroc]
            for label, group in groups.items()
            for row in group.differences
            if label == "all" or row.second == "baseline"
        ),
        digits=2,
    )


def format_paper_ablation() -> str:
    return format_table(
        "**Hung et al.'s sensitivities**, from networks of about 35 M parameters.",
        ["", *RATE_NAMES],
        ([name, *values] for name, values in published_results.HUNG_TABLES.items()),
    )


def _format_unseen_table(scores: DetectionScores | None) -> str:
    if not (scores and scores.sensitivity):
        return ""
    return format_table(
        "**Patients that the segmenter did not train on either.** For the others, it had seen the "
        "gland's outline, though no lesion label.",
        ["n", *RATE_NAMES, "Patient AUROC"],
        [[scores.sensitivity[0].n, *scores.sensitivity, scores.auroc]],
        digits=2,
    )


def _format_calibration_table(networks: Mapping[str, Calibration]) -> str:
    rows: list[Row] = [
        [
            f"{index / BINS:g} to {(index + 1) / BINS:g}",
            *(
                value
                for item in networks.values()
                for value in (item.accuracy[index].voxels, item.accuracy[index].fraction)
            ),
        ]
        for index in range(BINS)
    ]
    for label, field in (
        (f"R, over bins of {MIN_VOXEL_COUNT} voxels or more", "correlation"),
        ("AUROC for finding errors: uncertainty", "errors_by_uncertainty"),
        ("The same: min(p, 1 - p)", "errors_by_score"),
    ):
        rows.append(
            [label, *(v for item in networks.values() for v in (None, getattr(item, field)))]
        )
    columns = (
        f"{_UNCERTAINTY_NAMES[n]}: {unit}" for n in networks for unit in ("voxels", "accuracy")
    )
    return format_table(
        "**Accuracy by uncertainty** (figure 3a), inside the gland and its margin.",
        ["Uncertainty", *columns],
        rows,
    )
