"""Conversion of Geant4's LUT, DAVIS and dichroic files to the arrays that kernels sample."""

import math
from pathlib import Path

import numpy as np

from ...backends.structs import get_constants, get_dtypes
from ...core.arrays import Array
from ...core.errors import InputError
from .data_files import read_numbers

LUT_FILE_SHAPE = (37, 45, 91)  # phi, theta and the angle of incidence
DAVIS_REFLECTIVITY_COUNT = 90
DICHROIC_HEADER_SIZE = 3  # a vector type, and the numbers of wavelengths and of angles


def read_lut_table(path: Path) -> Array:
    """Return the (1,) LutTable of a file of acceptance probabilities."""
    constants = get_constants()
    size = math.prod(LUT_FILE_SHAPE)
    values = read_numbers(path, size)[:size].reshape(LUT_FILE_SHAPE)
    # Geant4 never draws the last phi or the last theta.
    weights = values[: constants["LUT_PHI_BINS"], : constants["LUT_THETA_BINS"]].clip(0, 1)
    sums = np.cumsum(weights.reshape(constants["LUT_BINS"], -1).T, axis=1, dtype=float)
    if not sums[:, -1].all():
        angle = sums[:, -1].argmin()
        raise InputError(f"{path}: no direction has a probability at {angle} degrees of incidence")
    table = np.zeros(1, get_dtypes("double")["LutTable"])
    table["cdf"][0, :, 1:] = sums[:, :-1] / sums[:, -1:]
    return table


def read_davis_table(directions_path: Path, reflectivity_path: Path) -> Array:
    """Return the (1,) DavisTable of a file of directions and one of reflectivities."""
    table = np.zeros(1, get_dtypes("double")["DavisTable"])
    reflectivity = read_numbers(reflectivity_path, DAVIS_REFLECTIVITY_COUNT)
    table["reflectivity"][0, :DAVIS_REFLECTIVITY_COUNT] = reflectivity[:DAVIS_REFLECTIVITY_COUNT]
    shape = (2, *table["reflected"]["angles"].shape[1:])
    size = math.prod(shape)
    halves = read_numbers(directions_path, size)[:size].reshape(shape)
    for name, rows in zip(("reflected", "transmitted"), halves, strict=True):
        for directions, row in zip(table[name][0], rows, strict=True):
            angles = row[(row[:, 0] != 0) | (row[:, 1] != 0)]  # a pair of zeros is padding
            directions["count"] = len(angles)
            directions["angles"][: len(angles)] = angles / math.tau
    return table


def read_dichroic_table(path: Path) -> Array:
    """Return (INCIDENT_ANGLES, N, 2) rows of wavelength (nm) and transmittance, for each degree.

    The file is a G4Physics2DVector of percentages, by wavelength and by angle of incidence.
    """
    numbers = read_numbers(path, DICHROIC_HEADER_SIZE).astype(float)
    _, wavelength_count, angle_count = map(int, numbers[:DICHROIC_HEADER_SIZE])
    ends = np.cumsum([DICHROIC_HEADER_SIZE, wavelength_count, angle_count], dtype=object)
    size = ends[-1] + wavelength_count * angle_count
    if min(wavelength_count, angle_count) < 2 or len(numbers) < size:
        raise InputError(
            f"{path}: expected a type, the counts N and M (at least 2), N wavelengths, M angles "
            f"and M rows of N percentages; got N={wavelength_count}, M={angle_count} and "
            f"{len(numbers):,} numbers in total"
        )
    _, wavelengths, angles, percentages = np.split(numbers[:size], ends)
    for name, axis in (("wavelengths", wavelengths), ("angles", angles)):
        if (np.diff(axis) < 0).any():
            raise InputError(f"{path}: the {name} must be in ascending order")
    degrees = np.arange(get_constants()["INCIDENT_ANGLES"])
    columns = percentages.reshape(angle_count, -1).T / 100
    transmittance = np.column_stack([np.interp(degrees, angles, column) for column in columns])
    return np.stack(np.broadcast_arrays(wavelengths, transmittance), axis=-1)
