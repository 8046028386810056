import numpy as np
import pytest

from prostate_demo.imaging.filters import apply_axis_matrices, build_interpolation_matrix


@pytest.mark.parametrize("seed", range(12))
def test_apply_axis_matrices_matches_dense_product(seed):
    rng = np.random.default_rng(seed)
    data = rng.random(rng.integers(1, (12, 200, 200)), np.float32)
    matrices = [
        build_interpolation_matrix(
            size, rng.integers(1, 2 * size + 1), rng.uniform(-3, 3), rng.choice([0.4, 1, 3.3])
        )
        for size in data.shape
    ]
    expected = np.einsum("abc,ia,jb,kc->ijk", data, *matrices, optimize=True)
    np.testing.assert_allclose(apply_axis_matrices(data, matrices), expected, atol=1e-5)


def test_interpolation_matrix_averages_when_shrinking_and_is_zero_outside():
    # Positions 0.5, 2.5 and 4.5, under a triangle of half-width 2.
    expected = np.array([[3, 3, 1, 0], [0, 1, 3, 3], [0, 0, 0, 0]]) / 7
    np.testing.assert_allclose(build_interpolation_matrix(4, 3, 0.5, 2), expected, rtol=1e-6)
