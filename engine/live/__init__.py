"""Simulation of events that arrive at run time, in a watched directory or over ZeroMQ."""
