"""The OptiX back end. Only backend.py, acceleration.py and pipeline.py import CuPy."""
