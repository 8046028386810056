import gzip
import itertools
from dataclasses import replace

import nibabel
import numpy as np
import pytest
import SimpleITK

from prostate_demo.export.maps import build_nifti_image, encode_map
from prostate_demo.imaging.orientation import FileLayout
from prostate_demo.imaging.volume import Image


@pytest.mark.parametrize(
    ("name", "maximum"),
    [
        ("gland", 1),
        ("zones", 2),
        ("gland_uncertainty", 1),
        ("lesion_score", 1),
        ("lesion_uncertainty", 1),
    ],
)
def test_map_has_t2_geometry(clean_directory, result_directory, name, maximum):
    image = SimpleITK.ReadImage(result_directory / f"{name}.nii.gz")
    assert image.IsSameImageGeometryAs(
        SimpleITK.ReadImage(clean_directory / "t2.nii.gz"), 1e-4, 1e-4
    )
    values = SimpleITK.GetArrayFromImage(image)
    assert values.min() == 0 < values.max() <= maximum


def test_crop_is_padded_correctly_in_all_48_voxel_orders(analysis):
    values = np.random.default_rng(0).random((5, 6, 7), np.float32)
    region = (slice(1, 3), slice(0, 4), slice(2, 7))
    orders = itertools.product(
        itertools.permutations(range(3)), itertools.product((1, -1), repeat=3)
    )
    for axes, signs in orders:
        affine_ras = np.eye(4)
        affine_ras[:3, :3] = np.diag([0.5, 0.7, 3.0])[:, axes] * signs
        layout = FileLayout(tuple((7, 6, 5)[axis] for axis in axes), affine_ras)
        crop = Image(values, layout.grid).crop(region)
        expected = np.zeros_like(values)
        expected[region] = crop.data
        reordered = replace(analysis, case=replace(analysis.case, layout=layout))
        decoded = nibabel.Nifti1Image.from_bytes(gzip.decompress(encode_map(crop, reordered)))
        for image in (decoded, build_nifti_image(crop, reordered)):
            np.testing.assert_array_equal(image.dataobj, layout.to_file_order(expected))
            np.testing.assert_allclose(image.affine, affine_ras, atol=1e-6)
