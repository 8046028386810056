"""A case as one self-contained HTML page, and the part of it that a notebook shows."""

import io
import math

import PIL.Image

from prostate_demo.analysis import Analysis
from prostate_demo.detection.calibration import format_frequency
from prostate_demo.export.key_slices import render_key_slices
from prostate_demo.export.report import NOTICE
from prostate_demo.export.templating import encode_data_url, load_template, render_template
from prostate_demo.export.wording import describe_thresholds
from prostate_demo.imaging.case import ROLE_NAMES


def preload_html_report() -> None:
    """Compile the templates and import the JPEG encoder, which the first report would wait for."""
    for name in ("page.html", "case_report.html", "case_findings.html"):
        load_template(name)
    PIL.Image.preinit()


def render_html_report(analysis: Analysis) -> str:
    """Return report.html."""
    return render_template(
        "case_report.html",
        **_build_summary_context(analysis),
        key_slices=render_key_slices(analysis),
        encode_jpeg=_encode_jpeg,
        role_names=ROLE_NAMES,
        shift_distance_mm=math.hypot(*analysis.diffusion_shift_mm),
    )


def render_html_summary(analysis: Analysis) -> str:
    """Return the report's findings as an HTML fragment without images."""
    return render_template("case_notebook.html", **_build_summary_context(analysis))


def _build_summary_context(analysis: Analysis) -> dict[str, object]:
    flag_messages = {flag.message for flag in analysis.quality.flags}
    return {
        "analysis": analysis,
        "notice": NOTICE,
        "other_warnings": [text for text in analysis.warnings if text not in flag_messages],
        "thresholds": describe_thresholds(analysis.thresholds),
        "format_frequency": format_frequency,
    }


def _encode_jpeg(image: PIL.Image.Image) -> str:
    image.save(file := io.BytesIO(), "JPEG", quality=90, subsampling=0)
    return encode_data_url(file.getvalue(), "image/jpeg")
