"""Diagrams of the two U-Nets as SVG, drawn from the running weights' settings."""

from collections.abc import Sequence
from html import escape

from prostate_demo.ui.colors import BLUE, GRAY, GREEN, ORANGE

WIDTH, ROW_HEIGHT, HEADER_HEIGHT = 380, 54, 88
BLOCK_SIZE, TERMINAL_SIZE, LINK_SIZE = (100, 36), (172, 66), (84, 26)
LEVEL_INDENT = 7
LINE_HEIGHT = 14

type Point = tuple[float, float]


def format_unet_diagram(
    title: str,
    inputs: Sequence[str],
    outputs: Sequence[str],
    levels: Sequence[tuple[int, Sequence[int]]],
    skip_label: str,
    bottom_label: str,
) -> str:
    """Return the SVG of a U-Net: encoder on the left, decoder on the right.

    Args:
        title: The accessible name.
        inputs: Up to four lines of text for the input.
        outputs: The same for the output.
        levels: The feature count and the shape at each level, from the top down.
        skip_label: The module on each skip connection; empty for none.
        bottom_label: The module after the deepest level; empty for none.
    """
    shapes, arrows = [], []
    for center_x, lines, color in (
        (TERMINAL_SIZE[0] / 2 + 1, inputs, GRAY),
        (WIDTH - TERMINAL_SIZE[0] / 2 - 1, outputs, GREEN),
    ):
        shapes.append(
            _format_box((center_x, TERMINAL_SIZE[1] / 2 + 1), TERMINAL_SIZE, lines, color)
        )
    half_width, half_height = BLOCK_SIZE[0] / 2, BLOCK_SIZE[1] / 2
    previous_bottom = TERMINAL_SIZE[1] + 1.0
    for level, (feature_count, shape) in enumerate(levels):
        left_x = half_width + 1 + LEVEL_INDENT * level
        right_x, y = WIDTH - left_x, HEADER_HEIGHT + half_height + ROW_HEIGHT * level
        is_bottom = level == len(levels) - 1
        lines = (f"{feature_count} features", format_shape(shape))
        shapes.append(_format_box((left_x, y), BLOCK_SIZE, lines, BLUE))
        arrows.append([(left_x, previous_bottom), (left_x, y - half_height)])
        start_x = left_x + half_width
        if label := bottom_label if is_bottom else skip_label:
            shapes.append(_format_box((WIDTH / 2, y), LINK_SIZE, [label], ORANGE))
            arrows.append([(start_x, y), ((WIDTH - LINK_SIZE[0]) / 2, y)])
            start_x = (WIDTH + LINK_SIZE[0]) / 2
        if is_bottom:
            arrows.append([(start_x, y), (right_x, y), (right_x, previous_bottom)])
        else:
            shapes.append(_format_box((right_x, y), BLOCK_SIZE, lines, BLUE))
            arrows.append([(start_x, y), (right_x - half_width, y)])
            arrows.append([(right_x, y - half_height), (right_x, previous_bottom)])
        previous_bottom = y + half_height
    paths = "".join(
        f'<path marker-end="url(#arrow)" d="M{" ".join(f"{x:g},{y:g}" for x, y in points)}"/>'
        for points in arrows
    )
    return (
        f'<div><svg class="network" role="img" aria-label="{escape(title)}" '
        f'viewBox="0 0 {WIDTH} {previous_bottom + 2:g}">'
        '<marker id="arrow" orient="auto" refX="6" refY="2.5" markerWidth="6" markerHeight="5">'
        f'<path d="M0,0 6,2.5 0,5z"/></marker>{paths}{"".join(shapes)}</svg></div>'
    )


def format_flow(steps: Sequence[tuple[str, str]]) -> str:
    """Return the HTML of a row of boxes joined by arrows, from (heading, detail) pairs."""
    items = "".join(f"<div><b>{escape(name)}</b>{escape(detail)}</div>" for name, detail in steps)
    return f'<div class="flow">{items}</div>'


def format_shape(shape: Sequence[int]) -> str:
    return " \N{MULTIPLICATION SIGN} ".join(map(str, shape))


def _format_box(center: Point, size: Point, lines: Sequence[str], color: str) -> str:
    (x, y), (width, height) = center, size
    first_baseline = y + 4 - LINE_HEIGHT * (len(lines) - 1) / 2
    text = "".join(
        f'<text x="{x:g}" y="{first_baseline + LINE_HEIGHT * index:g}" '
        f'class="{"" if index else "heading"}">{escape(line)}</text>'
        for index, line in enumerate(lines)
    )
    return (
        f'<rect x="{x - width / 2:g}" y="{y - height / 2:g}" width="{width}" height="{height}" '
        f'rx="6" style="--color: {color}"/>{text}'
    )
