"""The sentences that the command line, the HTML report and the figure share."""

from collections.abc import Sequence

from prostate_demo.detection.candidates import Thresholds


def describe_findings(reported_count: int | None, quality_flags: Sequence[str] | None) -> str:
    """Return the number of lesions, never without the scan's quality flags.

    Args:
        reported_count: Candidates that pass the thresholds. None if detection did not run.
        quality_flags: The scan's flag codes. None if the scan was not checked.
    """
    flags = f"scan flagged ({', '.join(quality_flags)})" if quality_flags else ""
    if reported_count is None:
        return "; ".join(filter(None, ["lesions not looked for", flags]))
    if not flags:
        unchecked = " (scan quality not checked)" if quality_flags is None else ""
        return f"lesions {reported_count}{unchecked}"
    if reported_count == 0:
        return f"inconclusive: {flags}, so a cancer may have been missed"
    return f"lesions {reported_count}, but {flags}"


def describe_thresholds(thresholds: Thresholds) -> str:
    """Return the rule by which a candidate is reported."""
    return (
        f"score at least {thresholds.score:.3g}, uncertainty at most {thresholds.uncertainty:.3g}"
    )
