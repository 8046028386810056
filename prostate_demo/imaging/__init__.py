"""Volumes, their geometry, and filters."""
