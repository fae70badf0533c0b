"""Conversion of materials to kernel structs, including the properties that Geant4 derives."""

import math
from typing import NamedTuple

import numpy as np

from ..backends.structs import create_struct
from ..core.arrays import Array
from ..core.constants import BOLTZMANN, HC, SPEED_OF_LIGHT
from ..core.errors import InputError
from ..core.user_warnings import warn_user
from ..geometry.model import Description, Material
from .lookup import MAX_TABLE_VALUE, NO_TABLE, LookupTables
from .properties import PropertyReader, WarningCallback

# The values that Geant4 applies to a material named "Water".
WATER_COMPRESSIBILITY = 7.658e-14  # mm3/MeV
WATER_TEMPERATURE = 283.15  # K
MIN_LENGTH = 1e-12  # mm; replaces an interaction length of zero
MAX_MEAN_PHOTONS = 1000

LENGTH_PROPERTIES = ("ABSLENGTH", "RAYLEIGH", "MIEHG", "WLSABSLENGTH", "WLSABSLENGTH2")
# The property names of each scintillation component. Opticks and Geant4 10 use the second name.
SPECTRA = (
    ("SCINTILLATIONCOMPONENT1", "FASTCOMPONENT"),
    ("SCINTILLATIONCOMPONENT2", "SLOWCOMPONENT"),
    ("SCINTILLATIONCOMPONENT3",),
)


def create_property_reader(
    material: Material,
    warn: WarningCallback = warn_user,
    description: Description | None = None,
) -> PropertyReader:
    return PropertyReader(material, warn, description)


def _sample_like_geant4(values: Array) -> Array:
    """Return the first value, the midpoint of each interval except the last, and the last value."""
    return np.concatenate([values[:1], (values[:-2] + values[1:-1]) / 2, values[-1:]])


def _compute_group_velocity(rindex: Array) -> Array:
    """Return Geant4's GROUPVEL for `rindex`, as (N, 2) rows of energy (eV) and speed (mm/ns)."""
    energy, n = rindex.T
    if len(n) == 1:
        return np.array([[energy[0], SPEED_OF_LIGHT / n[0]]])
    with np.errstate(divide="ignore", invalid="ignore"):
        slopes = np.diff(n) / np.diff(np.log(energy))
    phase_index = _sample_like_geant4(n)
    group_index = phase_index + np.append(slopes[0], slopes)
    is_normal_dispersion = np.isfinite(group_index) & (group_index > phase_index)
    speed = SPEED_OF_LIGHT / np.where(is_normal_dispersion, group_index, phase_index)
    return np.column_stack([_sample_like_geant4(energy), speed])


def _compute_rayleigh_length(
    material: Material, reader: PropertyReader, rindex: Array
) -> Array | None:
    """Return the Einstein-Smoluchowski scattering length, as (N, 2) rows of eV and mm.

    As in Geant4, it is None unless the material is "Water" or has a compressibility.
    """
    if material.name == "Water":
        factor = WATER_COMPRESSIBILITY * WATER_TEMPERATURE
    else:
        factor = reader.read_constant("ISOTHERMAL_COMPRESSIBILITY", 0.0) * material.temperature
    factor *= reader.read_constant("RS_SCALE_FACTOR", 1.0) * BOLTZMANN / (6 * math.pi)
    if not factor:
        return None
    energy, n = rindex.T
    with np.errstate(over="ignore"):  # an infinite rate gives a length of zero
        rate = factor * (math.tau * energy / HC) ** 4 * ((n * n - 1) * (n * n + 2) / 3) ** 2
    return np.column_stack([energy, 1 / np.maximum(rate, 1 / MAX_TABLE_VALUE)])


def _read_bulk_columns(
    material: Material, reader: PropertyReader, rindex: Array | None
) -> list[Array | float]:
    """Return the refractive index, the group velocity and each of LENGTH_PROPERTIES."""
    names = list(material.properties)
    speed = reader.read_curve("GROUPVEL", positive=True)
    # In Geant4, adding RINDEX replaces any GROUPVEL that was added before it.
    if rindex is not None and (speed is None or names.index("GROUPVEL") < names.index("RINDEX")):
        speed = _compute_group_velocity(rindex)
    lengths = {key: reader.read_curve(key) for key in LENGTH_PROPERTIES}
    if rindex is not None and lengths["RAYLEIGH"] is None:
        lengths["RAYLEIGH"] = _compute_rayleigh_length(material, reader, rindex)
    columns = [1.0 if rindex is None else rindex, SPEED_OF_LIGHT if speed is None else speed]
    for curve in lengths.values():
        columns.append(MAX_TABLE_VALUE if curve is None else np.maximum(curve, (0, MIN_LENGTH)))
    return columns


def _create_shifter_struct(reader: PropertyReader, tables: LookupTables, suffix: str) -> Array:
    spectrum = reader.read_spectrum(f"WLSCOMPONENT{suffix}")
    if spectrum is None or f"WLSABSLENGTH{suffix}" not in reader.properties:
        return create_struct("Shifter", spectrum=(NO_TABLE, NO_TABLE))
    return create_struct(
        "Shifter",
        index=int(bool(suffix)),
        spectrum=tables.add_spectrum(spectrum),
        delay=reader.read_constant(f"WLSTIMECONSTANT{suffix}"),
        mean_photons=reader.read_constant(
            f"WLSMEANNUMBERPHOTONS{suffix}", -1.0, (0, MAX_MEAN_PHOTONS)
        ),
    )


