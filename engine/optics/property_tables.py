"""The kernel structs and look-up tables of all materials and surfaces, converted incrementally."""

from collections.abc import Mapping, Sequence
from copy import copy
from typing import NamedTuple, Self

import numpy as np

from ..core.arrays import Array
from ..core.errors import InputError
from ..geometry.model import Description, Material, OpticalSurface
from .lookup import LookupTables
from .materials import create_material_struct
from .measured.store import MeasuredTable, TableName
from .properties import PropertyReader
from .property_checks import check_properties
from .surfaces import SurfaceBuilder

# Opticks's default torch spectrum is that of a black body.
PLANCK_TEMPERATURE = 6500  # K
PLANCK_RANGE_NM = (80, 800)
PLANCK_SAMPLE_COUNT = 1441
SECOND_RADIATION_CONSTANT = 1.438776877e7  # nm K


class Conversion(NamedTuple):
    """The kernel struct of one material or surface, with its messages. No error is ""."""

    definition: Material | OpticalSurface
    struct: Array
    warnings: list[str]
    error: str = ""
    rindex_error: str = ""
    emission_error: str = ""


def _create_planck_spectrum() -> Array:
    """Return (N, 2) rows of wavelength (nm) and relative intensity."""
    wavelength = np.linspace(*PLANCK_RANGE_NM, PLANCK_SAMPLE_COUNT)
    exponent = SECOND_RADIATION_CONSTANT / (wavelength * PLANCK_TEMPERATURE)
    return np.column_stack([wavelength, wavelength**-5 / np.expm1(exponent)])


class PropertyTables:
    """The converted definitions of one description. It does not refer to a geometry.

    Attributes:
        materials: The conversion of each material, by index.
        surfaces: The conversion of each surface that is in use, by index.
        planck: The inverse CDF of the default torch spectrum.
    """

    def __init__(self, measured: Mapping[TableName, MeasuredTable], *, reemission: bool) -> None:
        self._reemission = reemission
        self.lookup = LookupTables()
        self.surface_builder = SurfaceBuilder(self.lookup, measured)
        self.materials: dict[int, Conversion] = {}
        self.surfaces: dict[int, Conversion] = {}
        _, self.planck = self.lookup.add_spectrum(_create_planck_spectrum())

    def derive_tables(
        self, description: Description, used_materials: Sequence[int], used_surfaces: Sequence[int]
    ) -> Self:
        """Return the tables of `description`, which reuse these for each identical definition."""
        tables = copy(self)
        tables.lookup = self.lookup.copy()
        tables.surface_builder = self.surface_builder.copy(tables.lookup)
        materials = [description.materials[index] for index in used_materials]
        surfaces = [description.surfaces[index] for index in used_surfaces]
        tables.materials = {
            index: _find_conversion(self.materials, index, material)
            or tables._convert_material(description, material, index in used_materials, surfaces)
            for index, material in enumerate(description.materials)
        }
        tables.surfaces = {
            index: _find_conversion(self.surfaces, index, surface)
            or tables._convert_surface(description, surface, materials)
            for index, surface in zip(used_surfaces, surfaces, strict=True)
        }
        return tables

    def _convert_material(
        self,
        description: Description,
        definition: Material,
        is_used: bool,
        surfaces: list[OpticalSurface],
    ) -> Conversion:
        warnings: list[str] = []
        material = definition if is_used else Material(definition.name)
        reader = PropertyReader(material, warnings.append, description)
        if not description.is_foundry:
            check_properties(reader, surfaces)
        result = create_material_struct(material, reader, self.lookup, self._reemission)
        errors = result.bulk_error, result.rindex_error, result.emission_error
        return Conversion(definition, result.struct, warnings, *errors)

    def _convert_surface(
        self, description: Description, surface: OpticalSurface, materials: list[Material]
    ) -> Conversion:
        warnings: list[str] = []
        reader = PropertyReader(surface, warnings.append, description)
        if not description.is_foundry:
            check_properties(reader, materials)
        try:
            struct = self.surface_builder.create_struct(surface, reader)
        except InputError as error:
            struct = self.surface_builder.create_nonreflecting_struct()
            return Conversion(surface, struct, warnings, str(error))
        return Conversion(surface, struct, warnings)


def _find_conversion(
    conversions: dict[int, Conversion], index: int, definition: Material | OpticalSurface
) -> Conversion | None:
    # Overrides replace the definitions that they change, and share the others.
    conversion = conversions.get(index)
    return conversion if conversion and conversion.definition is definition else None
