"""Conversion of GDML solids into the primitive leaves and CSG programs that kernels evaluate."""
