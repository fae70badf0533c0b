"""Emission spectra, which Opticks stores as inverse cumulative distributions of wavelength."""

import numpy as np

from ...core.arrays import Array
from ...core.constants import HC
from ...core.errors import InputError
from ...geometry.model import Material
from .directory import FoundryDirectory

DEFAULT_HD_FACTOR = 20  # rows 1 and 2 of an inverse CDF resolve 1 / hd_factor of it at each end
MIN_RELATIVE_WIDTH = 1e-10  # of a bin, which gives a spectral line a finite density
DENSITY_TOLERANCE = 1e-6  # adjacent bins whose densities agree to this are merged


def _read_metadata(foundry: FoundryDirectory, stem: str) -> dict[str, str]:
    pairs = (line.partition(":") for line in foundry.read_lines(f"{stem}_meta.txt"))
    return {key: value for key, _, value in pairs}


def _sample_icdf(rows: Array, tail_fraction: float, margin: float | None) -> tuple[Array, Array]:
    """Return ascending quantiles and their wavelengths in nm, from (1, N) or (3, N) `rows`.

    Rows 1 and 2 sample the first and last `tail_fraction` of the distribution. If `margin` is not
    None, each row's range extends that far into its neighbours' and includes its end point.
    """
    if len(rows) == 1:
        return np.arange(rows.shape[1]) / rows.shape[1], rows[0]
    if margin is None:
        ranges = [(0.0, 1.0), (0.0, tail_fraction), (1 - tail_fraction, 1.0)]
    else:
        ranges = [
            (tail_fraction - margin, 1 - tail_fraction + margin),
            (0.0, tail_fraction + margin),
            (1 - tail_fraction - margin, 1.0),
        ]
    middle, low, high = (
        np.linspace(start, end, rows.shape[1], endpoint=margin is not None) for start, end in ranges
    )
    parts = (
        (low, rows[1], low < tail_fraction),
        (middle, rows[0], (middle >= tail_fraction) & (middle < 1 - tail_fraction)),
        (high, rows[2], high >= 1 - tail_fraction),
    )
    quantiles = np.concatenate([row[mask] for row, _, mask in parts])
    wavelengths = np.concatenate([row[mask] for _, row, mask in parts])
    return quantiles, wavelengths


def _read_spectrum(foundry: FoundryDirectory, stem: str, first_row: int = 0) -> list[list[float]]:
    """Return rows of energy in MeV and a piecewise-constant density, from `stem`.npy."""
    array = foundry.read_array(f"{stem}.npy")
    metadata = _read_metadata(foundry, stem)
    try:
        rows = array.reshape(array.shape[:2]).astype(float)[first_row : first_row + 3]
        if rows.ndim != 2 or len(rows) not in (1, 3) or rows.shape[1] < 2:
            raise ValueError(f"shape {array.shape} has no inverse CDF at row {first_row}")
        if not (np.isfinite(rows) & (rows > 0)).all():
            raise ValueError("wavelengths must be positive and finite")
        tail_fraction = 1 / (float(metadata.get("hd_factor", 0)) or DEFAULT_HD_FACTOR)
        margin = float(metadata["margin"]) if "margin" in metadata else None
    except ValueError as error:
        raise foundry.create_error(f"{stem}.npy", f"invalid spectrum: {error}") from error
    quantiles, wavelengths = _sample_icdf(rows, tail_fraction, margin)
    if wavelengths[0] < wavelengths[-1]:
        quantiles = 1 - quantiles[::-1]
        wavelengths = wavelengths[::-1]
    energies = np.maximum.accumulate(HC / wavelengths)
    energies *= 1 + MIN_RELATIVE_WIDTH * np.arange(len(energies))
    densities = np.diff(quantiles) / np.diff(energies)
    is_knot = np.ones(len(energies), bool)
    is_knot[1:-1] = ~np.isclose(densities[1:], densities[:-1], rtol=DENSITY_TOLERANCE, atol=0)
    energies = energies[is_knot]
    quantiles = quantiles[is_knot]
    densities = np.diff(quantiles) / np.diff(energies)
    table = np.column_stack([np.repeat(energies, 2)[1:-1], np.repeat(densities, 2)])
    return list(table.tolist())


def _set_spectrum(
    material: Material, key: str, foundry: FoundryDirectory, stem: str, row: int = 0
) -> None:
    try:
        material.properties[key] = _read_spectrum(foundry, stem, row)
    except InputError as error:
        material.properties.pop(key, None)
        material.property_errors[key] = str(error)


def add_scintillation(foundry: FoundryDirectory, prefix: str, materials: list[Material]) -> None:
    """Assign the directory's only spectrum to its scintillator and to each re-emitting material."""
    stem = f"{prefix}icdf"
    if not foundry.has_file(f"{stem}.npy"):
        return
    metadata = _read_metadata(foundry, stem)  # in 2022, only the material's name
    names = {*foundry.read_lines(f"{stem}_names.txt"), metadata.get("name"), *metadata}
    for material in materials:
        reemits = any(row[-1] for row in material.properties.get("REEMISSIONPROB", ()))
        if reemits or material.name in names:
            _set_spectrum(material, "SCINTILLATIONCOMPONENT1", foundry, stem)


def _read_shifters(foundry: FoundryDirectory, prefix: str) -> dict[str, tuple[int, float]]:
    """Return, by material name, the first row in wls_icdf.npy and the time constant in ns."""
    names = foundry.read_lines(f"{prefix}mat_names.txt")
    rows = foundry.read_array(f"{prefix}wls_mat_map.npy").ravel()
    time_constants = foundry.read_array(f"{prefix}wls_time_constants.npy").ravel()
    if rows.dtype.kind != "i" or len(rows) != len(names) or (rows >= 3 * len(time_constants)).any():
        raise foundry.create_error(
            f"{prefix}wls_mat_map.npy",
            f"expected an integer below {3 * len(time_constants)} for each of the {len(names)} "
            f"materials in mat_names.txt, got {rows.dtype} {rows.shape}",
        )
    pairs = zip(names, rows.tolist(), strict=True)
    return {name: (row, float(time_constants[row // 3])) for name, row in pairs if row >= 0}


def add_wavelength_shifting(
    foundry: FoundryDirectory, prefix: str, materials: list[Material]
) -> set[str]:
    """Set WLSCOMPONENT and WLSTIMECONSTANT from the simphony fork's arrays, if they exist.

    Return the names of the materials that the arrays cover.
    """
    stem = f"{prefix}wls_icdf"
    shifters = {}
    error_message = ""
    try:
        if foundry.has_file(f"{stem}.npy"):
            shifters = _read_shifters(foundry, prefix)
    except (InputError, OSError) as error:
        error_message = str(error)
    for material in materials:
        if material.name in shifters:
            row, time_constant = shifters[material.name]
            material.properties["WLSTIMECONSTANT"] = [[time_constant]]
            _set_spectrum(material, "WLSCOMPONENT", foundry, stem, row)
        elif error_message and "WLSABSLENGTH" in material.properties:
            del material.properties["WLSABSLENGTH"]
            material.property_errors["WLSABSLENGTH"] = error_message
    return set(shifters)
