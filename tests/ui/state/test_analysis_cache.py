import dataclasses
from collections.abc import Mapping

import numpy as np
import pytest

from prostate_demo.imaging.case import Reference
from prostate_demo.ui.state import analysis_cache


def assert_deep_equal(actual, expected):
    if dataclasses.is_dataclass(expected):
        assert type(actual) is type(expected)
        for field in dataclasses.fields(expected):
            if field.name != "source":
                assert_deep_equal(getattr(actual, field.name), getattr(expected, field.name))
    elif isinstance(expected, np.ndarray):
        np.testing.assert_array_equal(actual, expected, strict=True)
    elif isinstance(expected, tuple | list):
        assert type(actual) is type(expected)
        for actual_item, expected_item in zip(actual, expected, strict=True):
            assert_deep_equal(actual_item, expected_item)
    elif isinstance(expected, Mapping):
        assert_deep_equal(list(actual.items()), list(expected.items()))
    else:
        assert actual == expected


def test_round_trip_keeps_every_field_but_the_source_path(analysis, phantom, tmp_path):
    analysis_cache.save_analysis(path := tmp_path / "a.npz", analysis, phantom[1])
    loaded = analysis_cache.load_analysis(path)
    assert_deep_equal(loaded, (analysis, phantom[1]))
    assert loaded[0].case.source is None


def test_truncated_file_is_a_cache_miss(analysis, tmp_path):
    analysis_cache.save_analysis(path := tmp_path / "a.npz", analysis, Reference())
    path.write_bytes(path.read_bytes()[:999])
    assert analysis_cache.load_analysis(path) is None


@pytest.mark.parametrize("class_name", ["builtins:dict", "prostate_demo.paths:Path", "absent:A"])
def test_class_from_outside_the_package_is_a_cache_miss(class_name, tmp_path):
    np.savez(path := tmp_path / "a.npz", tree=f'{{"tuple": [{{"{class_name}": []}}, null]}}')
    assert analysis_cache.load_analysis(path) is None
