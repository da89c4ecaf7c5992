"""`netvet nightly`: a moving tree, night after night."""
