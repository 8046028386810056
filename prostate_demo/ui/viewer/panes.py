"""What a pane shows, and builders for the usual panes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from prostate_demo.analysis import Analysis
from prostate_demo.detection.calibration import format_frequency
from prostate_demo.detection.candidates import Thresholds
from prostate_demo.detection.lesions import Lesion
from prostate_demo.detection.result import Detection
from prostate_demo.imaging.case import ROLE_NAMES, Role
from prostate_demo.imaging.geometry import Floats, convert_lps_to_corner_mm
from prostate_demo.ui.colors import GLAND, ORANGE, REFERENCE, REFERENCE_GLAND
from prostate_demo.ui.state.catalog import AnalyzedCase
from prostate_demo.ui.viewer.layers import Layer, Layers
from prostate_demo.ui.viewer.sectors import locate_sector
from prostate_demo.ui.viewer.state import Point


@dataclass(frozen=True)
class Outline:
    """The contour of `layer` at 0.5."""

    layer: Layer
    label: str
    color: str
    width: float = 1.6


@dataclass(frozen=True)
class BoxOverlay:
    """A box between two corners, in mm from the T2's corner."""

    low: Floats
    high: Floats
    label: str
    color: str
    width: float = 1.6


@dataclass(frozen=True)
class Tint:
    """The nonzero voxels of `layer`, filled with one color."""

    layer: Layer
    label: str
    color: str


@dataclass(frozen=True)
class Heatmap:
    """A color ramp, independent of the thresholds. The end labels default to the layer's range."""

    layer: Layer
    label: str
    ramp: Literal["sequential", "diverging", "uncertainty"] = "sequential"
    low_label: str = ""
    high_label: str = ""


@dataclass(frozen=True)
class Annotation:
    """A point in every pane. `label` is drawn beside it, and `legend` names its kind."""

    point: Point | Floats
    label: str = ""
    legend: str = "Reference finding"
    color: str = REFERENCE
    symbol: Literal["diamond", "dot", "cross"] = "diamond"


@dataclass(frozen=True)
class Pane:
    """One image and what is drawn over it."""

    title: str
    image: Layer
    synthetic: bool
    outlines: Sequence[Outline] = ()
    boxes: Sequence[BoxOverlay] = ()
    overlay: dict[str, Layer] | None = None  # from `Layers.pack_detection`
    tints: Sequence[Tint] = ()
    heatmap: Heatmap | None = None
    markers: Sequence[dict[str, Any]] = ()
    thresholds: Thresholds | None = None  # fixed for this pane; None follows the sliders
    zones: Outline | None = None  # drawn on request
    not_assessed: Layer | None = None
    flags: Sequence[str] = ()  # shown above the viewer


def build_image_pane(case: AnalyzedCase, role: Role, title: str = "") -> Pane:
    """Return one sequence alone. `title` defaults to its name."""
    return Pane(title or ROLE_NAMES[role], case.layers.images[role], case.analysis.case.synthetic)


def build_blind_panes(case: AnalyzedCase) -> list[Pane]:
    """Return the sequences, with nothing from the model's answer or the reference."""
    return [build_image_pane(case, role) for role in case.layers.images]


def build_model_pane(
    layers: Layers, title: str, image: Layer, outlines: Sequence[Outline] = ()
) -> Pane:
    """Return `image` under the answer in `layers.analysis`, with any further `outlines`."""
    analysis = layers.analysis
    gland_label = "Gland (edited)" if analysis.is_edited else "Gland (model)"
    return Pane(
        title,
        image,
        analysis.case.synthetic,
        [Outline(layers.gland, gland_label, GLAND), *outlines],
        overlay=layers.overlay,
        markers=[_build_marker(analysis, lesion) for lesion in analysis.lesions],
        zones=Outline(layers.transition_zone, "Transition zone", ORANGE, 1.2),
        not_assessed=layers.not_assessed,
        flags=[flag.message for flag in analysis.quality.flags],
    )


def build_detection_pane(
    case: AnalyzedCase,
    title: str,
    detection: Detection,
    role: Role = "t2",
    outlines: Sequence[Outline] = (),
    thresholds: Thresholds | None = None,
) -> Pane:
    """Return a model pane that shows `detection` in place of the case's own."""
    return replace(
        build_model_pane(case.layers, title, case.layers.images[role], outlines),
        overlay=case.layers.pack_detection(detection),
        markers=[_build_marker(case.analysis, lesion) for lesion in detection.lesions],
        thresholds=thresholds,
    )


def build_answer_panes(case: AnalyzedCase, *, reference: bool = True) -> list[Pane]:
    """Return the model's answer, with the reference's outlines if `reference` is set.

    Only the T2 carries the overlay, so that diffusion stays readable.
    """
    t2_names, diffusion_names = (["gland", "lesions"], ["lesions"]) if reference else ([], [])
    layers = case.layers
    t2_pane = build_model_pane(
        layers, ROLE_NAMES["t2"], layers.images["t2"], build_reference_outlines(case, t2_names)
    )
    outlines = [t2_pane.outlines[0], *build_reference_outlines(case, diffusion_names)]
    return [
        t2_pane
        if role == "t2"
        else replace(t2_pane, title=ROLE_NAMES[role], image=image, outlines=outlines, overlay=None)
        for role, image in layers.images.items()
    ]


def build_reference_outlines(case: AnalyzedCase, names: Sequence[str]) -> list[Outline]:
    """Return the outlines among `names` ("gland", "lesions") that the case's reference has."""
    entry = case.entry
    styles = {
        "gland": (
            "Reference gland" + " (model-labelled)" * entry.gland_is_model_labelled,
            REFERENCE_GLAND,
            0.9,
        ),
        "lesions": ("Reference cancer" + ", as a sphere" * entry.points_only, REFERENCE, 2.0),
    }
    layers = case.reference_layers
    return [Outline(layers[name], *styles[name]) for name in names if name in layers]


def list_unflagged_warnings(analysis: Analysis) -> list[str]:
    """Return the warnings that a model pane does not already show as quality flags."""
    flag_messages = {flag.message for flag in analysis.quality.flags}
    return [warning for warning in analysis.warnings if warning not in flag_messages]


def _build_marker(analysis: Analysis, lesion: Lesion) -> dict[str, Any]:
    position = locate_sector(lesion, analysis.segmentation.gland)
    sector, probability = position.sector, lesion.probability
    return {
        "point": convert_lps_to_corner_mm(analysis.case.t2.grid, lesion.point_lps),
        "frequency": None if probability is None else format_frequency(probability, "marks"),
        "location": f"{sector.zone}, {lesion.side} {lesion.level} ({sector.name})",
        "angle": position.angle,
        "radius": position.radius,
        "rank": lesion.rank,
        "reported": lesion.reported,
        "level": lesion.level,
        "score": lesion.score,
        "uncertainty": lesion.uncertainty,
        "disagreement": lesion.disagreement,
        "diameter_mm": lesion.diameter_mm,
        "adc": lesion.adc,
    }
