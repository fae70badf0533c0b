"""Optical photon transport: optical tables, sensors, sources, scorers and light maps."""
