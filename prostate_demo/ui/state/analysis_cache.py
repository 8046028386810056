"""Stores finished analyses on disk, as JSON and arrays. Nothing is pickled."""

import dataclasses
import enum
import hashlib
import io
import json
import logging
import sys
import zipfile
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

from prostate_demo.analysis import Analysis
from prostate_demo.imaging.case import Case, Reference
from prostate_demo.io.atomic import write_atomically

logger = logging.getLogger(__name__)

_PACKAGE_DIRECTORY = Path(__file__).parents[2]
# The packages above the pipeline in the import order, which can't change an analysis.
_UPPER_LAYERS = {"bundled", "cli", "evaluation", "export", "teaching", "training", "ui"}
_COLLECTIONS: dict[str, type] = {kind.__name__: kind for kind in (tuple, list, set, frozenset)}


def save_analysis(path: Path, analysis: Analysis, reference: Reference) -> None:
    """Write every field, recursively, except a case's source path and DICOM headers.

    Raises:
        TypeError: A field has a type that `_encode_value` does not support.
    """
    arrays: dict[int, Any] = {}
    tree = json.dumps(_encode_value((analysis, reference), arrays))
    buffer = io.BytesIO()
    np.savez(buffer, tree=tree, **{str(key): array for key, array in arrays.items()})
    write_atomically(path, buffer.getvalue())


def load_analysis(path: Path) -> tuple[Analysis, Reference] | None:
    """Return what `save_analysis` wrote, or None if the file is absent or damaged."""
    if not path.is_file():
        return None
    try:
        with np.load(path) as archive:
            arrays = dict(archive)
        analysis, reference = json.loads(
            str(arrays["tree"]), object_pairs_hook=lambda pairs: _decode_node(*pairs[0], arrays)
        )
    except (OSError, EOFError, ValueError, LookupError, TypeError, zipfile.BadZipFile) as error:
        logger.warning("Ignoring the damaged cache file %s: %r", path, error)
        return None
    return analysis, reference


@cache
def compute_code_digest() -> str:
    """Return the SHA-256 of this module and of the source files that can change an analysis."""
    paths = [
        path
        for path in sorted(_PACKAGE_DIRECTORY.rglob("*.py"))
        if path.relative_to(_PACKAGE_DIRECTORY).parts[0] not in _UPPER_LAYERS
    ]
    return hashlib.sha256(b"".join(map(Path.read_bytes, [Path(__file__), *paths]))).hexdigest()


def _encode_value(value: object, arrays: dict[int, Any]) -> object:
    """Return a JSON scalar or `{tag: content}`. Arrays are added to `arrays`, each once."""

    def encode_pairs(pairs: Mapping[Any, object]) -> list[list[object]]:
        return [[_encode_value(part, arrays) for part in pair] for pair in pairs.items()]

    class_name = f"{type(value).__module__}:{type(value).__qualname__}"
    if isinstance(value, Case):
        value = dataclasses.replace(value, source=None, dicom_headers=())
    match value:
        case enum.Enum():
            return {class_name: [["value", value.value]]}
        case np.generic():
            return value.item()
        case None | bool() | int() | float() | str():
            return value
        case np.ndarray():
            arrays[id(value)] = value
            return {"array": id(value)}
        case slice():
            return {"slice": [_encode_value(end, arrays) for end in (value.start, value.stop)]}
        case Mapping():
            return {"dict": encode_pairs(value)}
        case tuple() | list() | set() | frozenset() if type(value).__name__ in _COLLECTIONS:
            return {type(value).__name__: [_encode_value(item, arrays) for item in value]}
        case BaseModel():
            return {class_name: encode_pairs(dict(value))}
    if not dataclasses.is_dataclass(value):
        raise TypeError(f"The analysis cache can't store a value of type {class_name}.")
    names = [field.name for field in dataclasses.fields(value) if field.init]
    return {class_name: encode_pairs({name: getattr(value, name) for name in names})}


def _decode_node(tag: str, content: Any, arrays: Mapping[str, object]) -> object:  # noqa: ANN401
    match tag:
        case "array":
            return arrays[str(content)]
        case "slice":
            return slice(*content)
        case "dict":
            return dict(content)
    return _COLLECTIONS[tag](content) if tag in _COLLECTIONS else _find_class(tag)(**dict(content))


def _find_class(class_name: str) -> type:
    """Resolve `module:name` to one of this package's data types, importing nothing."""
    module_name, _, qualified_name = class_name.partition(":")
    data_type: object = sys.modules[module_name]
    for name in qualified_name.split("."):
        data_type = getattr(data_type, name, None)
    if not (
        isinstance(data_type, type)
        and data_type.__module__.startswith("prostate_demo.")
        and (dataclasses.is_dataclass(data_type) or issubclass(data_type, (BaseModel, enum.Enum)))
    ):
        raise TypeError(f"{class_name} is not one of this package's data types.")
    return data_type
