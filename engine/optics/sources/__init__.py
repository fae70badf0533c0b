"""Photon sources: input photons, gensteps, torches and charged tracks."""
