import itertools

import numpy as np
import pytest
import SimpleITK
from scipy import ndimage
from scipy.spatial.transform import Rotation

from prostate_demo.imaging.filters import blur
from prostate_demo.imaging.geometry import Box, Grid
from prostate_demo.imaging.orientation import FileLayout
from prostate_demo.imaging.volume import Image, LabelMap
from tests.support.writers import to_itk


def sample_grid(rng, shape=(9, 14, 12)):
    pose = np.eye(4)
    pose[:3, :3] = Rotation.from_rotvec(rng.uniform(-0.3, 0.3, 3)).as_matrix()
    pose[:3, 3] = rng.uniform(-3, 3, 3)
    return Grid(shape, pose @ Grid.create_axial(shape, rng.uniform(1, 3, 3)).affine)


def test_axial_grid_axes_are_superior_posterior_left():
    grid = Grid.create_axial((3, 5, 7), (3, 0.5, 2))
    assert grid.to_lps((2, 4, 6)).tolist() == [6, 1, 3]
    assert grid.voxel_ml == pytest.approx(0.003)


@pytest.mark.parametrize("seed", range(5))
def test_cover_box_preserves_corners(seed):
    rng = np.random.default_rng(seed)
    grid, box = sample_grid(rng), Box(rng.uniform(-5, 5, 3), rng.uniform(10, 20, 3))
    covering = grid.cover_box(box, (4, 6, 5))
    expected = grid.to_lps(np.array([box.low_mm, box.high_mm]) / grid.spacing_mm - 0.5)
    np.testing.assert_allclose(covering.to_lps([(-0.5,) * 3, (3.5, 5.5, 4.5)]), expected)


def test_bounding_box_round_trips_to_region():
    mask = np.zeros((6, 9, 9), bool)
    mask[1:3, 2:7, 4:5] = True
    labels = LabelMap.from_array(mask, Grid.create_axial(mask.shape, (3.3, 0.6, 0.7)))
    assert labels.grid.get_region(labels.box) == (slice(1, 3), slice(2, 7), slice(4, 5))


@pytest.mark.parametrize("parallel", [True, False])
@pytest.mark.parametrize("seed", range(4))
def test_resampling_agrees_with_simpleitk(seed, parallel):
    rng = np.random.default_rng(seed)
    image = Image(rng.integers(1, 999, (9, 14, 12)).astype(np.float32), sample_grid(rng))
    target = (
        image.grid.cover_box(image.grid.box.expand(2), (23, 31, 29))
        if parallel
        else sample_grid(rng)
    )
    like = to_itk(Image(np.zeros(target.shape), target))
    expected = SimpleITK.GetArrayFromImage(SimpleITK.Resample(to_itk(image, np.float32), like))
    assert np.mean(np.abs(image.resample(target).data - expected) < 1) > 0.995


def test_downsampling_is_antialiased():
    stripes = Image(
        np.tile(np.float32([0, 2]), (4, 4, 32)), Grid.create_axial((4, 4, 64), (1, 1, 1))
    )
    np.testing.assert_allclose(
        stripes.resample(stripes.grid.with_spacing((1, 1, 5))).data, 1, atol=0.1
    )


def test_labels_are_never_blended():
    rng = np.random.default_rng(0)
    labels = LabelMap.from_array(rng.choice([0, 4], (9, 14, 12)), sample_grid(rng))
    assert set(np.unique(labels.resample(sample_grid(rng)).data)) == {0, 4}


def test_blur_agrees_with_scipy_away_from_the_edges():
    data = np.random.default_rng(0).random((20, 30, 30))
    expected = ndimage.gaussian_filter(data, (1, 2, 3))[4:-4, 8:-8, 12:-12]
    actual = blur(data, (3, 1, 3), np.array([3, 0.5, 1]))[4:-4, 8:-8, 12:-12]
    np.testing.assert_allclose(actual, expected, atol=1e-4)


@pytest.mark.parametrize("axes", list(itertools.permutations(range(3))))
def test_reorientation_round_trips_for_every_axis_order(axes):
    rng = np.random.default_rng(0)
    for signs in itertools.product((-1, 1), repeat=3):
        affine = FileLayout.from_grid(sample_grid(rng)).affine_ras[:, [*axes, 3]] * (*signs, 1)
        layout, data = FileLayout((3, 4, 5), affine), np.arange(60).reshape(3, 4, 5)
        canonical = layout.from_file_order(data)
        index = np.argwhere(canonical == data[2, 1, 3])[0]
        np.testing.assert_allclose(
            layout.grid.to_lps(index), (affine @ (2, 1, 3, 1))[:3] * (-1, -1, 1)
        )
        assert layout.slice_numbers[index[0]] == (2, 1, 3)[axes.index(2)]
        assert np.array_equal(layout.to_file_order(canonical), data)
        assert (np.diag(layout.grid.affine[2::-1, :3]) > 0).all()
