"""The output of `evaluate`: its tables, its plots and its HTML page."""
