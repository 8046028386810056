"""Volumes, packed for the browser. All lie parallel to the T2, measured from its corner."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from prostate_demo.analysis import Analysis
from prostate_demo.detection.result import Detection
from prostate_demo.imaging.case import ROLE_NAMES, Role
from prostate_demo.imaging.display import compute_display_window
from prostate_demo.imaging.filters import blur
from prostate_demo.imaging.geometry import Box, Floats, Grid, Mask, Region, convert_lps_to_corner_mm
from prostate_demo.imaging.volume import Image, LabelMap, Volume, Zone
from prostate_demo.ui.viewer.codec import encode_levels

CROP_MARGIN_MM = (18.0, 42.0, 42.0)
MIN_PIXEL_MM = {"t2": 0.5, "adc": 1.0, "hbv": 1.0}
LEVEL_COUNT = 200  # each step of a threshold slider falls exactly on a level
UNCERTAINTY_PERCENTILES = (50, 99.9)  # of the searched voxels: the two ends of the color ramp


@dataclass(frozen=True, slots=True, eq=False)
class Layer:
    """A quantized, encoded volume. A voxel's value is `offset + level * scale`."""

    description: dict[str, Any]
    packed: bytes


@dataclass(frozen=True, eq=False)
class Layers:
    """One analysis's layers, each packed on first use."""

    analysis: Analysis

    @cached_property
    def images(self) -> dict[Role, Layer]:
        """The sequences, with diffusion registered to the T2."""
        return {role: self.pack_aligned_image(role) for role in self.analysis.case.images}

    @cached_property
    def gland(self) -> Layer:
        return self.pack_outline(self.analysis.segmentation.gland)

    @cached_property
    def transition_zone(self) -> Layer:
        zones = self.analysis.segmentation.zones
        return self.pack_outline(LabelMap.from_array(zones.data == Zone.TRANSITION, zones.grid))

    @cached_property
    def not_assessed(self) -> Layer | None:
        mask = self.analysis.quality.not_assessed
        if mask is None or not mask.any():
            return None
        return self.pack_mask(mask, self.analysis.segmentation.gland.grid)

    @cached_property
    def overlay(self) -> dict[str, Layer] | None:
        return self.pack_detection(self.analysis.detection) if self.analysis.detection else None

    @cached_property
    def gland_box(self) -> Box:
        """On the T2's grid."""
        gland = self.analysis.segmentation.gland
        corner_mm = self._get_corner_mm(gland.grid)
        return Box(gland.box.low_mm + corner_mm, gland.box.high_mm + corner_mm)

    @cached_property
    def region(self) -> Region:
        """The part of the T2 that the viewer shows."""
        return self.analysis.case.t2.grid.get_region(self.gland_box.expand(CROP_MARGIN_MM))

    def pack_aligned_image(self, role: Role) -> Layer:
        """Pack one of `images`."""
        shift_lps, shift_mm = self.analysis.diffusion_shift_mm, None
        if role != "t2" and any(shift_lps):
            scan = self.analysis.case.t2.grid
            origin_mm, shifted_mm = convert_lps_to_corner_mm(scan, [(0, 0, 0), shift_lps])
            shift_mm = (shifted_mm - origin_mm).tolist()
        return self.pack_image(role, self.analysis.aligned_case.images[role], shift_mm)

    def pack_image(self, role: Role, image: Image, shift_mm: list[float] | None = None) -> Layer:
        """Pack the gland's surroundings, on the T2's slices. Integer values are kept exactly.

        Args:
            role: Selects the pixel size and the display window.
            image: On any grid.
            shift_mm: The translation that registration applied, along the T2's axes.
        """
        cropped = self.analysis.case.t2.grid.crop(self.region)
        pixel_mm = MIN_PIXEL_MM[role] - 0.01
        grid = cropped.with_spacing(np.maximum(cropped.spacing_mm, (0, pixel_mm, pixel_mm)))
        values = np.maximum(image.resample(grid).data, 0)
        black, white = compute_display_window(
            role, values, self.analysis.segmentation.gland.to_indicator().resample(grid).data > 0.5
        )
        maximum = max(float(values.max()), white)
        fits_uint16 = 200 < white < 5000 and maximum < 2**16
        scale = 1.0 if fits_uint16 else max(white / 1000, maximum / 65_000)
        return self._pack_layer(
            np.rint(values / scale).astype("<u2"),
            grid,
            scale,
            role=role,
            name=ROLE_NAMES[role],
            window=(black, white),
            shift=shift_mm,
        )

    def pack_outline(self, labels: LabelMap) -> Layer:
        """Pack a mask, blurred by half a pixel so that its contour is smooth."""
        if labels.data.any():
            labels = labels.crop(labels.grid.get_region(labels.box.expand((0, 2, 2))))
        spacing_mm = labels.grid.spacing_mm
        blurred = blur(labels.mask, spacing_mm * (0, 0.55, 0.55), spacing_mm)
        return self.pack_fractions(Image(blurred, labels.grid))

    def pack_mask(self, mask: Mask, grid: Grid) -> Layer:
        """Pack a binary mask as the levels 0 and 1."""
        return self._pack_layer(mask.astype(np.uint8), grid, 1)

    def pack_fractions(self, volume: Volume) -> Layer:
        """Pack values from 0 to 1."""
        levels = np.rint(volume.data * np.float32(LEVEL_COUNT)).astype(np.uint8)
        return self._pack_layer(levels, volume.grid, window=(0, 1))

    def pack_map(self, image: Image, low: float | None = None, high: float | None = None) -> Layer:
        """Pack a heatmap whose ramp spans `low` to `high`, by default the image's own range."""
        low = float(image.data.min() if low is None else low)
        high = max(float(image.data.max() if high is None else high), low + 1e-6)
        scale = (high - low) / LEVEL_COUNT
        levels = np.rint((image.data.clip(low, high) - low) / scale).astype(np.uint8)
        return self._pack_layer(levels, image.grid, scale, offset=low, window=(low, high))

    def pack_uncertainty(self, uncertainty: Image, searched: Mask) -> Layer:
        """Pack a map from 0 to 1, rounded up so that its comparison with a threshold is exact.

        Most voxels share nearly one value, so the ramp spans only the upper half of this case's
        distribution.
        """
        levels = np.ceil(uncertainty.data * LEVEL_COUNT).astype(np.uint8)
        low, high = np.percentile(levels[searched], UNCERTAINTY_PERCENTILES).tolist()
        window = (low / LEVEL_COUNT, max(high, low + 1) / LEVEL_COUNT)
        return self._pack_layer(levels, uncertainty.grid, window=window)

    def pack_detection(self, detection: Detection) -> dict[str, Layer]:
        """Pack the maps. The score is rounded down, which keeps its threshold exact."""
        grid, searched = detection.score.grid, detection.searched
        layers = {
            "score": self._pack_layer(
                np.floor(detection.score.data * LEVEL_COUNT).astype(np.uint8), grid
            ),
            "uncertainty": self.pack_uncertainty(detection.uncertainty, searched),
            "searched": self.pack_mask(searched, grid),
        }
        if detection.disagreement:
            layers["disagreement"] = self.pack_uncertainty(detection.disagreement, searched)
        return layers

    def _pack_layer(
        self, levels: NDArray[Any], grid: Grid, scale: float = 1 / LEVEL_COUNT, **fields: object
    ) -> Layer:
        packed = encode_levels(levels)
        description = {
            "shape": grid.shape,
            "spacing": grid.spacing_mm.tolist(),
            "low": self._get_corner_mm(grid).tolist(),
            "item_size": levels.itemsize,
            "scale": scale,
            "offset": 0,
            **fields,
        }
        key = hashlib.sha256(packed + str(description).encode()).hexdigest()[:16]
        return Layer(description | {"key": key}, packed)

    def _get_corner_mm(self, grid: Grid) -> Floats:
        return convert_lps_to_corner_mm(self.analysis.case.t2.grid, grid.to_lps((-0.5, -0.5, -0.5)))
