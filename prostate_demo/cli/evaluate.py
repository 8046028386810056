"""`prostate-demo evaluate`."""

__lazy_modules__ = [
    "prostate_demo.cli.console",
    "prostate_demo.datasets.layouts",
    "prostate_demo.evaluation.experiments.case_evaluation",
    "prostate_demo.evaluation.experiments.pipeline_evaluation",
    "prostate_demo.evaluation.experiments.runner",
    "prostate_demo.evaluation.prediction_files",
    "prostate_demo.evaluation.report.page",
    "prostate_demo.evaluation.report.tables",
    "prostate_demo.export.output_lock",
    "prostate_demo.io.atomic",
    "prostate_demo.pipeline",
    "pydantic",
]

import itertools
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Annotated

from pydantic import TypeAdapter
from typer import Option

from prostate_demo.cli.console import (
    create_progress_bar,
    print_tables,
    stderr_console,
    stdout_console,
)
from prostate_demo.cli.options import DataDirectory, Device, WeightsSource
from prostate_demo.datasets.layouts import LabeledCase, find_cases
from prostate_demo.errors import DataError
from prostate_demo.evaluation.experiments.case_evaluation import CaseEvaluation, evaluate_case
from prostate_demo.evaluation.experiments.pipeline_evaluation import (
    CollectionScores,
    encode_evaluation_csv,
    summarize_collections,
)
from prostate_demo.evaluation.experiments.runner import Refusal, map_cases, select_unseen_cases
from prostate_demo.evaluation.prediction_files import KIND_NAMES, PredictionIndex, index_predictions
from prostate_demo.evaluation.report.page import render_evaluation_report
from prostate_demo.evaluation.report.tables import build_case_table, build_score_tables
from prostate_demo.export.output_lock import lock_output_directory
from prostate_demo.io.atomic import write_atomically
from prostate_demo.pipeline import Models, load_models


def evaluate_cases(
    data: DataDirectory,
    out: Annotated[
        Path | None, Option(help="Also write evaluation.csv, .json and .html here.")
    ] = None,
    predictions: Annotated[
        Path | None,
        Option(help="Another model's gland masks and lesion maps, to score beside ours."),
    ] = None,
    device: Device = "auto",
    weights: WeightsSource = None,
) -> None:
    """Score the weights on labeled cases, each with the networks that did not train on it."""
    all_cases = find_cases(data)
    labeled = [case for case in all_cases if case.labels or case.findings_lps is not None]
    if not labeled:
        raise DataError(f"{data} has no labeled case: see docs/datasets.md for the layouts.")
    notes, errors, index = [], [], None
    if predictions:
        index = index_predictions(predictions, [case.name for case in all_cases])
        notes.append(_describe_predictions(predictions, index, labeled[0].name))
        errors += [f"{path} matches no case, and was not scored." for path in index.unmatched]
    models = load_models(weights, device)
    cases = select_unseen_cases(labeled, models)
    if not cases:
        raise DataError(
            f"The weights learned from all {len(labeled)} labeled cases in {data}: "
            "give other patients, or other --weights."
        )
    unseen_names = {case.name for case in cases}
    if seen_names := [case.name for case in labeled if case.name not in unseen_names]:
        notes.append(f"Left out, since the weights learned from them: {', '.join(seen_names)}")
    for note in notes:
        stdout_console.print(f"{note}\n")

    evaluations = _evaluate_with_progress(cases, models, index)
    for evaluation in evaluations:
        messages = filter(None, (evaluation.refusal, *evaluation.prediction_errors))
        errors += [f"{evaluation.case.name}: {message}" for message in messages]
    scores = summarize_collections(evaluations)
    for name, collection in scores.items():
        case_table = build_case_table([e for e in evaluations if e.case.collection == name])
        tables = (table.to_markdown() for table in (case_table, *build_score_tables(collection)))
        print_tables("\n".join([f"## {name}\n", *tables]))
    for error in errors:
        stderr_console.print(error)

    if output_directory := out or (predictions and _find_unused_directory()):
        page = render_evaluation_report(scores, evaluations, notes, errors)
        contents = {
            "evaluation.csv": encode_evaluation_csv(evaluations, index is not None),
            "evaluation.json": TypeAdapter(dict[str, CollectionScores]).dump_json(scores, indent=1),
            "evaluation.html": page.encode(errors="replace"),
        }
        with lock_output_directory(output_directory):
            for filename, content in contents.items():
                write_atomically(output_directory / filename, content)
        stdout_console.print(f"Report: {output_directory / 'evaluation.html'}")


def _describe_predictions(directory: Path, index: "PredictionIndex", example_name: str) -> str:
    """Say how the files were interpreted. Raises `DataError` if none belongs to a case."""
    counts = Counter(
        kind for files in index.files_by_case.values() for kind in {file.kind for file in files}
    )
    if not counts:
        example = f" ({index.unmatched[0].name}, for example)" if index.unmatched else ""
        raise DataError(
            f"No file in {directory} is named after a case{example}: use names such as "
            f"{example_name}.nii.gz or {example_name}_detection_map.nii.gz."
        )
    parts = " and ".join(f"{KIND_NAMES[kind]}s for {counts[kind]}" for kind in sorted(counts))
    return f'The other model, "{directory.resolve().name}", has {parts} of the cases.'


def _evaluate_with_progress(
    cases: "list[LabeledCase]", models: "Models", index: "PredictionIndex | None"
) -> "list[CaseEvaluation]":
    with create_progress_bar() as progress:
        task = progress.add_task("Evaluating", total=len(cases), note="")
        results = map_cases(partial(evaluate_case, index), cases, models)
        return [
            CaseEvaluation(case, refusal=result.message) if isinstance(result, Refusal) else result
            for case, result in progress.track(results, len(cases), task_id=task)
        ]


def _find_unused_directory() -> Path:
    names = itertools.chain(["evaluation"], (f"evaluation-{n}" for n in itertools.count(2)))
    return next(path for path in map(Path, names) if not path.exists())
