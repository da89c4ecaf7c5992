"""Building and measuring on a Dask cluster.

A job, such as a build or a round, is one Dask task. It asks the client for whatever its worker's
cache lacks and keeps no other state, so it can be done again on any worker.
"""
