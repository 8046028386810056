import re

import pytest
import torch

from prostate_demo.detection.detector import Detector, build_network
from prostate_demo.detection.settings import DetectorSettings
from prostate_demo.segmentation.network import DilatedUNet, StageSettings
from prostate_demo.ui import architecture


def parse_block_shapes(svg):
    blocks = re.findall(r">(\d+) features</text><text[^>]*>(\d+) . (\d+) . (\d+)<", svg)
    return {tuple(map(int, block)) for block in blocks}


def record_encoder_shapes(network, inputs):
    shapes = set()
    for block in network.encoder:
        block.register_forward_hook(lambda _block, _inputs, output: shapes.add(tuple(output.shape)))
    network.eval()(inputs)
    return shapes


@pytest.mark.parametrize("lightweight", [False, True])
def test_segmenter_diagram_matches_forward_pass(lightweight):
    settings = StageSettings(size=(4, 16, 32), width=2, levels=3, lightweight=lightweight)
    network = DilatedUNet(settings)
    shapes = record_encoder_shapes(network, torch.zeros(1, 1, *settings.size))
    svg = architecture.format_segmenter_diagram(network)
    assert parse_block_shapes(svg) == {shape[1:] for shape in shapes}


@pytest.mark.parametrize(("attention", "module_count"), [("none", 0), ("gcsa", 3), ("glcsa", 3)])
def test_detector_diagram_matches_forward_pass(attention, module_count):
    settings = DetectorSettings(
        size=(5, 16, 24), spacing_mm=(3, 1, 1), width=4, levels=3, attention=attention
    )
    network = build_network(settings)
    shapes = record_encoder_shapes(network, torch.zeros(1, settings.channel_count, *settings.size))
    svg = architecture.format_detector_diagram(Detector((network,), torch.device("cpu")))
    assert parse_block_shapes(svg) == {(width, slices, *plane) for slices, width, *plane in shapes}
    assert re.findall(r">(\w+CSA)<", svg) == [attention.upper()] * module_count
