"""Classifies a series by its DICOM attributes, read from DICOM or from dcm2niix's sidecar."""

import re
from dataclasses import dataclass

from prostate_demo.io import names
from prostate_demo.io.series import Kind

MIN_T2_ECHO_MS, MIN_T2_REPETITION_MS = 60.0, 1000.0
# Values of ImageType, in order of precedence. Philips appends the sequence, as in "EADC_SE".
_MAP_TYPE_PATTERNS = {
    "LOCALIZER": r"LOCALIZER",
    "EADC": r"(EADC|EXP|EXPONENTIAL)([ _].*)?",
    "FA": r"(COL)?FA([ _].*)?|DIFFUSION_ANISO|TENSOR.*",
    "PHASE": r"P|PHASE([ _].*)?",
    "T2 MAP": r"T2[ _]?(STAR[ _]?)?MAP",
    "ADC": r"ADC([ _].*)?",
    "CALC_BVALUE": r"CALC_BVALUE",
}
_FAT_SUPPRESSION_OPTION = re.compile(r"\b(S?FS|FS[AIL]_GEMS|FAT(_?SAT)?|SPAIR)\b")
_SEQUENCE_B_VALUE = re.compile(r"_b(\d+)(?![\d_])")  # "*ep_b800t", "*re_b0"; not "*ep_b50_800"


@dataclass(frozen=True, slots=True)
class Acquisition:
    """The attributes that tell one kind of series from another."""

    description: str = ""
    image_type: frozenset[str] = frozenset()
    scanning_sequence: str = ""
    scan_options: str = ""
    contrast: str = ""  # AcquisitionContrast
    echo_ms: float = 0.0
    repetition_ms: float = 0.0
    series_number: float = 0.0
    time: float = 0.0  # as HHMMSS.fraction

    @property
    def map_type(self) -> str:
        """The derived or auxiliary image that ImageType declares, or "" for an ordinary one."""
        for map_type, pattern in _MAP_TYPE_PATTERNS.items():
            if any(re.fullmatch(pattern, value) for value in self.image_type):
                return map_type
        return ""

    @property
    def is_fat_suppressed(self) -> bool:
        has_option = bool(_FAT_SUPPRESSION_OPTION.search(self.scan_options))
        return has_option or names.is_fat_suppressed(self.description)

    @property
    def is_reformatted(self) -> bool:
        return not self.image_type.isdisjoint({"MPR", "REFORMATTED"})

    def classify(self, b_value: float | None, is_multi_volume: bool, fallback: Kind = None) -> Kind:
        """Return the kind of one volume of the series.

        Args:
            b_value: The volume's b-value, if it has one.
            is_multi_volume: Whether the series holds further volumes. Its description then
                describes the set, and cannot make this volume an ADC or high-b image.
            fallback: The kind from the file name, for a description that denotes none.
        """
        named_kind = names.classify_name(self.description, names.LABEL_WORDS) or fallback
        if self.map_type not in {"", "ADC", "CALC_BVALUE"}:
            return "other"
        if named_kind == "other" and not (self.map_type == "ADC" and is_multi_volume):
            return "other"
        if self.map_type == "ADC" or (named_kind == "adc" and not is_multi_volume):
            return "adc"
        if self.map_type == "CALC_BVALUE" or (named_kind == "hbv" and not is_multi_volume):
            return "hbv"
        declares_diffusion = "DIFFUSION" in {*self.image_type, self.contrast}
        if declares_diffusion or b_value or named_kind in {"dwi", "hbv", "adc"}:
            return "dwi"
        if "EP" in self.scanning_sequence:
            return "dwi" if b_value is not None or is_multi_volume else "other"
        is_t2_weighted = (
            self.echo_ms >= MIN_T2_ECHO_MS and self.repetition_ms >= MIN_T2_REPETITION_MS
        )
        if named_kind == "t2" or self.contrast == "T2" or is_t2_weighted:
            return "t2"
        if is_multi_volume and b_value is not None:
            return "dwi"
        return "other" if self.echo_ms else None


def parse_sequence_b_value(sequence_name: str) -> float | None:
    """Return the b-value in a Siemens SequenceName, or None."""
    return float(match[1]) if (match := _SEQUENCE_B_VALUE.search(sequence_name)) else None


def parse_number(value: object) -> float:
    """Return the leading number of an attribute, or 0. A time's colons are ignored."""
    match = re.match(r"\d+(\.\d+)?", str(value or "").replace(":", ""))
    return float(match[0]) if match else 0.0
