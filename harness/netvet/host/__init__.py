"""Services of the machine that every stage uses: paths, processes, progress."""
