"""One patient's scans, and the labels that they can be judged against."""

import hashlib
import os
from collections.abc import Buffer, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np
from pydicom import Dataset

from prostate_demo.imaging.orientation import FileLayout
from prostate_demo.imaging.volume import Image, LabelMap

type Role = Literal["t2", "adc", "hbv"]
ROLE_NAMES: dict[Role, str] = {"t2": "T2", "adc": "ADC", "hbv": "high-b"}


@dataclass(frozen=True, eq=False, repr=False)
class Case:
    """Each image is on its own grid. A case holds no label, so analysis can't read one."""

    name: str
    t2: Image
    adc: Image | None  # in 1e-6 mm²/s
    hbv: Image | None  # high b-value diffusion, in any unit
    layout: FileLayout  # of the T2, so that results go back as it came
    inputs: Mapping[Role, str] = field(default_factory=dict)  # the file or series chosen for each
    synthetic: bool = False
    read_seconds: float = 0.0
    source: Path | None = None
    dicom_headers: tuple[Dataset, ...] = ()  # of the T2, for a SEG
    warnings: tuple[str, ...] = ()  # sentences for the user, on what the reader had to infer

    def __repr__(self) -> str:
        shapes = ", ".join(f"{role}={image.grid.shape}" for role, image in self.images.items())
        return f"Case({self.name!r}, {shapes}{', synthetic=True' if self.synthetic else ''})"

    @property
    def images(self) -> dict[Role, Image]:
        optional_images: dict[Role, Image | None] = {
            "t2": self.t2,
            "adc": self.adc,
            "hbv": self.hbv,
        }
        return {role: image for role, image in optional_images.items() if image}

    @cached_property
    def key(self) -> str:
        """The same for a case that is read again from the same place, with the same T2."""
        return _compute_sha256(os.fsencode(self.source or self.name), self._digests["t2"].encode())

    @cached_property
    def digest(self) -> str:
        """Of every voxel and position."""
        return _compute_sha256(str(self._digests).encode(), self.layout.affine_ras.tobytes())

    @cached_property
    def _digests(self) -> dict[Role, str]:
        return {
            role: _compute_sha256(
                np.ascontiguousarray(image.data).data, image.grid.affine.tobytes()
            )
            for role, image in self.images.items()
        }


@dataclass(frozen=True, slots=True)
class ReportedFinding:
    """A region that the radiologist reported, whether or not it proved to be cancer."""

    label: int  # its value in `Reference.finding_labels`
    point_lps: tuple[float, ...]  # its centroid
    is_significant: bool  # overlaps `Reference.lesions`, or else by its own biopsy result
    isup: int | None = None  # 0 is a benign biopsy. None: no biopsy, or no known result
    pirads: int | None = None  # None if the case's scores cannot be matched to its findings
    radius_mm: float = 0.0  # of a sphere of its volume; 0 if only the point is known


@dataclass(frozen=True, slots=True, eq=False)
class Reference:
    """Whichever labels a case has, on its T2's grid."""

    gland: LabelMap | None = None
    zones: LabelMap | None = None
    lesions: LabelMap | None = None  # empty: no significant cancer. None: not known.
    findings: tuple[ReportedFinding, ...] | None = None  # None: the report is not available
    finding_labels: LabelMap | None = None  # None also where findings are only points


def _compute_sha256(*parts: Buffer) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part)
    return digest.hexdigest()
