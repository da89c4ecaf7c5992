"""`netvet run`: a series in, a verdict out."""
