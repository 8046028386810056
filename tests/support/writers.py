"""Writes cases with SimpleITK, which shares no code with our NIfTI and DICOM readers."""

import numpy as np
import SimpleITK
from pydicom.uid import generate_uid

DESCRIPTIONS = {"t2": "t2_tse_tra", "adc": "ep2d_diff_ADC", "hbv": "ep2d_diffCALC_BVAL"}
PATIENT_NAME, PATIENT_ID = "Quillfeather^Barnaby", "ZX-48213"


def to_itk(volume, dtype=np.int16):
    """Round to integers, so that every format stores exactly the same values."""
    image = SimpleITK.GetImageFromArray(np.rint(volume.data).astype(dtype))
    steps = volume.grid.affine[:3, 2::-1]
    spacing = np.linalg.norm(steps, axis=0)
    image.SetSpacing(spacing.tolist())
    image.SetDirection((steps / spacing).ravel().tolist())
    image.SetOrigin(volume.grid.affine[:3, 3].tolist())
    return image


def write_case(case, directory, suffix=".nii.gz", names=None, reference=None):
    directory.mkdir(parents=True, exist_ok=True)
    volumes = case.images | {
        label: getattr(reference, label) for label in ("gland", "zones", "lesions") if reference
    }
    for role, volume in volumes.items():
        name = (names or {}).get(role, role)
        if name is not None:
            SimpleITK.WriteImage(to_itk(volume), directory / f"{name}{suffix}")
    return directory


def write_series(volume, directory, description, number, tags=None, compressor=None, uid=None):
    """One file for each slice, with no extension, named in reverse slice order."""
    directory.mkdir(parents=True, exist_ok=True)
    image, writer = to_itk(volume), SimpleITK.ImageFileWriter()
    writer.KeepOriginalImageUIDOn()
    writer.SetImageIO("GDCMImageIO")
    if compressor:
        writer.UseCompressionOn()
        writer.SetCompressor(compressor)
    direction = np.reshape(image.GetDirection(), (3, 3))
    series_tags = {
        "0008|0016": "1.2.840.10008.5.1.4.1.1.4",
        "0008|0020": "20200101",
        "0008|0031": f"10{number:02}00",
        "0008|0060": "MR",
        "0008|103e": description,
        "0010|0010": PATIENT_NAME,
        "0010|0020": PATIENT_ID,
        "0018|0050": str(image.GetSpacing()[2]),
        "0020|000d": "1.2.826.0.1.3680043.8.498.1",
        "0020|000e": uid or generate_uid(),
        "0020|0011": str(number),
        "0020|0037": "\\".join(f"{value:.8f}" for value in direction.T[:2].ravel()),
        "0020|0052": "1.2.826.0.1.3680043.8.498.2",
    }
    paths = []
    for index in range(image.GetDepth()):
        plane, position = image[:, :, index], image.TransformIndexToPhysicalPoint((0, 0, index))
        slice_tags = {
            "0020|0032": "\\".join(f"{v:.5f}" for v in position),
            "0008|0018": generate_uid(),
        }
        for tag, value in (series_tags | slice_tags | (tags or {})).items():
            plane.SetMetaData(tag, value)
        paths.append(directory / f"IM{999 - index}")
        writer.SetFileName(str(paths[-1]))
        writer.Execute(plane)
    return paths


def write_study(case, directory, **options):
    return {
        role: write_series(image, directory / f"S{number}", DESCRIPTIONS[role], number, **options)
        for number, (role, image) in enumerate(case.images.items(), start=3)
    }
