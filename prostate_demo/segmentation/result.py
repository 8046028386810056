"""The segmenter's result, and the two ways to revise its outline: smoothing and editing."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from prostate_demo.errors import CaseError
from prostate_demo.imaging.geometry import Box, Grid, Mask, Region
from prostate_demo.imaging.volume import Image, LabelMap, Volume, Zone
from prostate_demo.segmentation.measures import SliceMeasures
from prostate_demo.segmentation.passes import MARGINS_MM
from prostate_demo.segmentation.quality import QualityModel, Smoothing, smooth_slices


@dataclass(frozen=True, slots=True)
class SliceQuality:
    """The predictions are None with weights that have no quality regressions."""

    measures: SliceMeasures
    predicted_dice: float | None
    predicted_hd_mm: float | None
    smoothed: bool = False

    @property
    def predicted_error_mm2(self) -> float:
        """The area that is expected to be wrong, from pairwise Dice if none is predicted."""
        dice = self.measures.pairwise_dice if self.predicted_dice is None else self.predicted_dice
        return (1 - dice) * self.measures.area_mm2

    @classmethod
    def from_measures(cls, measures: SliceMeasures, model: QualityModel | None) -> SliceQuality:
        if model is None:
            return cls(measures, None, None)
        return cls(measures, model.slice_dice(measures, 1), model.slice_hd_mm(measures))


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Segmentation:
    """`gland`, `peripheral` and `uncertainty` cover `region` of the T2's grid `scan`.

    Attributes:
        uncertainty: The passes' standard deviation, doubled to run from 0 to 1.
        slices: These describe the network's outline, also after an edit.
        volume_range_ml: A 90% prediction interval for the true volume; None if the weights have
            none, or the outline was edited.
        stage1: Its probability, on its own grid.
        box: The bounding box of stage 1's gland, on the T2's grid.
        crops: The boxes that stage 2 received.
        votes: (passes, slices, rows, columns): each pass's gland, on `votes_grid`.
    """

    scan: Grid
    region: Region
    gland: LabelMap
    peripheral: Mask
    uncertainty: Image
    slices: tuple[SliceQuality, ...]
    predicted_dice: float | None
    volume_range_ml: tuple[float, float] | None
    stage1: Image
    box: Box
    crops: tuple[Box, ...]
    votes: Mask
    votes_grid: Grid
    smoothing: Smoothing | None = None
    is_edited: bool = False

    def __repr__(self) -> str:
        return f"Segmentation({self.gland.volume_ml:.1f} ml, {len(self.slices)} slices)"

    @property
    def zones(self) -> LabelMap:
        labels = np.where(self.peripheral, np.uint8(Zone.PERIPHERAL), np.uint8(Zone.TRANSITION))
        return LabelMap(labels * self.gland.data, self.gland.grid)

    def pad_to_image_grid[Kind: Volume](self, volume: Kind) -> Kind:
        """Pad a volume that covers `region` with zeros, to the T2's grid."""
        data = np.zeros(self.scan.shape, dtype=volume.data.dtype)
        data[self.region] = volume.data
        return type(volume)(data, self.scan)

    def apply_smoothing(self, smoothing: Smoothing) -> Segmentation:
        """Return a copy in which the slices with a high predicted distance are smoothed."""
        slices = tuple(
            replace(item, smoothed=(item.predicted_hd_mm or 0) > smoothing.above_hd_mm)
            for item in self.slices
        )
        indices = [item.measures.index - self.region[0].start for item in slices if item.smoothed]
        gland = smooth_slices(self.gland, indices, smoothing.sigma_mm)
        return replace(self, gland=gland, slices=slices, smoothing=smoothing)

    def with_gland(self, labels: LabelMap) -> Segmentation:
        """Return a copy whose gland is every non-zero voxel of `labels`, which has any grid.

        The zones remain the network's. `region` grows if the new outline needs it.

        Raises:
            CaseError: If `labels` has no voxel inside the T2, or none inside the network's gland.
        """
        gland = LabelMap.from_array(labels.resample(self.scan).mask, self.scan)
        if not (gland.data[self.region] & self.gland.data).any():
            raise CaseError(
                f"The gland outline has {gland.volume_ml:.1f} ml inside the T2, none of it where "
                "the prostate is: check that it was drawn on this scan, and is not empty."
            )
        required = self.scan.get_region(gland.box.expand(MARGINS_MM[0]))
        region = tuple(
            slice(min(old.start, new.start), max(old.stop, new.stop))
            for old, new in zip(self.region, required, strict=True)
        )
        padding = [
            (old.start - new.start, new.stop - old.stop)
            for old, new in zip(self.region, region, strict=True)
        ]
        return replace(
            self,
            region=region,
            gland=gland.crop(region),
            peripheral=np.pad(self.peripheral, padding, "edge"),
            uncertainty=Image(np.pad(self.uncertainty.data, padding), self.scan.crop(region)),
            predicted_dice=None,
            volume_range_ml=None,
            is_edited=True,
        )
