import io
import itertools
import json
import zipfile
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK

from prostate_demo import analyze, write_result
from prostate_demo.cli.analyze import _print_result
from prostate_demo.detection.calibration import CalibrationCohort
from prostate_demo.detection.candidates import Thresholds
from prostate_demo.export import result_files
from prostate_demo.export.download import build_download
from prostate_demo.export.html_report import render_html_report
from prostate_demo.export.stored_result import StoredResult
from prostate_demo.export.summary import list_results
from prostate_demo.export.wording import describe_findings
from prostate_demo.quality.assessment import QualityFlag, ScanQuality
from tests.support.checks import read_csv_rows


def test_csv_tables_match_analysis(analysis, result_directory):
    lesions = read_csv_rows(result_directory / "lesions.csv")
    assert ",".join(lesions[0]) == (
        "rank,x_mm,y_mm,z_mm,score,uncertainty,reported,zone,side,level,diameter_mm,volume_ml,"
        "adc,slice,probability,disagreement"
    )
    scores = [float(row["score"]) for row in lesions]
    assert scores == sorted(scores, reverse=True)
    assert [row["reported"] == "true" for row in lesions] == [
        lesion.reported for lesion in analysis.lesions
    ]
    slices = read_csv_rows(result_directory / "slices.csv")
    assert list(slices[0].values()) == ["0", "", "", "", "", "", ""]
    assert (len(slices), slices[12]["smoothed"]) == (24, "false")


def test_report_json_describes_case(analysis, result_directory):
    report = json.loads((result_directory / "report.json").read_text())
    gland = SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(result_directory / "gland.nii.gz"))
    assert report["gland_volume_ml"] == pytest.approx(gland.sum() * 3 * 0.6 * 0.6 / 1000, abs=0.01)
    assert (report["format_version"], report["case"], report["edited"]) == (2, "clean", False)
    assert report["quality_flags"] == list(analysis.quality_flags)
    assert report["thresholds"] == analysis.thresholds.model_dump()
    assert report["weights"] == analysis.checksums
    assert report["diffusion_shift_mm"] == pytest.approx(analysis.diffusion_shift_mm, abs=0.01)
    assert report["cancer_probability"] == pytest.approx(analysis.cancer_probability, abs=1e-3)
    assert report["gland_volume_range_ml"] == pytest.approx(
        analysis.gland_volume_range_ml, abs=0.01
    )


def test_report_json_adds_write_time_to_step_times(analysis, monkeypatch):
    clock = itertools.count(100, 4)
    monkeypatch.setattr(result_files, "perf_counter", lambda: next(clock))
    timed = replace(analysis, seconds={"read": 0.5, "segment": 2, "detect": 0.25})
    report = json.loads(result_files.encode_result_files(timed).contents["report.json"])
    assert report["seconds"] == {
        "read": 0.5,
        "segment": 2,
        "detect": 0.25,
        "write": 4,
        "total": 6.75,
    }


def test_slicer_markers_are_in_lps(analysis):
    permissive = analysis.with_thresholds(Thresholds(score=0, uncertainty=1))
    contents = result_files.encode_result_files(permissive).contents
    (markup,) = json.loads(contents["lesions.mrk.json"])["markups"]
    assert (markup["type"], markup["coordinateSystem"]) == ("Fiducial", "LPS")
    assert markup["controlPoints"][0]["position"] == [*analysis.lesions[0].point_lps]
    assert len(markup["controlPoints"]) == len(analysis.lesions)


def test_html_report_is_self_contained_and_escapes_names(analysis):
    case = replace(analysis.case, name="<i>x", inputs={"t2": "<b>t2</b>.nii"})
    page = render_html_report(replace(analysis, case=case))
    assert page.count('src="data:image/jpeg') == page.count("src=") >= 3
    assert "<title>&lt;i&gt;x" in page
    assert "&lt;b&gt;t2" in page
    assert "<b>" not in page
    assert "<i>" not in page


