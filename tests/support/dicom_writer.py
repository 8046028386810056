"""Writes DICOM with pydicom, for tests that need private tags, sequences or exact ImageTypes."""

import numpy as np
from pydicom import Dataset, FileMetaDataset, uid

from prostate_demo.imaging.volume import Image

T2_TAGS = {"ScanningSequence": "SE", "EchoTime": 104, "RepetitionTime": 5000}
DWI_TAGS = {"ScanningSequence": "EP", "EchoTime": 63, "RepetitionTime": 3000}


def create_map_tags(map_type):
    return DWI_TAGS | {"ImageType": ["DERIVED", "PRIMARY", "DIFFUSION", map_type]}


def create_standard_b_tags(b_value):
    return {"DiffusionBValue": float(b_value)}


def simulate_dwi(case, b_value):
    """Extrapolate the b = 1400 image of `case` to `b_value` with its ADC."""
    return Image(case.hbv.data * np.exp((1400 - b_value) * 1e-6 * case.adc.data), case.hbv.grid)


def write_dicom_series(directory, number, description, volumes, **series_tags):
    """Write (image, tags) pairs as one series, and return its paths.

    A private tag's key is (group, creator, offset, VR).
    """
    directory.mkdir(parents=True, exist_ok=True)
    common_tags = {
        "SOPClassUID": uid.MRImageStorage, "Modality": "MR", "Manufacturer": "SIEMENS",
        "PatientID": "ANON", "StudyInstanceUID": "1.2.3.1", "FrameOfReferenceUID": "1.2.3.2",
        "SeriesInstanceUID": uid.generate_uid(), "SeriesNumber": number,
        "SeriesTime": f"10{number:02}00", "AcquisitionTime": f"10{number:02}00",
        "SeriesDescription": description, "ProtocolName": "protocol",
        "ImageType": ["ORIGINAL", "PRIMARY", "OTHER"], "SamplesPerPixel": 1,
        "PhotometricInterpretation": "MONOCHROME2", "BitsAllocated": 16, "BitsStored": 16,
        "HighBit": 15, "PixelRepresentation": 0,
    }  # fmt: skip
    paths = []
    for image, volume_tags in volumes:
        spacing_mm = image.grid.spacing_mm
        directions = (image.grid.affine[:3, :3] / spacing_mm).T
        for index, pixels in enumerate(image.data):
            slice_tags = {
                "SOPInstanceUID": uid.generate_uid(), "InstanceNumber": len(paths) + 1,
                "Rows": pixels.shape[0], "Columns": pixels.shape[1],
                "ImagePositionPatient": image.grid.to_lps([index, 0, 0]).round(4).tolist(),
                "ImageOrientationPatient": directions[[2, 1]].ravel().round(6).tolist(),
                "PixelSpacing": spacing_mm[1:].round(6).tolist(),
                "SliceThickness": round(float(spacing_mm[0]), 3),
            }  # fmt: skip
            dataset = Dataset()
            dataset.file_meta = FileMetaDataset()
            dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
            for key, value in (common_tags | slice_tags | series_tags | volume_tags).items():
                if isinstance(key, str):
                    setattr(dataset, key, value)
                else:
                    dataset.private_block(key[0], key[1], create=True).add_new(*key[2:], value)
            dataset.PixelData = np.rint(pixels.clip(0, 65535)).astype("<u2").tobytes()
            paths.append(directory / f"{number:02}-{len(paths):03}.dcm")
            dataset.save_as(paths[-1], enforce_file_format=True)
    return paths


def write_dicom_study(
    directory, case, create_b_tags=create_standard_b_tags, b_values=(50, 1400), number=3, **tags
):
    """Write T2, trace diffusion and ADC as three series, numbered from `number`."""
    trace = [(simulate_dwi(case, b_value), create_b_tags(b_value)) for b_value in b_values]
    adc_tags = create_map_tags("ADC") | tags
    return {
        "t2": write_dicom_series(directory, number, "Ax T2", [(case.t2, {})], **T2_TAGS | tags),
        "dwi": write_dicom_series(directory, number + 1, "Ax DWI", trace, **DWI_TAGS | tags),
        "adc": write_dicom_series(directory, number + 2, "ADC", [(case.adc, {})], **adc_tags),
    }
