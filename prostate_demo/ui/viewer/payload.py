"""Encodes a scene for the browser: JSON text, and its layers' voxel data as one bytes value."""

import json
import struct
from dataclasses import is_dataclass
from typing import Any

import numpy as np
from pydantic import BaseModel

from prostate_demo.ui.viewer.layers import Layer


def encode_scene(key: str, scene: dict[str, Any]) -> tuple[str, bytes]:
    """Return the input of `viewer.js` and that of `layers.js`.

    The bytes depend only on the layers, so Streamlit's message cache sends them once however
    often the rest of the scene changes.
    """
    layers: dict[Layer, int] = {}

    def encode_value(value: object) -> object:
        if isinstance(value, Layer):
            return {"$layer": layers.setdefault(value, len(layers))}
        if isinstance(value, BaseModel):
            return value.model_dump()
        return vars(value) if is_dataclass(value) else np.asarray(value).tolist()

    document = json.loads(json.dumps(scene, default=encode_value))
    document |= {"key": key, "layers": [layer.description for layer in layers]}
    descriptions = [layer.description | {"length": len(layer.packed)} for layer in layers]
    header = json.dumps({"key": key, "layers": descriptions}).encode()
    parts = [struct.pack("<I", len(header)), header, *(layer.packed for layer in layers)]
    return json.dumps(document), b"".join(parts)
