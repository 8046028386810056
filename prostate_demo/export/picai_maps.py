"""Copies a batch's detection maps to where `picai_eval`'s command line looks for them."""

import logging
import re
from collections.abc import Iterable
from pathlib import Path

import nibabel
from nibabel.filebasedimages import ImageFileError

from prostate_demo.export.output_lock import lock_output_directory
from prostate_demo.export.report import GENERATOR, read_report
from prostate_demo.io.atomic import write_atomically

logger = logging.getLogger(__name__)

_DETECTION_MAP = "detection_map.nii.gz"
_PICAI_STUDY = re.compile(r"\d{5}_\d{7}(?=_t2w)")


def copy_detection_maps(output_directory: Path, directory_names: Iterable[str]) -> None:
    """Write `<subject>_detection_map.nii.gz` beside each result directory.

    The subject is the directory's name or, for a T2 named as in PI-CAI, the study ID that also
    names its label file. A file of that name that another program wrote is left unchanged.
    """
    with lock_output_directory(output_directory):
        for directory in map(output_directory.joinpath, directory_names):
            study = _PICAI_STUDY.match(read_report(directory).inputs["t2"])
            source = directory / _DETECTION_MAP
            target = output_directory / f"{study[0] if study else directory.name}_{_DETECTION_MAP}"
            content = source.read_bytes() if source.exists() else None
            if target.exists() and target.read_bytes() == content:
                continue
            if target.exists() and not _is_generated(target):
                logger.warning("%s is not ours to replace: delete it and run again.", target)
            elif content is None:
                target.unlink(missing_ok=True)
            else:
                write_atomically(target, content)


def _is_generated(path: Path) -> bool:
    try:
        description = nibabel.Nifti1Image.from_filename(path).header["descrip"].item()
    except (ImageFileError, nibabel.spatialimages.HeaderDataError, OSError, EOFError):
        return False
    return bool(description.startswith(GENERATOR.encode()))
