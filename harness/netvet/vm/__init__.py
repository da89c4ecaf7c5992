"""A Kernel in, a running Guest out."""
