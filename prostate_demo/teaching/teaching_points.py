"""Sentences about a case, generated from its answer key so that they hold for any weights."""

from collections.abc import Sequence

from prostate_demo.teaching.answer_key import AnswerKey, Finding
from prostate_demo.teaching.reader_study import list_false_alarms, tally_marks
from prostate_demo.teaching.responses import Mark, ModelResult


def format_count(count: int, noun: str) -> str:
    """Return, for example, "no false alarm", "1 false alarm" or "2 false alarms"."""
    return f"{count or 'no'} {noun}{'s' * (count > 1)}"


def describe_reading(marks: Sequence[Mark], cancer_count: int | None) -> str:
    """Return a predicate such as "found 1 of 2 cancers and raised 1 false alarm"."""
    if cancer_count is None:
        return f"made {format_count(len(marks), 'mark')}"
    tally = tally_marks(marks, cancer_count)
    false_alarms = format_count(tally.false_alarm_count, "false alarm")
    if not cancer_count:
        return f"raised {false_alarms}" if marks else "correctly marked nothing"
    if cancer_count == 1:
        detection = "found the cancer" if tally.hit_count else "missed the cancer"
    else:
        detection = f"found {tally.hit_count} of {cancer_count} cancers"
    return f"{detection} and raised {false_alarms}" if tally.false_alarm_count else detection


def generate_teaching_point(key: AnswerKey) -> str:
    """Return what the model did on this case and what follows from it, as plain text."""
    result = key.result
    if key.score_threshold is None:
        return "This scan has no diffusion image, so the model did not look for cancer."
    if result.cancer_count is None:
        return "This case has no reference, so nobody's marks can be scored."
    sentences = [f"The model {describe_reading(result.marks, result.cancer_count)}."]
    cancers = [finding for finding in key.findings if finding.is_cancer]
    if missed := [cancer for cancer in cancers if not cancer.model_marks]:
        sentences.append(_explain_miss(missed[0], key.score_threshold))
    if false_alarms := list_false_alarms(result.marks):
        sentences += _explain_false_alarms(false_alarms, key.findings)
    if not missed and not false_alarms:
        sentences += _describe_margin(key, key.score_threshold)
    return " ".join(sentences)


def describe_corruption_effect(kind: str, corrupted: ModelResult, original: ModelResult) -> str:
    """Compare the model's answers with and without the simulated artifact `kind`."""
    before = describe_reading(original.marks, original.cancer_count)
    after = describe_reading(corrupted.marks, corrupted.cancer_count)
    if set(corrupted.quality_flags) - set(original.quality_flags):
        warning = "The quality check flagged the scan."
    else:
        warning = "The quality check raised no new flag, so only the images could warn you."
    effect = "did the same" if before == after else before
    return f"This scan has a simulated artifact: {kind}. Without it, the model {effect}. {warning}"


def describe_grade(finding: Finding) -> str:
    """Return a short label such as "ISUP 3" or "benign biopsy"; empty if nothing is known."""
    if finding.isup is None:
        return "" if finding.is_cancer else "no cancer known"
    if finding.isup == 0:
        return "benign biopsy"
    return f"ISUP {finding.isup}" + ("" if finding.is_cancer else ", not significant")


def describe_radiologist(finding: Finding) -> str:
    """Return a sentence on what the radiologist reported; empty where there is no report."""
    if finding.is_reported is None:
        return ""
    if not finding.is_reported:
        return "The radiologist did not report it."
    if finding.pirads is None:
        return "The radiologist reported it."
    return f"The radiologist gave it PI-RADS {finding.pirads}."


def _describe_margin(key: AnswerKey, score_threshold: float) -> list[str]:
    """For a correct answer: how far the threshold could move before it became a wrong one."""
    if scores := [finding.best_score or 0 for finding in key.findings if finding.is_cancer]:
        missed = "this cancer" if len(scores) == 1 else "a cancer"
        change = f"With one above {min(scores):.2f}, it would miss {missed}."
    elif key.best_unreported_score is not None:
        change = f"With one below {key.best_unreported_score:.2f}, it would raise a false alarm."
    else:
        return []
    return [f"Its threshold is a score of {score_threshold:.2f}.", change]


def _explain_miss(cancer: Finding, score_threshold: float) -> str:
    if cancer.best_score is None:
        cause = f"It had no candidate on {cancer.name.lower()} at all"
    elif cancer.best_score < score_threshold:
        cause = (
            f"Its score on {cancer.name.lower()} was {cancer.best_score:.2f}, "
            f"short of the threshold of {score_threshold:.2f}"
        )
    else:
        cause = f"It was too uncertain to report {cancer.name.lower()}"
    return f"{cause}: no mark does not mean no cancer."


def _explain_false_alarms(false_alarms: Sequence[Mark], findings: Sequence[Finding]) -> list[str]:
    shared_names = [
        finding.name.replace("Finding", "finding")
        + (f" (PI-RADS {finding.pirads})" if finding.pirads else "")
        for finding in findings
        if finding.model_marks and not finding.is_cancer
    ]
    sentences = []
    if shared_names:
        noun = "alarm" if len(shared_names) == 1 else "alarms"
        sentences.append(
            f"The radiologist shared its false {noun} on {' and '.join(shared_names)}."
        )
    highest_score = max(mark.score or 0 for mark in false_alarms)
    if any(
        finding.is_cancer and finding.model_marks and (finding.best_score or 0) <= highest_score
        for finding in findings
    ):
        sentences.append("A false alarm outscored a cancer, so no threshold can separate them.")
    return sentences or ["A mark is a reason to look, not proof of cancer."]
