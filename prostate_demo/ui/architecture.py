"""Describes the running networks for How it works. Every figure comes from their settings."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from torch import nn

from prostate_demo.detection.detector import Detector
from prostate_demo.pipeline import Models
from prostate_demo.segmentation.network import BOTTOM_DROPOUT, ENCODER_DILATION, DilatedUNet
from prostate_demo.segmentation.passes import PASS_COUNT
from prostate_demo.ui.charts.diagrams import format_flow, format_shape, format_unet_diagram

INPUT_LINE_LENGTH = 30
MAX_INPUT_LINES = 3
_ATTENTION_NAMES = {
    "glcsa": "global-local cross-slice attention",
    "gcsa": "global cross-slice attention",
}


def format_pipeline_flow(models: Models) -> str:
    """Return the HTML of the steps from a scan to its marks."""
    detector = models.detector
    steps = [
        ("Find the gland", "on the whole T2"),
        (f"Outline it {PASS_COUNT} times", "on different crops, and average"),
        *[("Align diffusion", "to the T2")] * detector.settings.registration,
        (
            "Score each voxel",
            f"by {len(detector.networks)} networks, and average"
            if len(detector.networks) > 1
            else "for cancer",
        ),
        ("Mark the peaks", "that pass the thresholds"),
        *[("Calibrate", "each score to a probability")] * (detector.calibration is not None),
    ]
    return format_flow(steps)


def format_segmenter_diagram(network: DilatedUNet) -> str:
    """Return the SVG of stage 2."""
    settings = network.settings
    stem_stride = (1, 2, 2) if settings.lightweight else (1, 1, 1)
    shapes = np.floor_divide(settings.size, np.cumprod([stem_stride, *network.pools], axis=0))
    return format_unet_diagram(
        "The segmenter's U-Net",
        ["A crop of the T2", format_shape(settings.size)],
        ["Two probabilities a voxel", "gland, peripheral zone"],
        [(settings.width * 2**level, shape) for level, shape in enumerate(shapes.tolist())],
        skip_label="",
        bottom_label=f"Dropout {BOTTOM_DROPOUT:.0%}",
    )


def describe_segmenter(networks: Sequence[DilatedUNet]) -> str:
    skips = "added to" if networks[0].settings.lightweight else "joined to"
    return (
        f"The outline comes from {_describe_ensemble(networks)}, after a U-Net like it has found "
        "the gland. Its convolutions are 3D, and the encoder's are dilated "
        f"by {ENCODER_DILATION} in plane. Each skip connection is {skips} the decoder's features. "
        "Dropout is off unless you choose it on Segment."
    )


def format_detector_diagram(detector: Detector) -> str | None:
    """Return the SVG of the detector, or None for one of the 3D comparison networks."""
    settings = detector.settings
    if settings.architecture != "unet2d":
        return None
    slices, rows, columns = settings.size
    names = textwrap.wrap(
        ", ".join(settings.channel_names),
        INPUT_LINE_LENGTH,
        max_lines=MAX_INPUT_LINES,
        placeholder=" \N{HORIZONTAL ELLIPSIS}",
    )
    attention = "" if settings.attention == "none" else settings.attention.upper()
    return format_unet_diagram(
        "The detector's U-Net",
        [f"{settings.channel_count} input maps", *names],
        ["Evidence for and against", "cancer, at each voxel"]
        if settings.evidential
        else ["A softmax score", "at each voxel"],
        [
            (settings.width * 2**level, (slices, rows >> level, columns >> level))
            for level in range(settings.levels)
        ],
        skip_label=attention,
        bottom_label=attention,
    )


def describe_detector(detector: Detector) -> str:
    settings = detector.settings
    sentences = [
        f"The score comes from {_describe_ensemble(detector.networks)}.",
        f"Inputs: {', '.join(settings.channel_names)}.",
    ]
    if settings.architecture != "unet2d":
        return " ".join([*sentences, f'Its architecture is the 3D "{settings.architecture}".'])
    sentences.append(f"Its convolutions are 2D, with {settings.normalization} normalization.")
    if name := _ATTENTION_NAMES.get(settings.attention):
        sentences.append(f"**{settings.attention.upper()}**, {name}, links the slices.")
    extras = {
        "each slice also receives its two neighbors": settings.adjacent_slices,
        "the last layer also receives the inputs": settings.input_skip,
        "brightness on high-b is added to the evidence": settings.high_b_prior,
    }
    if used := [text for text, is_used in extras.items() if is_used]:
        sentences.append(f"Not in the paper: {'; '.join(used)}.")
    return " ".join(sentences)


def get_detector_recipe(models: Models) -> dict[str, Any]:
    """Return the training settings that the manifest records for the detector."""
    return models.weights.manifest.networks[models.weights.list_members("detector")[0]].training


def _describe_ensemble(networks: Sequence[nn.Module]) -> str:
    parameter_count = sum(parameter.numel() for parameter in networks[0].parameters())
    size = f"{round(parameter_count, -3):,} parameters"
    if len(networks) == 1:
        return f"one network of {size}"
    return f"an ensemble of {len(networks)} networks of {size} each"
