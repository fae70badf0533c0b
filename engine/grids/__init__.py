"""Values on voxel grids: light maps, scores, and their files."""
