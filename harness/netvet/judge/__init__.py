"""Trials in, a verdict out. Pure: no I/O."""
