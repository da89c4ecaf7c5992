"""The base as the oracle: generated sequences on both kernels, and what tells them apart."""
