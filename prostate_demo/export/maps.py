"""The maps of an analysis, as NIfTI on the T2's grid and in its file's voxel order."""

import io
from typing import Any

import nibabel
import numpy as np
from numpy.typing import NDArray

from prostate_demo.analysis import Analysis
from prostate_demo.detection.detection_map import build_detection_map
from prostate_demo.export.report import GENERATOR
from prostate_demo.imaging.orientation import FileLayout
from prostate_demo.imaging.volume import LabelMap, Volume
from prostate_demo.io.sparse_gzip import SparseGzipWriter


def collect_maps(analysis: Analysis) -> dict[str, Volume]:
    """Return each map by its file stem. All cover only the region around the gland."""
    segmentation, detection = analysis.segmentation, analysis.detection
    maps: dict[str, Volume] = {
        "gland": segmentation.gland,
        "zones": segmentation.zones,
        "gland_uncertainty": segmentation.uncertainty,
    }
    if detection:
        grid, not_assessed = segmentation.gland.grid, analysis.quality.not_assessed
        maps |= {
            "lesion_score": detection.score,
            "lesion_uncertainty": detection.uncertainty,
            "detection_map": build_detection_map(detection),
            "not_assessed": LabelMap.from_array(
                np.zeros(grid.shape, bool) if not_assessed is None else not_assessed, grid
            ),
        }
        if detection.disagreement:
            maps["lesion_disagreement"] = detection.disagreement
    return maps


def build_nifti_image(volume: Volume, analysis: Analysis) -> nibabel.Nifti1Image:
    """Return `volume`, a crop of the T2's grid, zero-padded to the whole T2."""
    layout = analysis.case.layout
    voxels = np.zeros(layout.shape, volume.data.dtype, order="F")
    voxels[_find_file_region(volume, layout)] = layout.to_file_order(volume.data)
    return _attach_header(voxels, analysis)


def encode_map(volume: Volume, analysis: Analysis) -> bytes:
    """Return `build_nifti_image(volume, analysis)` as a .nii.gz file.

    Only the rows that hold a nonzero voxel are built, so the cost follows the gland's size.
    """
    layout, dtype = analysis.case.layout, volume.data.dtype
    header = _attach_header(np.broadcast_to(dtype.type(0), layout.shape), analysis).header
    header.set_slope_inter(1, 0)
    header.write_to(header_file := io.BytesIO())
    stream = SparseGzipWriter()
    stream.write_at(0, header_file.getvalue())

    column_count, row_count, slice_count = layout.shape
    row_bytes, offset = column_count * dtype.itemsize, header_file.tell()
    columns, rows, slices = _find_file_region(volume, layout)
    for index, plane in enumerate(layout.to_file_order(volume.data).T, slices.start):
        if (occupied := np.flatnonzero(plane.any(axis=1))).size:
            first, last = occupied[[0, -1]].tolist()
            buffer = np.zeros((last + 1 - first, column_count), dtype)
            buffer[:, columns] = plane[first : last + 1]
            stream.write_at(offset + (index * row_count + rows.start + first) * row_bytes, buffer)
    return stream.finish(offset + slice_count * row_count * row_bytes)


def _find_file_region(volume: Volume, layout: FileLayout) -> tuple[slice, ...]:
    """Return the index ranges that a crop of the T2's grid occupies in the T2's file."""
    corners_lps = volume.grid.to_lps(np.outer((0, 1), np.subtract(volume.grid.shape, 1)))
    corners = nibabel.affines.apply_affine(np.linalg.inv(layout.affine_lps), corners_lps)
    first, last = np.sort(np.rint(corners).astype(int), axis=0)
    return tuple(map(slice, first.tolist(), (last + 1).tolist()))


def _attach_header(voxels: NDArray[Any], analysis: Analysis) -> nibabel.Nifti1Image:
    affine_ras = analysis.case.layout.affine_ras
    image = nibabel.Nifti1Image(voxels, affine_ras)
    image.set_qform(affine_ras, "scanner")
    image.set_sform(affine_ras, "scanner")
    image.header.set_xyzt_units("mm")
    edited = "; gland outline edited" if analysis.is_edited else ""
    image.header["descrip"] = f"{GENERATOR}, not for diagnosis{edited}"
    return image
