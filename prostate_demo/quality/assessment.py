"""The outcome of a scan's quality control."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from prostate_demo.imaging.case import Case, Role
from prostate_demo.imaging.geometry import Mask
from prostate_demo.quality.offsets import subtract_offsets

LOW_B_CODE = "low_b_value"


@dataclass(frozen=True, slots=True)
class QualityFlag:
    """A stable code from docs/quality-control.md, and a sentence with the cause and the remedy."""

    code: str
    message: str


@dataclass(frozen=True, slots=True, eq=False)
class ScanQuality:
    """The flags of a scan that was not refused, and the corrections that go with them.

    Attributes:
        flags: Empty for a good scan.
        not_assessed: On the gland's grid, the part of the gland without diffusion signal, in which
            no lesion is searched for. None unless a flag reports it.
        offsets: The intensity offset of each image that has one.
    """

    flags: tuple[QualityFlag, ...] = ()
    not_assessed: Mask | None = None
    offsets: Mapping[Role, float] = field(default_factory=dict)

    def correct_intensities(self, case: Case) -> Case:
        """Return `case` with `offsets` subtracted."""
        return subtract_offsets(case, self.offsets)

    def exclude_invalid_images(self, case: Case) -> Case:
        """Return `case` without a high-b image whose b-value is too low, if ADC can replace it."""
        has_low_b = any(flag.code == LOW_B_CODE for flag in self.flags)
        return replace(case, hbv=None) if has_low_b and case.adc else case
