from dataclasses import fields, replace
from pathlib import Path

import nbclient
import nbformat
import nibabel
import numpy as np
import pytest

from tests.support.checks import read_csv_rows

EXAMPLE = Path(__file__).parents[2] / "examples" / "analysis.ipynb"


def test_reprs_are_short(analysis):
    assert repr(analysis).startswith("Analysis('clean', gland_volume_ml=")
    owners = (analysis, analysis.case)
    values = [getattr(owner, field.name) for owner in owners for field in fields(owner)]
    for value in (
        analysis,
        analysis.gland,
        *(v for v in values if hasattr(v, "__dataclass_fields__")),
    ):
        assert len(repr(value)) < 400, type(value)


def test_nibabel_images_equal_written_files(analysis, clean_directory, result_directory):
    images = analysis.to_nibabel()
    paths = [clean_directory / "t2.nii.gz", *result_directory.glob("*.nii.gz")]
    expected = {path.name.removesuffix(".nii.gz"): nibabel.load(path) for path in paths}
    assert images.keys() == expected.keys() | {"adc", "hbv"}
    for name, image in expected.items():
        np.testing.assert_array_equal(images[name].dataobj, image.dataobj)
        np.testing.assert_allclose(images[name].affine, image.affine, atol=1e-4)
    assert images["adc"].shape == images["t2"].shape


def test_dataframe_equals_lesions_csv(analysis, result_directory):
    frame, rows = analysis.to_dataframe(), read_csv_rows(result_directory / "lesions.csv")
    assert [frame.index.name, *frame.columns] == list(rows[0])
    assert list(frame["score"]) == pytest.approx([float(row["score"]) for row in rows], abs=1e-4)


def test_t2_only_analysis_has_figure_and_empty_table(analysis):
    t2_only = replace(analysis, case=replace(analysis.case, adc=None, hbv=None), detection=None)
    assert [axes.get_title() for axes in t2_only.plot().axes] == ["T2", "Gland uncertainty"]
    assert t2_only.to_dataframe().empty


@pytest.mark.slow
def test_example_notebook_executes(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(EXAMPLE.parents[1]))
    monkeypatch.delenv("MPLBACKEND", raising=False)  # importing Streamlit sets it to Agg
    notebook = nbclient.execute(nbformat.read(EXAMPLE, as_version=4), timeout=300)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    displays = [output.get("data", {}) for output in outputs]
    assert sum("image/png" in display for display in displays) == 1
    assert any("Suspected lesions" in display.get("text/html", "") for display in displays)
    assert "is_edited=True" in "".join(output.get("text", "") for output in outputs)
