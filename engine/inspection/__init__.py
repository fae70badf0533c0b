"""Queries about a geometry: searching, describing, picking, probing and measuring."""
