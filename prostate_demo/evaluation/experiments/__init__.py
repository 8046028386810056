"""Experiments that run the networks on labeled cases and produce the stored tables."""
