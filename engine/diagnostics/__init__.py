"""Installation checks, back-end autotuning and benchmarks."""
