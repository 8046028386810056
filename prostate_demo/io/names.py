"""Classifies file names and series descriptions."""

import re
from collections.abc import Collection
from pathlib import PurePath

from prostate_demo.io.series import Kind

IMAGE_SUFFIXES = (".nii.gz", ".nii", ".mha", ".mhd", ".nrrd", ".nhdr")
LABEL_WORDS = frozenset(
    "gland zones zone lesion lesions seg segmentation segmentations mask masks label labels roi "
    "findings gt truth detection tumor tumour anatomy".split()
)
_B_PREFIX = r"(?<![a-z])b(?:val(?:ue)?)? ?"
# In order of precedence: "dwi_adc" is an ADC map, and "B0123_t2" is a T2.
_KIND_PATTERNS: tuple[tuple[Kind, str], ...] = (
    ("other", r"\bloc\b|locali[sz]er|scout|survey|t2 ?(star|map)|ktrans"),
    ("other", r"\be ?adc|exponential|\bexp ?adc|adc exp\b|anisotropy|\btensor\b"),
    ("other", r"^(?!.*t2).*\b(exp|(col ?)?fa)\b"),  # beside "t2", FA is the flip angle
    ("adc", r"adc|apparent diff"),
    ("hbv", r"hbv|\b(high|hi|h) ?b(\b|val)|calc ?bval|\bc ?dwi|(computed|synthetic) (b|dwi)"),
    ("dwi", r"dwi|diff|trace"),
    ("other", r"\b(sag|sagittal|cor|coronal|dce|pd|flair)\b"),
    ("other", r"(?<![a-z])(ax|axial|tra|[tf]se|[esd])?t1(?!\d)"),  # but not "patient1"
    ("t2", r"(?<![a-z])t2(?!\d)"),
    ("dwi", _B_PREFIX + r"\d{0,3}0\b"),
    ("t2", r"(?<!patien)(?<!subjec)(?<!visi)(?<!\bpa)(?<!\bp)t2(?!\d)"),  # "AxT2"
)
_REGISTRATION_TARGET = re.compile(r"\b(on|to|in) t2w?\b")  # "b1400_on_t2" is not a T2
_B_VALUES = re.compile(_B_PREFIX + r"(\d{0,3}0(?: \d{0,2}[05]0)*)(?!\d)")
_FAT_SUPPRESSION = re.compile(r"\b(fs|fsat|fat ?sat|spair|spir|stir|tirm)\b")
_NNUNET_CHANNEL = re.compile(r"(.*)_000([012])")
_PATIENT_ID = re.compile(
    r"^\d{5} \d{7}|prostatex \d{4}|(\b(patient|subject|case)|^(pt|sub)) ?\d{1,4}\b"
)


def get_stem(path: PurePath) -> str:
    """Return a file's name without its image, zip or DICOM extension."""
    for suffix in (*IMAGE_SUFFIXES, ".zip", ".dcm"):
        if path.name.lower().endswith(suffix) and len(path.name) > len(suffix):
            return path.name[: -len(suffix)]
    return path.name


def split_words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", name.casefold())


def classify_name(name: str, ignored_words: Collection[str] = ()) -> Kind:
    """Return the kind of image that `name` denotes, or None if it denotes none.

    Args:
        name: A file's stem or a series description.
        ignored_words: Words to skip, such as those that all files of a case share.
    """
    text = _normalize(name, ignored_words)
    if LABEL_WORDS.intersection(text.split()):
        return "label"
    text = _REGISTRATION_TARGET.sub("", text)
    return next((kind for kind, pattern in _KIND_PATTERNS if re.search(pattern, text)), None)


def classify_channel(name: str) -> Kind:
    """Return the kind for nnU-Net's suffixes _0000, _0001 and _0002, or None."""
    kinds: tuple[Kind, ...] = ("t2", "adc", "hbv")
    return kinds[int(match[2])] if (match := _NNUNET_CHANNEL.fullmatch(name)) else None


def parse_b_value(name: str, ignored_words: Collection[str] = ()) -> float | None:
    """Return the b-value in `name`; None if it has none, or several as in "b50_800"."""
    values = " ".join(_B_VALUES.findall(_normalize(name, ignored_words))).split()
    return float(values[0]) if len(set(values)) == 1 else None


def is_fat_suppressed(name: str) -> bool:
    return bool(_FAT_SUPPRESSION.search(_normalize(name)))


def parse_patient_id(name: str) -> str:
    """Return the patient in a PI-CAI, PROSTATEx, nnU-Net or "patient1" name, or else ""."""
    if (channel := _NNUNET_CHANNEL.fullmatch(name)) and classify_name(name) is None:
        return channel[1]
    match = _PATIENT_ID.search(_normalize(name))
    return re.sub(r"\D", "", match[0]).lstrip("0") or "0" if match else ""


def _normalize(name: str, ignored_words: Collection[str] = ()) -> str:
    return " ".join(word for word in split_words(name) if word not in ignored_words)
