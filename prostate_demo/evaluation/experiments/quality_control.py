"""Measures how often quality control flags clean scans, and how often it notices harm.

A corrupted scan is harmed if it is refused, if a cancer that the clean scan marks is lost, or if
the gland's Dice falls by `MAX_DICE_LOSS`. All corruptions are simulated.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

from prostate_demo.analysis import Analysis
from prostate_demo.datasets.layouts import LabeledCase
from prostate_demo.errors import CaseError
from prostate_demo.evaluation.experiments.runner import Refusal, map_cases, select_unseen_cases
from prostate_demo.evaluation.metrics.froc import extract_lesion_points, find_hit_lesions
from prostate_demo.evaluation.metrics.intervals import (
    Estimate,
    bootstrap_totals,
    estimate_proportion,
)
from prostate_demo.evaluation.metrics.overlap import compute_dice
from prostate_demo.evaluation.reporting import Row, format_table
from prostate_demo.imaging.case import Case
from prostate_demo.imaging.geometry import Floats
from prostate_demo.imaging.volume import LabelMap
from prostate_demo.pipeline import Models
from prostate_demo.settings import Settings
from prostate_demo.simulation import aliasing, input_errors
from prostate_demo.simulation.perturbations import DIFFUSION_ARTIFACTS, T2_ARTIFACTS

STRENGTHS = (0.5, 1.0)
MAX_DICE_LOSS = 0.05

type Group = Literal["seen", "held out", "invalid"]


@dataclass(frozen=True, slots=True)
class Trial:
    """The outcome for one corrupted scan. `flags` is None if it was refused."""

    group: Group
    corruption: str
    is_harmed: bool
    flags: tuple[str, ...] | None
    is_cancer_lost: bool = False

    @property
    def is_noticed(self) -> bool:
        return self.flags != ()


@dataclass(frozen=True, slots=True)
class CaseResult:
    clean_flags: tuple[str, ...]
    trials: tuple[Trial, ...]


class CleanRow(Settings):
    refused_count: int
    flagged: Estimate
    flag_counts: dict[str, int]


class CorruptionRow(Settings):
    group: Group
    scan_count: int
    harmed_count: int
    refused_count: int
    noticed: Estimate | None  # flagged or refused, of the harmed scans


class QualityControlTables(Settings):
    """`clean` is by data set, with "all"; `pooled` is by selection of the harmed scans."""

    clean: dict[str, CleanRow]
    corruptions: dict[str, CorruptionRow]
    pooled: dict[str, Estimate | None]
    clean_failures: dict[str, str]  # by case: its flags, or the message of its refusal


def measure_quality_control(cases: Sequence[LabeledCase], models: Models) -> QualityControlTables:
    """Analyze each case that has a gland label, clean and corrupted, out of fold."""
    cases = [
        case for case in select_unseen_cases(cases, models) if {"gland", "zones"} & set(case.labels)
    ]
    donors = [case for case in cases if "lesions" in case.labels][:2]
    return summarize_results(list(map_cases(partial(measure_case, donors=donors), cases, models)))


def measure_case(
    models: Models, labeled_case: LabeledCase, donors: Sequence[LabeledCase] = ()
) -> CaseResult:
    """Analyze a case clean, and with every corruption that could harm it.

    Args:
        models: Members that did not train on the patient.
        labeled_case: Its gland label is required.
        donors: The first that is another patient supplies foreign diffusion images.

    Raises:
        CaseError: If the clean scan is refused.
    """
    case, reference = labeled_case.load()
    if (gland := reference.gland) is None:
        raise CaseError(f"{labeled_case.name} has no gland label: add one, or omit the case.")
    cancers = extract_lesion_points(reference.lesions) if reference.lesions else []
    clean = models.analyze(case)
    marked, dice = find_marked_cancers(clean, cancers), compute_dice(clean.gland.mask, gland.mask)

    def run_trial(group: Group, name: str, corrupted: Case) -> Trial:
        segmentation = clean.segmentation if corrupted.t2 is case.t2 else None
        try:
            result = models.analyze(corrupted, segmentation=segmentation)
        except CaseError:
            return Trial(group, name, True, None, bool(marked))
        is_cancer_lost = bool(marked - find_marked_cancers(result, cancers))
        is_harmed = (
            group == "invalid"
            or is_cancer_lost
            or dice - compute_dice(result.gland.mask, gland.mask) >= MAX_DICE_LOSS
        )
        return Trial(group, name, is_harmed, result.quality_flags, is_cancer_lost)

    corruptions = [_generate_t2_corruptions(case, gland)]
    if marked:  # without a marked cancer, a change to diffusion alone can't harm
        donor = next((d for d in donors if not d.patient_ids & labeled_case.patient_ids), None)
        corruptions += [
            _generate_diffusion_corruptions(case, gland, donor),
            _generate_input_errors(case, gland),
        ]
    trials = tuple(run_trial(*item) for generator in corruptions for item in generator)
    return CaseResult(clean.quality_flags, trials)


def find_marked_cancers(analysis: Analysis, cancers: Sequence[Floats]) -> set[int]:
    """Return the index of each of `cancers` that a reported candidate hits."""
    return {
        index
        for lesion in analysis.reported_lesions
        for index in find_hit_lesions(lesion.point_lps, cancers)
    }


def _generate_at_strengths(
    group: Group, name: str, corrupt: Callable[[float], Case]
) -> Iterator[tuple[Group, str, Case]]:
    for strength in STRENGTHS:
        yield group, f"{name}, strength {strength:g}", corrupt(strength)


def _generate_t2_corruptions(case: Case, gland: LabelMap) -> Iterator[tuple[Group, str, Case]]:
    for name, artifact in T2_ARTIFACTS.items():
        yield from _generate_at_strengths("seen", name, partial(artifact, case, gland))
    yield from _generate_at_strengths("held out", "spikes", partial(aliasing.add_spikes, case))
    yield from _generate_at_strengths(
        "held out", "fold-over", partial(aliasing.add_fold_over, case)
    )


def _generate_diffusion_corruptions(
    case: Case, gland: LabelMap, donor: LabeledCase | None
) -> Iterator[tuple[Group, str, Case]]:
    for name, artifact in DIFFUSION_ARTIFACTS.items():
        yield from _generate_at_strengths("seen", name, partial(artifact, case, gland))
    ghost = partial(aliasing.add_diffusion_ghost, case)
    yield from _generate_at_strengths("held out", "diffusion ghost", ghost)
    if donor:
        other, reference = donor.load()
        if reference.gland:
            substituted = input_errors.substitute_diffusion(case, gland, other, reference.gland)
            yield "seen", "another patient's diffusion", substituted


def _generate_input_errors(case: Case, gland: LabelMap) -> Iterator[tuple[Group, str, Case]]:
    yield "seen", "intensity offset", input_errors.add_intensity_offset(case)
    yield "seen", "z-scored", input_errors.standardize_intensities(case)
    yield "invalid", "flipped front to back", input_errors.flip_t2(case, 1)
    yield "invalid", "slices reversed", input_errors.flip_t2(case, 0)
    yield "invalid", "prostatectomy", input_errors.remove_gland(case, gland)
    if case.adc:
        yield "seen", "ADC doubled", input_errors.scale_adc(case, 2)
        yield "seen", "ADC halved", input_errors.scale_adc(case, 0.5)
        yield "invalid", "ADC as T2", input_errors.substitute_t2(case, "adc")
    if case.adc and case.hbv:
        yield "seen", "b = 0 as high-b", input_errors.substitute_low_b(case)
        yield "invalid", "high-b as T2", input_errors.substitute_t2(case, "hbv")


def summarize_results(
    results: Sequence[tuple[LabeledCase, CaseResult | Refusal]],
) -> QualityControlTables:
    """Count the outcomes. A pooled interval resamples patients, who have several trials each."""
    by_collection = {"all": [result for _, result in results]}
    trials_by_patient: dict[str, list[Trial]] = {}
    trials_by_corruption: dict[str, list[Trial]] = {}
    for case, result in results:
        by_collection.setdefault(case.collection, []).append(result)
        for trial in () if isinstance(result, Refusal) else result.trials:
            trials_by_patient.setdefault(min(case.patient_ids), []).append(trial)
            trials_by_corruption.setdefault(trial.corruption, []).append(trial)

    def pool_trials(is_selected: Callable[[Trial], bool]) -> Estimate | None:
        counts = []
        for trials in trials_by_patient.values():
            harmed = (trial for trial in trials if trial.is_harmed and trial.group != "invalid")
            if noticed := [trial.is_noticed for trial in harmed if is_selected(trial)]:
                counts.append((sum(noticed), len(noticed)))
        return bootstrap_totals(counts, lambda sums: sums[0] / sums[1]) if counts else None

    return QualityControlTables(
        clean_failures={
            case.name: result.message
            if isinstance(result, Refusal)
            else " ".join(result.clean_flags)
            for case, result in results
            if isinstance(result, Refusal) or result.clean_flags
        },
        clean={name: _summarize_clean(items) for name, items in by_collection.items()},
        corruptions={
            name: _summarize_trials(trials) for name, trials in sorted(trials_by_corruption.items())
        },
        pooled={
            "all": pool_trials(lambda _: True),
            "seen": pool_trials(lambda trial: trial.group == "seen"),
            "held out": pool_trials(lambda trial: trial.group == "held out"),
            "only those that lose a cancer": pool_trials(lambda trial: trial.is_cancer_lost),
        },
    )


def _summarize_clean(results: Sequence[CaseResult | Refusal]) -> CleanRow:
    flags = [result.clean_flags for result in results if isinstance(result, CaseResult)]
    return CleanRow(
        refused_count=len(results) - len(flags),
        flagged=estimate_proportion(sum(map(bool, flags)), len(results)),
        flag_counts=dict(Counter(code for codes in flags for code in codes).most_common()),
    )


def _summarize_trials(trials: Sequence[Trial]) -> CorruptionRow:
    noticed = [trial.is_noticed for trial in trials if trial.is_harmed]
    return CorruptionRow(
        group=trials[0].group,
        scan_count=len(trials),
        harmed_count=len(noticed),
        refused_count=sum(trial.flags is None for trial in trials),
        noticed=estimate_proportion(sum(noticed), len(noticed)) if noticed else None,
    )


def format_quality_control_tables(tables: QualityControlTables) -> str:
    """Return the tables as Markdown."""
    clean: list[Row] = [
        [
            name,
            row.flagged.n,
            row.refused_count,
            row.flagged,
            ", ".join(f"`{code}` {count}" for code, count in row.flag_counts.items()),
        ]
        for name, row in tables.clean.items()
    ]
    pooled: list[Row] = [
        [name, estimate.n, estimate] for name, estimate in tables.pooled.items() if estimate
    ]
    rows = sorted(tables.corruptions.items(), key=lambda item: item[1].group, reverse=True)
    corruptions: list[Row] = [
        [name, row.group, row.scan_count, row.harmed_count, row.refused_count, row.noticed]
        for name, row in rows
    ]
    sections = (
        format_table(
            "**Clean real scans**, analyzed by networks that did not train on the patient. The "
            "limits and the anatomy classifier were set on these scans, so new scans may be "
            "flagged more often. Intervals are 95%.",
            ["Data set", "n", "Refused", "Fraction flagged", "Flags"],
            clean,
        ),
        format_table(
            "**Simulated corruptions of real scans.** A scan is harmed if it is refused, loses a "
            f"marked cancer, or loses {MAX_DICE_LOSS} of Dice. Held-out kinds were not used to set "
            "any rule. Invalid inputs are not pooled.",
            ["Corruptions", "Patients with a harmed scan", "Harmed scans flagged or refused"],
            pooled,
        ),
        format_table(
            "**Simulated corruptions, by kind.** Changes to diffusion alone and input errors are "
            "applied only where the clean scan marks a cancer.",
            ["Corruption", "Group", "Scans", "Harmed", "Refused", "Harmed: flagged or refused"],
            corruptions,
            digits=2,
        ),
    )
    return "\n".join(sections)