def get_scintillation_fractions(reader: PropertyReader, particle: str = "") -> Array:
    """Return the (3,) normalized yields of the scintillation components, or zeros for no spectrum.

    `particle` is a property prefix such as "ELECTRON". Its yields apply where the material has no
    SCINTILLATIONYIELD1, 2 or 3.
    """
    has_spectrum = np.array([reader.read_spectrum(*names) is not None for names in SPECTRA], float)
    fast_fraction = reader.read_constant("YIELDRATIO", 1.0, (0, 1))
    yields = np.zeros(len(SPECTRA))
    for index, legacy_yield in enumerate((fast_fraction, 1 - fast_fraction, 0.0)):
        key = f"SCINTILLATIONYIELD{index + 1}"
        default = reader.read_constant(particle + key, legacy_yield)
        yields[index] = has_spectrum[index] * reader.read_constant(key, default)
    if has_spectrum.any() and not any(names[0] in reader.properties for names in SPECTRA):
        reader.warn(
            "FASTCOMPONENT" if has_spectrum[0] else "SLOWCOMPONENT",
            "is used as in Geant4 10. Geant4 11 needs SCINTILLATIONCOMPONENT1 to scintillate",
        )
    if not yields.any():  # the first component with a spectrum emits all photons
        yields[has_spectrum.argmax()] = has_spectrum.max()
    return np.asarray(yields / (yields.sum() or 1))


class MaterialResult(NamedTuple):
    """A kernel `Material`, and an error message for each part of it that is invalid (else "")."""

    struct: Array
    rindex_error: str
    bulk_error: str
    emission_error: str


def _set_emission(struct: Array, reader: PropertyReader, tables: LookupTables) -> None:
    struct["rise_times"] = [
        reader.read_constant(f"SCINTILLATIONRISETIME{i}", 0.0) for i in (1, 2, 3)
    ]
    spectra = [reader.read_spectrum(*names) for names in SPECTRA]
    # A component without a spectrum uses the first defined one, as all components do in Opticks.
    default = next((spectrum for spectrum in spectra if spectrum is not None), None)
    if default is None:
        return
    for index, spectrum in enumerate(spectra):
        struct["scintillation"][index] = tables.add_spectrum(
            default if spectrum is None else spectrum
        )


def _set_reemission(
    struct: Array, reader: PropertyReader, tables: LookupTables, emission_error: str
) -> None:
    """Set the re-emission fields. `emission_error` is the message from `_set_emission`, if any."""
    struct["reemission_delay"] = reader.read_constant("REEMISSIONTIMECONSTANT", 0.0)
    probability = reader.read_spectrum("REEMISSIONPROB")
    if probability is None:
        return
    if emission_error:
        raise InputError(emission_error)
    if struct["scintillation"]["energy"]["guide"][0] < 0:
        raise reader.create_error(
            "REEMISSIONPROB",
            "needs a spectrum: SCINTILLATIONCOMPONENT1, or icdf.npy in a CSGFoundry "
            "(which must be converted again if release 0.2.0 converted it)",
        )
    struct["reemission"] = tables.add_table([probability])


def _set_bulk(
    struct: Array, material: Material, reader: PropertyReader, tables: LookupTables
) -> None:
    struct["bulk"] = tables.add_table(
        _read_bulk_columns(material, reader, reader.read_curve("RINDEX", positive=True))
    )
    if index := reader.read_complex_index():
        struct["complex_index"] = tables.add_table(index)
    for i, suffix in enumerate(("", "2")):
        struct["shifters"][i] = _create_shifter_struct(reader, tables, suffix)
    if reader.read_curve("MIEHG") is not None:
        struct["mie_forward"] = reader.read_constant("MIEHG_FORWARD", None, (-1, 1))
        struct["mie_backward"] = reader.read_constant("MIEHG_BACKWARD", None, (-1, 1))
        struct["mie_forward_fraction"] = reader.read_constant("MIEHG_FORWARD_RATIO", None, (0, 1))


def create_material_struct(
    material: Material, reader: PropertyReader, tables: LookupTables, reemission: bool
) -> MaterialResult:
    """Convert `material`. Errors are returned, to be raised only if a photon needs that part."""
    struct = create_struct("Material", complex_index=NO_TABLE, reemission=NO_TABLE)
    struct["scintillation"] = struct["shifters"]["spectrum"] = (NO_TABLE, NO_TABLE)
    rindex = None
    rindex_error = bulk_error = emission_error = ""
    try:
        rindex = reader.read_curve("RINDEX", positive=True)
    except InputError as error:
        rindex_error = str(error)
    struct["has_rindex"] = rindex is not None
    try:
        _set_emission(struct, reader, tables)
    except InputError as error:
        emission_error = str(error)
    try:
        _set_bulk(struct, material, reader, tables)
        if reemission:
            _set_reemission(struct, reader, tables, emission_error)
    except InputError as error:
        bulk_error = str(error)
        # Reflection off the material needs only RINDEX. A photon that enters it is absorbed
        # immediately, which raises the error.
        lengths = [MIN_LENGTH, *[MAX_TABLE_VALUE] * (len(LENGTH_PROPERTIES) - 1)]
        struct["bulk"] = tables.add_table(
            [1.0 if rindex is None else rindex, SPEED_OF_LIGHT, *lengths]
        )
    if not reemission and any(row[-1] for row in material.properties.get("REEMISSIONPROB", ())):
        reader.warn("REEMISSIONPROB", "is ignored, as in Geant4; --reemission applies it")
    return MaterialResult(struct, rindex_error, bulk_error, emission_error)
