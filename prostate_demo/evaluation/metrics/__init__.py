"""Segmentation, detection and calibration metrics, with confidence intervals."""
