"""A base and a series in, a built Kernel out."""
