"""The host side of the photon scorers in cuda/optics/scorers.h, one in each module."""
