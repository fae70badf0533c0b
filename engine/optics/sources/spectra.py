"""The spectrum of a torch: a table, or the scintillation spectrum of a material."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal, TypeAlias

import msgspec
import numpy as np

from ...backends import Backend, KernelArguments
from ...backends.structs import get_dtypes
from ...core.arrays import Array
from ...core.constants import EV_PER_MEV, HC
from ...core.errors import InputError
from ...geometry.geometry import Geometry
from ...readers.curves import is_table, read_curve
from ..materials import SPECTRA, create_property_reader, get_scintillation_fractions
from .emission_tree import compute_cdf

LOCAL_SCINTILLATION = "scintillation"
SIGNIFICANT_DIGITS = 10  # so that reading a table's inline form reproduces it


class InlineSpectrum(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    """A material's name, or `values` per nm at each `wavelength`, or per eV at each `energy`."""

    material: str = ""
    wavelength: list[float] = []
    energy: list[float] = []
    values: list[float] = []

    def __post_init__(self) -> None:
        keys = self.wavelength or self.energy
        if self.material:
            if keys or self.values:
                raise ValueError("a spectrum is either a material or a table")
            return
        if (self.wavelength and self.energy) or not keys or len(keys) != len(self.values):
            raise ValueError("a spectrum needs one value for each wavelength or energy")
        if not (min(keys) > 0 and (np.diff(keys) >= 0).all()):
            raise ValueError("a spectrum's wavelengths or energies must be positive and ascending")
        if min(self.values) < 0:
            raise ValueError(f"a spectrum must not be negative, got {min(self.values):g}")
        if not 0 < _create_segments(np.column_stack([keys, self.values]))[1].sum() < np.inf:
            raise ValueError("a spectrum must have a positive, finite integral")


Spectrum: TypeAlias = Literal["scintillation"] | InlineSpectrum


def read_spectrum(value: Any, directory: Path) -> Any:
    """Return the JSON form of a `Spectrum`, which refers to no file, for any form of `value`.

    A relative file name starts from `directory`.
    """
    if isinstance(value, str) and value.strip().lower() == LOCAL_SCINTILLATION:
        return LOCAL_SCINTILLATION
    if isinstance(value, str) and not is_table(value):
        return {"material": value.strip()}
    if isinstance(value, Mapping) and "material" in value:
        return dict(value)
    try:
        curve = read_curve(value, directory)
    except (InputError, TypeError) as error:
        raise InputError(
            f"spectrum must be a table, a CSV file, a material or '{LOCAL_SCINTILLATION}': {error}"
        ) from error
    energies, values = curve.rows.T
    name, keys = "energy", energies * EV_PER_MEV
    if curve.is_by_wavelength:
        name, keys, values = "wavelength", HC / energies[::-1], values[::-1]
    return {
        name: [float(f"{key:.{SIGNIFICANT_DIGITS}g}") for key in keys],
        "values": values.tolist(),
    }


def _create_segments(rows: Array) -> tuple[Array, Array]:
    """Return the SpectrumSegment structs of (N, 2) rows of key and intensity, and their integrals.

    A single row is a spectral line.
    """
    keys, intensities = np.repeat(rows, 2, axis=0).T if len(rows) == 1 else rows.T
    intensities = intensities / (intensities.max() or 1)
    segments = np.zeros(len(keys) - 1, get_dtypes("double")["SpectrumSegment"])
    segments["ends"] = np.column_stack([keys[:-1], keys[1:]])
    segments["intensities"] = np.column_stack([intensities[:-1], intensities[1:]])
    widths = 1 if len(rows) == 1 else np.diff(keys)
    return segments, widths * (intensities[:-1] + intensities[1:]) / 2


def _create_scintillation_segments(geometry: Geometry, material_index: int) -> tuple[Array, Array]:
    """Return the segments and weights of all components, in the proportions of their yields."""
    material = geometry.model.description.materials[material_index]
    reader = create_property_reader(material, description=geometry.model.description)
    fractions = get_scintillation_fractions(reader, "ELECTRON")
    all_segments, all_weights = [], []
    for names, fraction in zip(SPECTRA, fractions, strict=True):
        if fraction and (curve := reader.read_spectrum(*names)) is not None:
            segments, integrals = _create_segments(curve)
            segments["intensities"] = 1  # as in Geant4, the spectrum is flat within each interval
            all_segments.append(segments)
            all_weights.append(fraction * integrals / integrals.sum())
    if not all_segments:
        raise reader.create_error(SPECTRA[0][0], "is required by the torch's spectrum")
    return np.concatenate(all_segments), np.concatenate(all_weights)


def _find_material(geometry: Geometry, name: str) -> int:
    names = [material.name for material in geometry.model.description.materials]
    if name not in names:
        hint = "".join(f"; did you mean '{match}'?" for match in get_close_matches(name, names, 1))
        raise InputError(f"the torch's spectrum: there is no material named '{name}'{hint}")
    return names.index(name)


def upload_spectra(
    geometry: Geometry, backend: Backend, spectrum: Spectrum, material_indices: Iterable[int]
) -> KernelArguments:
    """Return the kernels' `TorchSpectra`. The torch emits in the materials `material_indices`."""
    if not isinstance(spectrum, InlineSpectrum):
        parts = {
            index: _create_scintillation_segments(geometry, index) for index in material_indices
        }
    elif spectrum.material:
        material_index = _find_material(geometry, spectrum.material)
        parts = {0: _create_scintillation_segments(geometry, material_index)}
    else:
        rows = np.column_stack([spectrum.wavelength or spectrum.energy, spectrum.values])
        parts = {0: _create_segments(rows)}
    indices = sorted(parts)
    counts = np.bincount(indices, [len(parts[index][1]) for index in indices])
    return KernelArguments(
        "TorchSpectra",
        segments=backend.to_device(np.concatenate([parts[index][0] for index in indices])),
        cdf=backend.to_device(np.concatenate([compute_cdf(parts[index][1]) for index in indices])),
        offsets=backend.to_device(np.append(0, np.cumsum(counts)).astype(np.int32)),
        is_by_energy=not (isinstance(spectrum, InlineSpectrum) and spectrum.wavelength),
        is_by_material=not isinstance(spectrum, InlineSpectrum),
    )
