"""Analyzes many cases. The next is read, and the previous written, while one is in the networks."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from prostate_demo.analysis import Analysis
from prostate_demo.errors import CaseError
from prostate_demo.export.dicom_seg import DICOM_SEG
from prostate_demo.export.html_report import preload_html_report
from prostate_demo.export.report import Report, to_printable
from prostate_demo.export.result_directory import (
    clean_output_directory,
    resolve_result_directory,
    store_result_files,
)
from prostate_demo.export.result_files import encode_result_files
from prostate_demo.export.summary import SummaryRow, compute_source_key
from prostate_demo.imaging.case import Case
from prostate_demo.imaging.volume import LabelMap
from prostate_demo.io.loading import Choice, get_case_name, load_case
from prostate_demo.pipeline import Models
from prostate_demo.segmentation.quality import Smoothing


@dataclass(frozen=True, slots=True)
class Batch:
    """The options of `prostate-demo analyze`."""

    models: Models
    output_directory: Path
    series_choices: Mapping[str, Choice] = field(default_factory=dict)  # for `load_case`
    smooth: bool = False
    with_dicom_seg: bool = False
    gland: LabelMap | None = None  # a corrected outline, for a batch of one case

    def run(self, paths: Iterable[Path]) -> Iterator[SummaryRow]:
        """Yield each case's row, in order, once its result is on disk.

        A finished case is skipped, and a refused case does not stop the batch. At most three
        cases are in memory.

        Raises:
            OSError: A result can't be written.
        """
        clean_output_directory(self.output_directory)
        with ThreadPoolExecutor(1) as reader, ThreadPoolExecutor(1) as writer:
            writer.submit(preload_html_report)
            reads = ((path, reader.submit(self._read, path)) for path in paths)
            writes: deque[Future[SummaryRow]] = deque()
            current = next(reads, None)
            while current:
                (path, read), current = current, next(reads, None)
                writes.append(writer.submit(self._write, path, self._analyze(path, read.result())))
                while len(writes) > (1 if current else 0):
                    yield writes.popleft().result()

    def _read(self, path: Path) -> Case | SummaryRow:
        """Return the case, or its row if it is refused or already finished."""
        try:
            case = load_case(path, **self.series_choices)
        except CaseError as error:
            return _build_refusal(path, error)
        directory, report = resolve_result_directory(case, self.output_directory)
        if report and self._is_current(directory, report, case):
            row = SummaryRow.from_report(report, directory.name, compute_source_key(path))
            return row.model_copy(update={"case": to_printable(case.name)})
        return case

    def _analyze(self, path: Path, case: Case | SummaryRow) -> Analysis | SummaryRow:
        if isinstance(case, SummaryRow):
            return case
        try:
            return self.models.analyze(case, Smoothing() if self.smooth else None, gland=self.gland)
        except CaseError as error:
            return _build_refusal(path, error)

    def _write(self, path: Path, analysis: Analysis | SummaryRow) -> SummaryRow:
        if isinstance(analysis, SummaryRow):
            return analysis
        files = encode_result_files(analysis, with_dicom_seg=self.with_dicom_seg)
        directory = store_result_files(analysis.case, files, self.output_directory)
        return SummaryRow.from_report(files.report, directory.name, compute_source_key(path))

    def _is_current(self, directory: Path, report: Report, case: Case) -> bool:
        expected_files = {*report.files, *([DICOM_SEG] if self.with_dicom_seg else [])}
        return (
            self.gland is None
            and report.input_sha256 == case.digest
            and report.weights == self.models.checksums
            and report.smoothing == self.smooth
            and all((directory / name).is_file() for name in expected_files)
        )


def _build_refusal(path: Path, error: CaseError) -> SummaryRow:
    return SummaryRow(
        case=to_printable(get_case_name(path)),
        status="refused",
        message=to_printable(str(error)),
        source_key=compute_source_key(path),
    )
