"""Synthetic data: the phantom, simulated lesions and acquisition artifacts."""
