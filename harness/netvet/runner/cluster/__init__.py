"""A Dask cluster as the lab.

A job is a function of netvet's and its arguments. `worker.Worker.call` submits it as a task bound
to one worker, where `relay` hands it to an `agent` process. Jobs keep no state but the worker's
cache, so any of them can be done again anywhere.
"""
