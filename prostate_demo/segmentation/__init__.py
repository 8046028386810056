"""The gland and its zones, after Pan et al. 2019."""
