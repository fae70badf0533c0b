"""Light map generation: the probability that light emitted in each voxel is detected."""
