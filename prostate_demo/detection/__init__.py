"""Suspected cancer and its uncertainty, after Hung et al. 2024."""
