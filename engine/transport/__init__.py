"""Particle-independent transport: the batch loop, track scheduling, scoring and checkpoints."""
