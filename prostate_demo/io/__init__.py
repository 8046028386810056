"""File input and output: DICOM, NIfTI, ITK formats, series selection, CSV and atomic writes."""