def test_probabilities_are_frequencies_in_named_cohort(analysis, tmp_path, capsys):
    lesion = replace(analysis.lesions[0], reported=True, probability=0.31, disagreement=0.07)
    detection = replace(
        analysis.detection,
        lesions=(lesion,),
        extents=analysis.detection.extents[:1],
        disagreement=analysis.detection.score,
        cancer_probability=0.58,
    )
    cohort = CalibrationCohort(patient_count=200, cancer_count=50)
    calibrated = replace(
        analysis,
        segmentation=replace(analysis.segmentation, volume_range_ml=(40.04, 50.26)),
        detection=detection,
        calibration_cohort=cohort,
        quality=ScanQuality(),
    )
    directory = write_result(calibrated, tmp_path)
    page = (directory / "report.html").read_text("utf-8")
    for text in ("10 marks like this, 3 were", "10 men like this, 6 had", "200 men", "25%"):
        assert text in page
    assert "ml</strong> (90% prediction interval 40.0 to 50.3 ml)" in page
    assert StoredResult.open(directory).report.gland_volume_range_ml == (40.04, 50.26)
    (row,) = read_csv_rows(directory / "lesions.csv")
    assert (row["probability"], row["disagreement"]) == ("0.31", "0.07")
    (summary,) = list_results(tmp_path)
    assert (summary.cancer_probability, summary.disagreement) == (0.58, 0.07)
    assert "lesion_disagreement" in StoredResult.open(directory).map_names
    _print_result(summary, StoredResult.open(directory).report, directory)
    assert "6 had significant cancer, among 200 men" in capsys.readouterr().out


def test_flagged_scan_without_lesions_is_inconclusive(analysis, tmp_path):
    not_assessed = analysis.segmentation.gland.mask.copy()
    not_assessed[..., : not_assessed.shape[2] // 2] = False
    flag = QualityFlag("signal_void", "Half of the gland has no diffusion signal.")
    quality = replace(analysis.quality, flags=(flag,), not_assessed=not_assessed)
    flagged = replace(analysis, quality=quality).with_thresholds(Thresholds(score=1, uncertainty=0))
    result = StoredResult.open(write_result(flagged, tmp_path))

    page = (result.directory / "report.html").read_text("utf-8")
    assert all(text in page for text in (flag.message, "Inconclusive", "Not assessed, slice"))
    assert "No candidate passes" not in page
    assert result.read_labels("not_assessed").data.sum() == not_assessed.sum()
    (row,) = list_results(tmp_path)
    assert (row.reported_lesions, row.quality_flags) == (0, ("signal_void",))
    assert describe_findings(0, row.quality_flags).startswith("inconclusive")


def test_download_has_case_name_thresholds_and_seg_error(analysis, result_directory):
    renamed = replace(analysis, case=replace(analysis.case, name="../Müller 7"))
    thresholds = Thresholds(score=0.125, uncertainty=1)
    download = build_download(renamed, with_dicom_seg=True, thresholds=thresholds)
    assert download.filename == "Müller_7-results.zip"
    with zipfile.ZipFile(io.BytesIO(download.content)) as archive:
        expected = {path.name for path in result_directory.iterdir()}
        assert set(archive.namelist()) == expected | {"segmentation-not-written.txt"}
        assert b"DICOM T2" in archive.read("segmentation-not-written.txt")
        assert b"score at least 0.125" in archive.read("report.html")
        report = json.loads(archive.read("report.json"))
    assert report["reported_lesions"] == sum(lesion.score >= 0.125 for lesion in analysis.lesions)
    assert report["dicom_seg_error"] == download.dicom_seg_error


@pytest.mark.slow
def test_edited_outline_is_marked_in_every_file(clean, phantom, tmp_path):
    edited = analyze(clean, gland=phantom[1].gland).with_thresholds(Thresholds(score=0))
    directory = write_result(edited, tmp_path)
    for path in directory.iterdir():
        if path.name.endswith(".nii.gz"):
            assert "edited" in SimpleITK.ReadImage(path).GetMetaData("descrip")
        elif path.suffix == ".csv":
            assert {row["edited"] for row in read_csv_rows(path)} == {"true"}
        elif path.name != "report.json":
            assert b"edited" in path.read_bytes()
    result = StoredResult.open(directory)
    assert result.report.edited
    np.testing.assert_array_equal(result.read_labels("gland").data, phantom[1].gland.mask)
    assert build_download(edited).filename == "clean-edited-results.zip"
