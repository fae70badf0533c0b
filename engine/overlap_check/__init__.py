"""Detection of overlapping and protruding volumes, and comparison with a baseline report."""
