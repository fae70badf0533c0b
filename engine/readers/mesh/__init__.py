"""Readers for STL, OBJ, OFF, PLY and glTF files."""
