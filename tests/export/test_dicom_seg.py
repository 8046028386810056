import copy
import io
from dataclasses import replace

import highdicom
import numpy as np
import pytest
from pydicom import Dataset, uid

from prostate_demo import CaseError, load_case
from prostate_demo.export.dicom_seg import encode_dicom_seg
from prostate_demo.export.result_files import encode_result_files
from tests.support.writers import PATIENT_ID, PATIENT_NAME, write_study

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def dicom_analysis(clean, analysis, tmp_path_factory):
    """The DICOM study has the voxels of `clean`, so the networks need not run again."""
    write_study(clean, directory := tmp_path_factory.mktemp("study"))
    return replace(analysis, case=load_case(directory))


def with_headers(analysis, headers):
    return replace(analysis, case=replace(analysis.case, dicom_headers=tuple(headers)))


def build_functional_groups(**sequences):
    groups = Dataset()
    for keyword, values in sequences.items():
        setattr(groups, keyword, [item := Dataset()])
        item.update(values)
    return groups


def assert_seg_matches_zones(content, analysis):
    seg = highdicom.seg.segread(io.BytesIO(content))
    volume, zones = seg.get_volume(), analysis.zones
    # SNOMED CT's codes for the peripheral and the transition zone of the prostate
    for label, code in ((1, "279706003"), (2, "399384005")):
        assert seg.get_segment_description(label).segmented_property_type.value == code
        actual = volume.map_indices_to_reference(np.argwhere(volume.array[..., label - 1]))
        expected = zones.grid.to_lps(np.argwhere(zones.data == label))
        assert len(actual) == len(expected)
        np.testing.assert_allclose(actual.mean(0), expected.mean(0), atol=0.01)


def test_only_seg_contains_patient_identifiers(dicom_analysis):
    contents = encode_result_files(dicom_analysis, with_dicom_seg=True).contents
    for identifier in (PATIENT_NAME, PATIENT_ID):
        names = [name for name, content in contents.items() if identifier.encode() in content]
        assert names == ["segmentation.dcm"]
    assert_seg_matches_zones(contents["segmentation.dcm"], dicom_analysis)


def test_enhanced_source_with_per_frame_pixel_measures(dicom_analysis):
    slices = dicom_analysis.case.dicom_headers
    header = copy.deepcopy(slices[0])
    header.SOPClassUID, header.NumberOfFrames = uid.EnhancedMRImageStorage, len(slices)
    header.SharedFunctionalGroupsSequence = [Dataset()]
    header.PerFrameFunctionalGroupsSequence = [
        build_functional_groups(
            PlanePositionSequence={"ImagePositionPatient": frame.ImagePositionPatient},
            PlaneOrientationSequence={"ImageOrientationPatient": frame.ImageOrientationPatient},
            PixelMeasuresSequence={"PixelSpacing": frame.PixelSpacing, "SliceThickness": 3},
        )
        for frame in slices
    ]
    del header.ImagePositionPatient, header.ImageOrientationPatient, header.PixelSpacing
    del header.PatientBirthDate, header.AccessionNumber  # as de-identification does
    content = encode_dicom_seg(with_headers(dicom_analysis, [header]))
    assert_seg_matches_zones(content, dicom_analysis)
    assert "PixelMeasuresSequence" not in header.SharedFunctionalGroupsSequence[0]


def test_missing_uid_is_named(dicom_analysis):
    headers = copy.deepcopy(dicom_analysis.case.dicom_headers)
    del headers[3].FrameOfReferenceUID
    with pytest.raises(CaseError, match="FrameOfReferenceUID"):
        encode_dicom_seg(with_headers(dicom_analysis, headers))
