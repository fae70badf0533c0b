"""Axes, scale bars, legends and colour bars that are drawn over an image."""
