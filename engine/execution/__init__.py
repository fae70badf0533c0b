"""Executors that run a workload in this process, on several GPUs or on a Dask cluster.

All executors give the same result. This package contains no physics and no file formats.
"""
