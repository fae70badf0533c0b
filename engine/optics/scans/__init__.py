"""Scans: one source simulated for several values of properties, constants or source parameters."""
