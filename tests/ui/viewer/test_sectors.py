import numpy as np
import pytest

from prostate_demo.detection.lesions import Lesion
from prostate_demo.imaging.geometry import Grid
from prostate_demo.imaging.volume import LabelMap
from prostate_demo.io.image_files import read_labels
from prostate_demo.ui.viewer.sectors import SECTORS, locate_sector


@pytest.fixture(scope="module")
def gland():
    """An elliptic cylinder about the LPS origin, 50 mm wide and 30 mm deep."""
    grid = Grid.create_axial((9, 61, 61), (3, 1, 1))
    x, y, _ = np.moveaxis(grid.to_lps(np.moveaxis(np.indices(grid.shape), 0, -1)), -1, 0)
    return LabelMap.from_array((x / 25) ** 2 + (y / 15) ** 2 <= 1, grid)


def create_lesion(point_lps, zone, level="mid", side=None):
    side = side or ("left" if point_lps[0] > 0 else "right")
    return Lesion(1, tuple(point_lps), 0.9, 0.1, True, zone, side, level, 10, 0.5, None)


def test_sector_count_matches_pirads_v2_1():
    assert 2 * sum(map(len, SECTORS.values())) == 38


@pytest.mark.parametrize(
    ("x", "y", "zone", "level", "expected"),
    [
        (2, -13, "peripheral", "mid", "AFS"),
        (2, -13, "transition", "apex", "AFS"),
        (19, -7, "peripheral", "mid", "PZa"),
        (19, 7, "peripheral", "mid", "PZpl"),
        (4, 13, "peripheral", "base", "PZpm"),
        (8, -4, "transition", "mid", "TZa"),
        (3, 7, "transition", "mid", "TZp"),
        (3, 7, "transition", "base", "CZ"),
    ],
)
def test_locate_sector_is_symmetric(gland, x, y, zone, level, expected):
    left, right = (
        locate_sector(create_lesion((sign * x, y, 0), zone, level), gland) for sign in (1, -1)
    )
    assert left.sector.name == right.sector.name == expected
    assert left.angle > 0
    assert (right.angle, right.radius) == pytest.approx((-left.angle, left.radius))


def test_every_point_has_a_sector_on_its_own_side_of_the_coronal_midplane(gland):
    generator = np.random.default_rng(0)
    for point in [(0, 0, 0), *generator.uniform(-30, 30, (100, 3))]:
        zone, level = generator.choice(["peripheral", "transition"]), generator.choice([*SECTORS])
        position = locate_sector(create_lesion(point, zone, level), gland)
        assert 0 <= position.radius < 1
        assert point[1] == 0 or (abs(position.angle) < 90) == (point[1] < 0)


def test_anterior_cancer_of_prostatex_0014_is_anterior(shared_data):
    directory = shared_data / "prostatex" / "ProstateX-0014"
    gland, lesions = (read_labels(directory / f"{name}.nii.gz") for name in ("gland", "lesions"))
    center_lps = lesions.grid.to_lps(np.argwhere(lesions.data).mean(axis=0))
    position = locate_sector(create_lesion(center_lps, "peripheral", "apex", "right"), gland)
    assert -90 < position.angle < 0
    assert position.sector.name in {"AFS", "PZa"}
