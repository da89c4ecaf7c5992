"""A Result in, text for people and programs out."""
