import json
import struct
import zlib
from dataclasses import replace

import numpy as np
import pytest

from prostate_demo.imaging.registration import Registration
from prostate_demo.quality.assessment import QualityFlag, ScanQuality
from prostate_demo.ui.viewer import panes
from prostate_demo.ui.viewer.layers import Layers
from prostate_demo.ui.viewer.payload import encode_scene


def decode_layer(layer):
    item_size = layer.description["item_size"]
    planes = np.frombuffer(zlib.decompress(layer.packed), np.uint8).reshape(item_size, -1)
    differences = 256 ** np.arange(item_size) @ planes - 128
    return (differences.cumsum() % 256**item_size).reshape(layer.description["shape"])


def test_blind_payload_holds_only_the_images(analyzed_case):
    text, data = encode_scene("viewer", {"panes": panes.build_blind_panes(analyzed_case)})
    (header_length,) = struct.unpack_from("<I", data)
    images = analyzed_case.layers.images.values()
    assert data[4 + header_length :] == b"".join(image.packed for image in images)
    for pane in json.loads(text)["panes"]:
        assert {field for field, value in pane.items() if value} == {"title", "image"}


def test_answer_panes_can_omit_the_reference(analyzed_case):
    answer_panes = panes.build_answer_panes(analyzed_case, reference=False)
    assert {item.label for pane in answer_panes for item in pane.outlines} == {"Gland (model)"}


def test_flags_move_from_the_warnings_to_the_pane(analyzed_case):
    analysis = analyzed_case.analysis
    quality = ScanQuality((QualityFlag("motion", "Blurred."),), analysis.segmentation.gland.mask)
    flagged = replace(analysis, quality=quality, warnings=("Other.", "Blurred."))
    pane = panes.build_answer_panes(replace(analyzed_case, analysis=flagged))[0]
    assert (pane.flags, panes.list_unflagged_warnings(flagged)) == (["Blurred."], ["Other."])
    assert np.array_equal(decode_layer(pane.not_assessed), quality.not_assessed)


def test_subtracting_the_shift_gives_the_acquired_image(analysis):
    def decode_adc(shift_lps):
        layer = Layers(replace(analysis, registration=Registration(shift_lps))).images["adc"]
        return decode_layer(layer), layer.description

    acquired, description = decode_adc((0, 0, 0))
    assert description["shift"] is None
    _, row_mm, column_mm = description["spacing"]
    axes = analysis.case.t2.grid.affine[:3, :3] / analysis.case.t2.grid.spacing_mm
    shift_mm = (0, -2 * row_mm, 3 * column_mm)
    aligned, description = decode_adc(tuple(axes @ shift_mm))
    assert description["shift"] == pytest.approx(shift_mm, abs=1e-6)
    assert np.abs(aligned[:, :-2, 3:] - acquired[:, 2:, :-3]).max() <= 1
