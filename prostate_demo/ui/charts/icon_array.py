"""A cohort's outcomes as 100 men."""

from collections.abc import Mapping

from prostate_demo.evaluation.metrics.intervals import estimate_proportion
from prostate_demo.evaluation.metrics.patient_outcomes import PatientOutcome, scale_to_hundred
from prostate_demo.ui.colors import BLUE, GRAY, VERMILION

OUTCOME_STYLES = {
    PatientOutcome.TRUE_POSITIVE: ("cancer found", BLUE),
    PatientOutcome.FALSE_NEGATIVE: ("cancer missed", VERMILION),
    PatientOutcome.FALSE_POSITIVE: ("no cancer, false alarm", "#f0c030"),
    PatientOutcome.TRUE_NEGATIVE: ("no cancer, no mark", f"{GRAY}55"),
}


def format_icon_array(counts: Mapping[PatientOutcome, int]) -> str:
    """Return the HTML of 100 icons and their legend, with exact 95% intervals.

    Args:
        counts: The number of patients with each outcome, of which there is at least one.
    """
    icons, legend = [], []
    for outcome, icon_count in scale_to_hundred(counts).items():
        label, color = OUTCOME_STYLES[outcome]
        fraction = estimate_proportion(counts[outcome], sum(counts.values()))
        attributes = f'data-outcome="{outcome.name.lower()}" style="--color: {color}"'
        icons += [f'<span class="man" {attributes}></span>'] * icon_count
        legend.append(
            f'<div class="outcome" {attributes}><i></i><b>{icon_count}</b><span>{label} '
            f"<small>({100 * fraction.low:.0f} to {100 * fraction.high:.0f})</small></span></div>"
        )
    return (
        f'<div class="men" aria-hidden="true">{"".join(icons)}</div>'
        f'<div class="outcomes">{"".join(legend)}</div>'
    )
