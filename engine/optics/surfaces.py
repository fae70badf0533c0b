"""Conversion of optical surfaces to kernel structs."""

import re
from collections.abc import Mapping

import numpy as np

from ..backends.structs import create_struct, get_constants, get_dtypes
from ..core.arrays import Array
from ..geometry.model import OpticalSurface
from .lookup import MAX_TABLE_VALUE, NO_TABLE, LookupTables, TableRecord
from .measured.store import MEASURED_KINDS, MeasuredTable, TableName, get_table_name
from .properties import PropertyReader

NM_PER_MM = 1e6
KINDS = {
    "dielectric_dielectric": "DIELECTRIC",
    "dielectric_metal": "METAL",
    "coated": "COATED",
    **MEASURED_KINDS,
}
TRANSPARENT_TYPES = ("firsov", "x_ray")  # G4OpBoundaryProcess warns, and passes the photon
GAUSSIAN_MODELS = ("unified", "LUT", "DAVIS")  # their `value` is sigma_alpha
PAINTS = {"": "UNPAINTED", "frontpainted": "FRONT_PAINTED", "backpainted": "BACK_PAINTED"}
FINISHES = {face + paint: (face, paint) for face in ("polished", "ground") for paint in PAINTS}
UNIFIED_PROBABILITIES = ("SPECULARSPIKECONSTANT", "SPECULARLOBECONSTANT", "BACKSCATTERCONSTANT")
FRUSTRATED_TRANSMISSION = "COATEDFRUSTRATEDTRANSMISSION"
FILM_INCOMPATIBLE_PROPERTIES = ("REFLECTIVITY", "TRANSMITTANCE", "REALRINDEX")


def is_detecting_surface(surface: OpticalSurface) -> bool:
    """Return whether `surface` has an efficiency that is positive, or that could not be read."""
    if surface.type == "dielectric_dichroic":  # it never absorbs
        return False
    keys = ("EFFICIENCY", "QUANTUMEFFICIENCY") if surface.is_film else ("EFFICIENCY",)
    return any(key in surface.property_errors for key in keys) or any(
        len(row) == 2 and row[1] > 0 for key in keys for row in surface.properties.get(key, ())
    )


def _create_layer_structs(
    surface: OpticalSurface, reader: PropertyReader, tables: LookupTables
) -> list[Array]:
    if (surface.type, surface.finish) != ("dielectric_dielectric", "polished"):
        raise reader.create_error("a film", "must be a polished dielectric_dielectric surface")
    for key in FILM_INCOMPATIBLE_PROPERTIES:
        if key in surface.properties:
            raise reader.create_error(
                key, "cannot be combined with a film, whose layers determine it"
            )
    matches = (re.match(r"FILM(\d+)_", key) for key in surface.properties)
    layer_count = max(int(match[1]) for match in matches if match)
    layers = []
    for number in range(1, max(layer_count, 1) + 1):
        prefix = f"FILM{number}_"
        complex_index = reader.read_complex_index(prefix)
        if complex_index is None:
            raise reader.create_error(
                f"{prefix}REALRINDEX", "is required, as a table by photon energy"
            )
        thickness = NM_PER_MM * reader.read_constant(f"{prefix}THICKNESS", None, (0, 1))
        layers.append(
            create_struct(
                "Layer", complex_index=tables.add_table(complex_index), thickness=thickness
            )
        )
    return layers


def _create_coating_struct(reader: PropertyReader, tables: LookupTables) -> Array:
    rindex = reader.read_curve("COATEDRINDEX", positive=True)
    if rindex is None:
        raise reader.create_error("COATEDRINDEX", "is required, as a table by photon energy")
    thickness = NM_PER_MM * reader.read_constant("COATEDTHICKNESS", None, (0, 1))
    return create_struct("Layer", complex_index=tables.add_table([rindex]), thickness=thickness)


