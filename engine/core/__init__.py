"""Errors, argument validation, array helpers, caching, progress and physical constants."""
