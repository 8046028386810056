from dataclasses import replace

import pytest

from prostate_demo.imaging.geometry import Box


@pytest.fixture(scope="session")
def small_case(clean):
    """The central 80 x 80 x 30 mm of the phantom, which are quick to write as DICOM."""
    images = {}
    for role, image in clean.images.items():
        region = image.grid.get_region(Box.from_center(image.grid.box.center_mm, (30, 80, 80)))
        images[role] = image.crop(region)
    return replace(clean, **images)
