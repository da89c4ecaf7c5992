"""What netdev's CI and reviewers look for in a series, short of running it."""
