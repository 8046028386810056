"""Metrics, intervals and the experiments that fill the tables in `weights/`."""
