"""Every file of a result, encoded in memory for a result directory or a download."""

import hashlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from time import perf_counter

from prostate_demo.analysis import Analysis
from prostate_demo.errors import CaseError
from prostate_demo.export.dicom_seg import DICOM_SEG, encode_dicom_seg
from prostate_demo.export.html_report import render_html_report
from prostate_demo.export.maps import collect_maps, encode_map
from prostate_demo.export.markers import encode_slicer_markers
from prostate_demo.export.report import REPORT, Report, build_report
from prostate_demo.export.tables import encode_lesions_csv, encode_slices_csv


@dataclass(frozen=True, slots=True)
class ResultFiles:
    """The content of each file by name, report.json included, and that report parsed."""

    contents: dict[str, bytes]
    report: Report


def encode_result_files(analysis: Analysis, *, with_dicom_seg: bool = False) -> ResultFiles:
    """Encode a result. If the SEG can't be written, `report.dicom_seg_error` gives the reason."""
    start = perf_counter()
    with ThreadPoolExecutor(2) as pool:  # deflate, SHA-256 and JPEG release the GIL
        page = pool.submit(render_html_report, analysis)
        base_report = pool.submit(build_report, analysis)
        maps = {
            f"{name}.nii.gz": pool.submit(encode_map, volume, analysis)
            for name, volume in collect_maps(analysis).items()
        }
    contents = {name: future.result() for name, future in maps.items()}
    contents["slices.csv"] = encode_slices_csv(analysis)
    contents["report.html"] = page.result().encode(errors="replace")
    if analysis.detection:
        contents["lesions.csv"] = encode_lesions_csv(analysis)
        contents["lesions.mrk.json"] = encode_slicer_markers(analysis)
    dicom_seg_error = None
    if with_dicom_seg:
        try:
            contents[DICOM_SEG] = encode_dicom_seg(analysis)
        except CaseError as error:
            dicom_seg_error = str(error)

    checksums = {name: hashlib.sha256(contents[name]).hexdigest() for name in sorted(contents)}
    seconds = {**analysis.seconds, "write": perf_counter() - start}
    seconds["total"] = sum(seconds.values())
    report = base_report.result().model_copy(
        update={
            "dicom_seg_error": dicom_seg_error,
            "files": checksums,
            "seconds": {step: round(value, 3) for step, value in seconds.items()},
        }
    )
    report_json = report.model_dump_json(indent=1, ensure_ascii=True).encode()
    return ResultFiles(contents | {REPORT: report_json}, report)
