"""Public data sets: their published layouts, splits and downloads."""