def _resolve_finish(surface: OpticalSurface, reader: PropertyReader) -> tuple[str, str]:
    """Return the (face, paint) equivalent to the finish, which may name a look-up table."""
    if surface.type in ("dielectric_LUT", "dielectric_LUTDAVIS"):  # the table has the roughness
        return FINISHES["polished"]
    if surface.type == "coated":  # Geant4 tests only for "polished"
        return FINISHES["polished" if surface.finish == "polished" else "ground"]
    if surface.finish in FINISHES:
        return FINISHES[surface.finish]
    if surface.type != "dielectric_dielectric":  # Geant4 tests only for "polished" and "ground"
        return FINISHES["polishedfrontpainted"]
    reader.warn(
        f"finish {surface.finish}",
        "has no defined result with type dielectric_dielectric in Geant4, which reuses the "
        "refractive index of an earlier boundary; it is treated as ground",
    )
    return FINISHES["ground"]


def _samples_reflection_type(surface: OpticalSurface) -> bool:
    """Return whether a rough `surface` chooses among spike, lobe, backscatter and Lambertian."""
    if surface.type == "dielectric_dielectric":
        return surface.model == "unified"
    # With any model but glisur, these reflect like a unified surface: by default, diffusely.
    return surface.model != "glisur" and (
        surface.type == "dielectric_metal"
        or (surface.type == "dielectric_dichroic" and surface.finish != "polished")
    )


