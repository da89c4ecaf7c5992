"""`netvet bisect`: finding the commit that made a difference."""
