"""App state: the case catalog, caches, uploads, the inference worker and each session."""
