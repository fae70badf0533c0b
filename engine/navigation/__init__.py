"""Geometry in device memory, and ray queries on it."""
