"""Compares the analyses before and after a perturbation: the harm, and which signal noticed."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from prostate_demo.analysis import Analysis
from prostate_demo.detection.lesions import Lesion
from prostate_demo.evaluation.metrics.froc import find_hit_lesions
from prostate_demo.evaluation.metrics.overlap import compute_dice
from prostate_demo.imaging.geometry import Floats
from prostate_demo.imaging.volume import LabelMap

MIN_RELATIVE_INCREASE = 0.25  # of an uncertainty's mean, to count as noticing


@dataclass(frozen=True, slots=True)
class TargetOutcome:
    """The best reported candidate on one cancer, before and after. None if it is not marked."""

    name: str
    before: Lesion | None
    after: Lesion | None

    def describe(self) -> str:
        """Return one line of Markdown."""
        if self.before and self.after:
            scores = f"score {self.before.score:.2f} → {self.after.score:.2f}"
            return f"{self.name} is **still marked** ({scores})."
        if self.before:
            return f"{self.name} is **lost**: it was marked with score {self.before.score:.2f}."
        if self.after:
            return f"{self.name} is **now marked** (score {self.after.score:.2f})."
        return f"{self.name} is **not marked**, before or after."


@dataclass(frozen=True, slots=True)
class SignalChange:
    """The mean of an uncertainty map, before and after."""

    before: float
    after: float

    @property
    def has_increased(self) -> bool:
        return self.after > (1 + MIN_RELATIVE_INCREASE) * self.before

    def describe(self) -> str:
        """Return one line of Markdown."""
        outcome = "**noticed**" if self.has_increased else "silent"
        return f"{outcome} ({self.before:.3f} → {self.after:.3f})"


@dataclass(frozen=True, slots=True)
class Verdict:
    """What a perturbation did.

    Attributes:
        targets: Empty if no lesions were searched for.
        other_marker_counts: Reported candidates that hit no target, before and after.
        evidence: The evidential uncertainty; None without a detection.
        disagreement: The ensemble's; None without a detection, or for a single network.
        new_flags: The quality flags that the unchanged scan does not have.
        outline_dice: Between the glands before and after.
        shift_mm: How far registration moved the diffusion, compared with the unchanged scan.
    """

    targets: tuple[TargetOutcome, ...]
    other_marker_counts: tuple[int, int] | None
    evidence: SignalChange | None
    disagreement: SignalChange | None
    new_flags: tuple[str, ...]
    outline_dice: float
    shift_mm: float

    @property
    def is_silent_loss(self) -> bool:
        """Whether a marked target was lost, and no signal noticed."""
        signals = (self.evidence, self.disagreement)
        is_noticed = self.new_flags or any(signal.has_increased for signal in signals if signal)
        return not is_noticed and any(item.before and not item.after for item in self.targets)


def compare_analyses(
    before: Analysis, after: Analysis, targets: Mapping[str, Floats], region: LabelMap | None = None
) -> Verdict:
    """Return the verdict on a perturbation.

    Args:
        before: Of the unchanged scan.
        after: Of the perturbed scan.
        targets: Each cancer's name and its (n, 3) points in LPS.
        region: Where to average the uncertainties; by default, each analysis's searched region.
    """
    analyses, points = (before, after), list(targets.values())
    outcomes: tuple[TargetOutcome, ...] = ()
    other_marker_counts = evidence = disagreement = None
    if before.detection and after.detection:
        outcomes = tuple(
            TargetOutcome(name, _find_marker(before, target), _find_marker(after, target))
            for name, target in targets.items()
        )
        count_before, count_after = (
            sum(not find_hit_lesions(item.point_lps, points) for item in analysis.reported_lesions)
            for analysis in analyses
        )
        other_marker_counts = (count_before, count_after)
        means = [_average_uncertainties(analysis, region) for analysis in analyses]
        evidence, disagreement = (
            None if first is None or second is None else SignalChange(first, second)
            for first, second in zip(*means, strict=True)
        )
    shift_lps = np.subtract(after.diffusion_shift_mm, before.diffusion_shift_mm)
    return Verdict(
        targets=outcomes,
        other_marker_counts=other_marker_counts,
        evidence=evidence,
        disagreement=disagreement,
        new_flags=tuple(code for code in after.quality_flags if code not in before.quality_flags),
        outline_dice=compute_dice(after.gland.mask, before.gland.mask),
        shift_mm=float(np.linalg.norm(shift_lps)),
    )


def _find_marker(analysis: Analysis, target_lps: Floats) -> Lesion | None:
    markers = analysis.reported_lesions
    return next((item for item in markers if find_hit_lesions(item.point_lps, [target_lps])), None)


def _average_uncertainties(analysis: Analysis, region: LabelMap | None) -> list[float | None]:
    """Return the mean evidential uncertainty and the mean disagreement."""
    if not (detection := analysis.detection):
        return [None, None]
    mask = detection.searched & region.mask if region else detection.searched
    return [
        float(image.data[mask].mean()) if image and mask.any() else None
        for image in (detection.uncertainty, detection.disagreement)
    ]
