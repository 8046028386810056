"""The slices that the HTML report and `Analysis.plot` show, as RGB images with overlays."""

from dataclasses import dataclass

import numpy as np
import PIL.Image
import PIL.ImageDraw
from scipy import ndimage

from prostate_demo.analysis import Analysis
from prostate_demo.detection.lesions import Lesion
from prostate_demo.imaging.case import ROLE_NAMES
from prostate_demo.imaging.display import compute_display_window
from prostate_demo.imaging.geometry import Box, Grid
from prostate_demo.imaging.volume import Image

SIZE_PIXELS = 240
MAX_LESION_SLICES = 4
MARGIN_MM = 15.0
MARKER_RADIUS_PIXELS = 20
GLAND_COLOR, MARKER_COLOR, HATCH_COLOR = (86, 180, 233), (240, 228, 66), (204, 121, 167)


@dataclass(frozen=True, slots=True, eq=False)
class KeySlice:
    """One slice in each sequence, with the diffusion images registered to the T2."""

    title: str
    grid: Grid  # (1, SIZE_PIXELS, SIZE_PIXELS)
    images: dict[str, PIL.Image.Image]  # by the sequence's display name


def render_key_slices(analysis: Analysis) -> list[KeySlice]:
    """Render the top reported lesions (else mid gland) and the slice that is least assessed."""
    grid = analysis.segmentation.gland.grid
    slices = [
        render_slice(
            analysis, round(grid.to_index(lesion.point_lps)[0]), f"Lesion {lesion.rank}", lesion
        )
        for lesion in analysis.reported_lesions[:MAX_LESION_SLICES]
    ]
    if not slices:
        index = int(analysis.segmentation.gland.box.center_mm[0] // grid.spacing_mm[0])
        slices.append(render_slice(analysis, index, "Mid gland"))
    if (not_assessed := analysis.quality.not_assessed) is not None and not_assessed.any():
        index = int(not_assessed.sum(axis=(1, 2)).argmax())
        slices.append(render_slice(analysis, index, "Not assessed"))
    return slices


def render_slice(
    analysis: Analysis, index: int, title: str, lesion: Lesion | None = None
) -> KeySlice:
    """Render slice `index` of the gland's grid, with a circle around `lesion`."""
    gland = analysis.segmentation.gland
    box, thickness_mm = gland.box, gland.grid.spacing_mm[0]
    center_mm, side_mm = box.center_mm, box.size_mm[1:].max() + 2 * MARGIN_MM
    center_mm[0] = (index + 0.5) * thickness_mm
    grid = gland.grid.cover_box(
        Box.from_center(center_mm, (thickness_mm, side_mm, side_mm)), (1, SIZE_PIXELS, SIZE_PIXELS)
    )
    inside = Image(gland.data, gland.grid).resample(grid).data[0] > 0.5
    outline, hatching = inside & ~ndimage.binary_erosion(inside), np.zeros_like(inside)
    if (not_assessed := analysis.quality.not_assessed) is not None:
        stripes = np.indices(inside.shape).sum(axis=0) % 8 < 2
        hatching = stripes & (Image(not_assessed, gland.grid).resample(grid).data[0] > 0.5)

    images = {}
    for role, image in analysis.aligned_case.images.items():
        values = image.resample(grid).data[0]
        black, white = compute_display_window(role, values, inside if inside.any() else ~inside)
        gray = (255 * np.clip((values - black) / (white - black), 0, 1)).astype(np.uint8)
        pixels = np.repeat(gray[..., None], 3, axis=2)
        pixels[hatching], pixels[outline] = HATCH_COLOR, GLAND_COLOR
        images[ROLE_NAMES[role]] = rendered = PIL.Image.fromarray(pixels)
        if lesion:
            _, row, column = grid.to_index(lesion.point_lps).tolist()
            PIL.ImageDraw.Draw(rendered).circle(
                (column, row), MARKER_RADIUS_PIXELS, outline=MARKER_COLOR, width=2
            )
    number = analysis.case.layout.slice_numbers[analysis.segmentation.region[0].start + index]
    return KeySlice(f"{title}, slice {number}", grid, images)
