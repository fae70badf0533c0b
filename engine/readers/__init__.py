"""Geometry readers, the translation cache and the saved geometry format."""
