"""Hybrid simulation: Geant4 tracks the particles, and its gensteps are the photon source."""
