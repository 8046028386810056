"""Markdown tables, for the terminal, the model card and the app alike."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from prostate_demo.evaluation.metrics.froc import FALSE_POSITIVE_RATES
from prostate_demo.evaluation.metrics.intervals import Estimate
from prostate_demo.io.atomic import write_atomically
from prostate_demo.weights.manifest import MODEL_CARD

METRIC_NAMES = ("Dice", "Mean surface distance, mm", "HD, mm", "HD95, mm")
RATE_NAMES = [f"{rate:g}" for rate in FALSE_POSITIVE_RATES]
MEASURE_NAMES = {
    "mean_probability": "Mean probability",
    "probability_std": "Spread",
    "pairwise_dice": "Pairwise Dice",
}
VARIANT_NAMES = {
    "detector": "This app's detector",
    "baseline": "Baseline: bright on high-b",
    "unet": "U-Net",
    "gcsa": "U-Net + GCSA",
    "gcsa-ec": "U-Net + GCSA + EC loss",
    "glcsa-ec": "U-Net + GLCSA + EC loss",
    "mc-dropout": "U-Net + GLCSA, MC dropout",
    "extras": "GLCSA + EC loss + our extras",
    "simulated": "The extras + simulated lesions",
    "no-zones": "The detector without zones",
    "no-prior": "The detector without its prior",
    "replica-1": "The extras, second seed",
    "replica-2": "The extras, third seed",
    "single-center": "The extras, from one hospital",
    "single-center-mc-dropout": "MC dropout, from one hospital",
    "unet3d": "3D U-Net",
    "residual": "3D residual U-Net",
    "se-resunet": "3D SE-ResUNet",
    "attention": "3D attention U-Net",
    "vnet": "V-Net",
    "voxresnet": "VoxResNet",
    "unetr": "UNETR",
}

type Row = Sequence[str | float | Estimate | None]


def format_table(title: str, heading: Sequence[str], rows: Iterable[Row], digits: int = 3) -> str:
    """Return `title` and a table. An estimate above 1 gets two digits, and None an empty cell."""

    def format_cell(value: str | float | Estimate | None) -> str:
        if isinstance(value, Estimate):
            return value.to_text(digits if abs(value.value) < 1.005 else 2)
        if isinstance(value, float):
            return f"{value:.{digits}f}"
        return "" if value is None else str(value)

    lines = [heading, ["---"] * len(heading), *([*map(format_cell, row)] for row in rows)]
    return f"{title}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)


def update_model_card(directory: Path, section: str, markdown: str) -> None:
    """Replace the text between a section's markers in the model card, or append the section."""
    path = directory / MODEL_CARD
    card = path.read_text("utf-8") if path.exists() else "# Model card\n"
    start, end = f"<!-- {section} tables -->", f"<!-- end of {section} tables -->"
    block = f"{start}\n{markdown}{end}"
    card, match_count = re.subn(f"{start}.*{end}", lambda _: block, card, flags=re.DOTALL)
    write_atomically(path, (card if match_count else f"{card}\n{block}\n").encode())
