"""Finding the commit that made a difference. Builds, boots and storage are the caller's."""