class SurfaceBuilder:
    """Converts surfaces to kernel structs, and accumulates the layers and tables that they index.

    Attributes:
        layers: The Layer structs of all films and coatings.
    """

    def __init__(self, tables: LookupTables, measured: Mapping[TableName, MeasuredTable]) -> None:
        self.layers: list[Array] = []
        self._tables = tables
        self._measured = measured
        self._measured_structs: dict[str, list[Array]] = {}  # by kind
        self._measured_indices: dict[TableName, int] = {}

    @property
    def measured_names(self) -> list[TableName]:
        """The measured tables that the surfaces use, in the order in which they were added."""
        return list(self._measured_indices)

    def copy(self, tables: LookupTables) -> "SurfaceBuilder":
        """Return a builder that continues this one in `tables`, a copy of its own."""
        builder = SurfaceBuilder(tables, self._measured)
        builder.layers = list(self.layers)
        builder._measured_structs = {k: list(v) for k, v in self._measured_structs.items()}
        builder._measured_indices = dict(self._measured_indices)
        return builder

    def build_measured_arrays(self) -> dict[str, Array]:
        """Return the arrays of the kernels' `MeasuredTables` that are in use, by field name."""
        return {
            kind.lower(): structs[0] if len(structs) == 1 else np.concatenate(structs)
            for kind, structs in self._measured_structs.items()
        }

    def create_nonreflecting_struct(self, *, transmittance: float = 0.0) -> Array:
        """Return a surface that reflects nothing, and passes the fraction `transmittance`."""
        return create_struct(
            "OpticalSurface",
            kind=get_constants()["METAL"],
            properties=self._tables.add_table([1.0, 0.0, transmittance]),
            complex_index=NO_TABLE,
        )

    def _add_measured_table(self, surface: OpticalSurface, reader: PropertyReader) -> int:
        """Return the index of the table of `surface` among those of its kind."""
        name = get_table_name(surface)
        array, _, error = self._measured[name]
        if array is None:
            raise reader.create_error(f"type {surface.type}", f"needs measured data: {error}")
        is_opaque = name.kind == "DAVIS" and not array["transmitted"]["count"].any()
        if is_opaque and not is_detecting_surface(surface):
            reader.warn(
                f"finish {surface.finish}",
                "has no transmitted directions and no EFFICIENCY, with which Geant4 does not "
                "terminate; the light that it does not reflect is absorbed",
            )
        if name not in self._measured_indices:
            if name.kind == "DICHROIC":
                records = [self._tables.add_table([curve]) for curve in array]
                array = np.array([(records,)], get_dtypes("double")["DichroicTable"])
            structs = self._measured_structs.setdefault(name.kind, [])
            self._measured_indices[name] = len(structs)
            structs.append(array)
        return self._measured_indices[name]

    def _add_properties(
        self, surface: OpticalSurface, reader: PropertyReader, efficiency_key: str
    ) -> TableRecord:
        """Add the table whose columns are those of SurfaceColumn."""
        gap_rindex = reader.read_curve("RINDEX", positive=True)
        return self._tables.add_table(
            [
                1.0 if gap_rindex is None else gap_rindex,
                reader.read_curve_or_default("REFLECTIVITY", 1.0),
                reader.read_curve_or_default("TRANSMITTANCE", 0.0),
                reader.read_curve_or_default(efficiency_key, 0.0),
                *(
                    reader.read_curve_or_default(key, 0.0) if surface.model == "unified" else 0.0
                    for key in UNIFIED_PROBABILITIES
                ),
            ]
        )

    def create_struct(self, surface: OpticalSurface, reader: PropertyReader) -> Array:
        """Return the kernel struct of `surface`.

        As in Geant4, only the type selects a look-up table. For any other type, the model and the
        finish select among the analytic distributions.
        """
        has_gap_rindex = reader.read_curve("RINDEX", positive=True) is not None  # of a back paint
        has_reflectivity = reader.read_curve("REFLECTIVITY") is not None
        is_absorbing = surface.finish.endswith("backpainted") and not has_gap_rindex
        if surface.type in TRANSPARENT_TYPES:
            reader.warn(
                f"type {surface.type}",
                "(which Geant4 also assigns to any unknown type name) has no optical model, so "
                "photons cross it unchanged, as in Geant4",
            )
            return self.create_nonreflecting_struct(transmittance=float(not is_absorbing))
        if surface.type not in KINDS:
            raise reader.create_error(
                f"type {surface.type}", f"is not implemented; the types are {', '.join(KINDS)}"
            )
        if not 0 <= surface.value <= MAX_TABLE_VALUE:
            raise reader.create_error(
                "value", f"must be from 0 to {MAX_TABLE_VALUE:g}, got {surface.value:g}"
            )
        is_coated = surface.type == "coated"
        if is_coated and is_absorbing:
            return self.create_nonreflecting_struct()
        face, paint = _resolve_finish(surface, reader)
        is_gaussian = surface.model in GAUSSIAN_MODELS
        polish = surface.value if surface.model == "glisur" else 0.0
        layers = _create_layer_structs(surface, reader, self._tables) if surface.is_film else []
        if is_coated:
            layers = [_create_coating_struct(reader, self._tables)]
        uses_quantum_efficiency = surface.is_film and "QUANTUMEFFICIENCY" in surface.properties
        efficiency_key = "QUANTUMEFFICIENCY" if uses_quantum_efficiency else "EFFICIENCY"
        complex_index = None if has_reflectivity or is_coated else reader.read_complex_index()
        roughness = 0.0 if is_coated else reader.read_constant("SURFACEROUGHNESS", 0.0)
        struct = create_struct(
            "OpticalSurface",
            kind=get_constants()["FILM" if surface.is_film else KINDS[surface.type]],
            paint=get_constants()[PAINTS[paint]],
            ground=face == "ground",
            unified=_samples_reflection_type(surface),
            gaussian_facets=is_gaussian,
            spread=surface.value if is_gaussian else max(1 - polish, 0),
            detects=is_detecting_surface(surface),
            roughness=NM_PER_MM * roughness,
            properties=self._add_properties(surface, reader, efficiency_key),
            complex_index=self._tables.add_table(complex_index) if complex_index else NO_TABLE,
            has_gap_rindex=has_gap_rindex,
            first_layer=len(self.layers),
            layers=len(layers),
            quantum_efficiency=uses_quantum_efficiency,
            is_frustrated=is_coated and reader.read_constant(FRUSTRATED_TRANSMISSION, 1.0) > 0,
            table=surface.type in MEASURED_KINDS and self._add_measured_table(surface, reader),
        )
        self.layers += layers
        return struct
