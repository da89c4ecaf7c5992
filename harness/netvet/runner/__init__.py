"""Cases on one kernel in, trials out: on this machine, or on a Dask worker."""
