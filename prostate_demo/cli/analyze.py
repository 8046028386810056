"""`prostate-demo analyze`."""

__lazy_modules__ = [
    "prostate_demo",
    "prostate_demo.cli.console",
    "prostate_demo.detection.calibration",
    "prostate_demo.export.batch",
    "prostate_demo.export.dicom_seg",
    "prostate_demo.export.picai_maps",
    "prostate_demo.export.report",
    "prostate_demo.export.summary",
    "prostate_demo.export.wording",
    "prostate_demo.io.image_files",
    "prostate_demo.io.loading",
    "prostate_demo.pipeline",
]

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from prostate_demo import distributed
from prostate_demo.cli.console import create_progress_bar, stderr_console, stdout_console
from prostate_demo.cli.options import EXIT_INVALID_INPUT, Device, WeightsSource
from prostate_demo.cli.process import suspend_garbage_collection
from prostate_demo.detection.calibration import format_frequency
from prostate_demo.errors import ProstateDemoError
from prostate_demo.export.batch import Batch
from prostate_demo.export.dicom_seg import require_highdicom
from prostate_demo.export.picai_maps import copy_detection_maps
from prostate_demo.export.report import Report, read_report
from prostate_demo.export.summary import SummaryRow, find_summary, update_summary
from prostate_demo.export.wording import describe_findings
from prostate_demo.io.image_files import read_labels
from prostate_demo.io.loading import get_case_name
from prostate_demo.pipeline import load_models

Series = Annotated[str | None, Option(help='A file, a DICOM series number, or "none".')]


def analyze_cases(
    paths: Annotated[
        list[Path],
        Argument(help="Directories of images or DICOM, zips, or T2 files.", metavar="cases"),
    ],
    out: Annotated[Path, Option(help="Each case's results go in a subdirectory of this one.")],
    device: Device = "auto",
    weights: WeightsSource = None,
    t2: Series = None,
    adc: Series = None,
    hbv: Series = None,
    gland: Annotated[
        Path | None,
        Option(help="A corrected outline, in place of the model's.", exists=True, dir_okay=False),
    ] = None,
    smooth: Annotated[bool, Option("--smooth", help="Smooth slices predicted to be poor.")] = False,
    dicom_seg: Annotated[
        bool, Option("--dicom-seg", help="Also write a DICOM SEG, which names the patient.")
    ] = False,
) -> None:
    """Outline the gland and mark lesions. Exits with 2 if a case or its SEG was refused."""
    series_choices = {"t2": t2, "adc": adc, "hbv": hbv}
    for option, value in (series_choices | {"gland": gland}).items():
        if len(paths) > 1 and value and Path(value).is_file():
            raise ProstateDemoError(
                f"--{option} {value} is one patient's file, but {len(paths)} cases were given: "
                "give only that case."
            )
    with suspend_garbage_collection():  # the first use of the lazy imports
        if dicom_seg:
            require_highdicom()
        labels = read_labels(gland) if gland else None
        batch = Batch(load_models(weights, device), out, series_choices, smooth, dicom_seg, labels)

    indices = _select_indices_for_rank(paths)
    rows: dict[int, SummaryRow] = {}
    is_complete = True
    with create_progress_bar() as progress:
        task = progress.add_task("Analyzing", total=len(indices), note="", visible=len(indices) > 1)
        for index, row in zip(indices, batch.run(paths[index] for index in indices), strict=True):
            rows[index] = row
            if row.directory_name is None:
                stderr_console.print(f"{row.case}: {row.message}")
                is_complete = False
            else:
                report = read_report(out / row.directory_name)
                _print_result(row, report, out / row.directory_name)
                is_complete &= not (dicom_seg and report.dicom_seg_error)
            progress.advance(task)
    for other_rows in distributed.all_gather_objects(rows):
        rows |= other_rows
    distributed.destroy_process_group()

    if distributed.get_rank() == 0 and (len(paths) > 1 or find_summary(out).exists()):
        ordered = [rows[index] for index in sorted(rows)]
        stdout_console.print(f"Summary: {update_summary(out, ordered)}")
        copy_detection_maps(out, [row.directory_name for row in ordered if row.directory_name])
    if not is_complete:
        raise typer.Exit(EXIT_INVALID_INPUT)


def _select_indices_for_rank(paths: list[Path]) -> list[int]:
    """Cases of one name go to one process, which numbers their directories in order."""
    names = [get_case_name(path).casefold() for path in paths]
    world_size = distributed.get_world_size()
    ranks = {name: index % world_size for index, name in enumerate(dict.fromkeys(names))}
    return [index for index, name in enumerate(names) if ranks[name] == distributed.get_rank()]


def _print_result(row: "SummaryRow", report: "Report", directory: Path) -> None:
    gland = f"gland {report.gland_volume_ml:.0f} ml{' (edited)' if report.edited else ''}"
    findings = describe_findings(report.reported_lesions, report.quality_flags)
    stdout_console.print(f"{row.case}: {gland}, {findings} -> {directory}")
    stdout_console.print(f"  {row.inputs}")
    if report.cancer_probability is not None and not report.quality_flags:
        frequency = format_frequency(report.cancer_probability, "men")
        stdout_console.print(f"  {frequency}, among {report.calibration_cohort}")
    if row.message:
        stderr_console.print(f"  {row.message}")
