"""The result of analyzing one case."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from prostate_demo.detection.calibration import CalibrationCohort
from prostate_demo.detection.candidates import Thresholds
from prostate_demo.detection.lesions import Lesion
from prostate_demo.detection.result import Detection
from prostate_demo.imaging.case import Case
from prostate_demo.imaging.registration import Registration
from prostate_demo.imaging.volume import LabelMap
from prostate_demo.quality.assessment import ScanQuality
from prostate_demo.segmentation.result import Segmentation

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from nibabel import Nifti1Image
    from pandas import DataFrame


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Analysis:
    """The gland, the lesion candidates and the confidence in both.

    Attributes:
        case: As acquired.
        detection: None for a case without diffusion.
        thresholds: The weights' defaults for this case's sequences.
        calibration_cohort: The patients behind the probabilities; None if there are none.
        checksums: The SHA-256 of each weights file that was used.
    """

    case: Case
    segmentation: Segmentation
    detection: Detection | None
    registration: Registration
    quality: ScanQuality
    thresholds: Thresholds
    calibration_cohort: CalibrationCohort | None
    warnings: tuple[str, ...]
    seconds: Mapping[str, float]
    checksums: Mapping[str, str]
    device: str

    def __repr__(self) -> str:
        reported_count = len(self.reported_lesions) if self.detection else None
        return (
            f"Analysis({self.case.name!r}, gland_volume_ml={self.gland_volume_ml:.1f}, "
            f"reported_lesions={reported_count}, quality_flags={self.quality_flags}"
            f"{', is_edited=True' if self.is_edited else ''})"
        )

    @property
    def aligned_case(self) -> Case:
        """The case with ADC and high-b registered to the T2, as the detector received it."""
        return self.registration.apply(self.quality.correct_intensities(self.case))

    @property
    def diffusion_shift_mm(self) -> tuple[float, float, float]:
        """The LPS translation that was applied to ADC and high-b."""
        return self.registration.shift_lps

    @property
    def quality_flags(self) -> tuple[str, ...]:
        return tuple(flag.code for flag in self.quality.flags)

    @property
    def cancer_probability(self) -> float | None:
        return self.detection.cancer_probability if self.detection else None

    @property
    def gland_volume_ml(self) -> float:
        return self.segmentation.gland.volume_ml

    @property
    def gland_volume_range_ml(self) -> tuple[float, float] | None:
        """A 90% prediction interval for the true volume."""
        return self.segmentation.volume_range_ml

    @property
    def is_edited(self) -> bool:
        return self.segmentation.is_edited

    @property
    def lesions(self) -> tuple[Lesion, ...]:
        """Every candidate, in descending order of score."""
        return self.detection.lesions if self.detection else ()

    @property
    def reported_lesions(self) -> tuple[Lesion, ...]:
        """The candidates that pass `thresholds`."""
        return tuple(lesion for lesion in self.lesions if lesion.reported)

    @property
    def gland(self) -> LabelMap:
        return self.segmentation.pad_to_image_grid(self.segmentation.gland)

    @property
    def zones(self) -> LabelMap:
        return self.segmentation.pad_to_image_grid(self.segmentation.zones)

    def with_thresholds(self, thresholds: Thresholds) -> Analysis:
        """Return a copy in which `thresholds` decide which candidates are reported."""
        lesions = tuple(
            replace(lesion, reported=thresholds.is_met_by(lesion.score, lesion.uncertainty))
            for lesion in self.lesions
        )
        detection = self.detection and replace(
            self.detection, lesions=lesions, thresholds=thresholds
        )
        return replace(self, detection=detection, thresholds=thresholds)

    # These import on use: `export` imports this module, and Matplotlib and pandas load slowly.

    def plot(self) -> Figure:
        """Return a Matplotlib figure of the key slices, with the lesion score over the T2."""
        from prostate_demo.export.notebook import build_figure  # noqa: PLC0415

        return build_figure(self)

    def to_dataframe(self) -> DataFrame:
        """Return every candidate, with the columns of lesions.csv, indexed by rank."""
        from prostate_demo.export.notebook import build_lesion_frame  # noqa: PLC0415

        return build_lesion_frame(self)

    def to_nibabel(self) -> dict[str, Nifti1Image]:
        """Return each map of a result directory, and each registered scan, on the T2's grid."""
        from prostate_demo.export.notebook import build_nifti_images  # noqa: PLC0415

        return build_nifti_images(self)

    def _repr_html_(self) -> str:
        from prostate_demo.export.notebook import render_html_summary  # noqa: PLC0415

        return render_html_summary(self)
