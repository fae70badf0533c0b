"""Atomic writes, cache directories, output protection, locking and format versions."""
