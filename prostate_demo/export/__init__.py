"""Output formats of an analysis: the result directory, batches, HTML, DICOM SEG and markers."""
