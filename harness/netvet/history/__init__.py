"""The nights of a moving tree: what is stored, what is known, and the pages that show it."""
