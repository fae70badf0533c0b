"""The <materials> section. Only the data that optical transport needs is stored.

An error in a material is stored in it, with a warning, and never stops the geometry from loading.
"""

import math
from collections.abc import Mapping
from functools import cache
from pathlib import Path

import msgspec

from ...core.errors import InputError
from ...geometry.builder import ModelBuilder
from ...geometry.model import ROOM_TEMPERATURE, Material
from . import units
from .defines import read_defines
from .document import UNAVAILABLE_ENTITY, Element
from .properties import read_properties
from .scope import Scope, strip_pointer_suffix

UNASSIGNED_NAME = "(no material)"
NIST_ALIASES = {"G4_NYLON-6/6": "G4_NYLON-6-6", "G4_NYLON-6/10": "G4_NYLON-6-10"}
DENSITY_TOLERANCE = 1e-5  # relative; exporters round densities


@cache
def _load_nist_materials() -> dict[str, tuple[float, str]]:
    """Return the density (g/cm3) and state of each of Geant4's NIST materials, by name."""
    text = Path(__file__).with_name("nist.json").read_bytes()
    return msgspec.json.decode(text, type=dict[str, tuple[float, str]])


class MaterialReader:
    """Reads the <materials> of a file and its includes. The first definition of a name is used."""

    def __init__(self, builder: ModelBuilder) -> None:
        self._builder = builder
        self._materials = builder.description.materials
        self._indices: dict[str, int] = {}
        # Placeholders for undefined materials, which a later definition replaces.
        self._undefined_indices: dict[str, int] = {}

    def read_section(self, scope: Scope, section: Element) -> None:
        for element in scope.iterate_children(section):
            if element.tag == "define":
                read_defines(scope, element)
            elif element.tag == "material":
                self._define_material(scope, element)
            elif element.tag not in ("element", "isotope", UNAVAILABLE_ENTITY):
                scope.warn(element, "unknown element inside <materials> ignored; Geant4 rejects it")

    def _define_material(self, scope: Scope, element: Element) -> None:
        material = _read_material(scope, element)
        if material.name in self._undefined_indices:
            index = self._undefined_indices.pop(material.name)
            self._indices[material.name] = index
            self._materials[index] = material
            scope.warn(element, "it is defined after its first use, which Geant4 rejects")
        elif material.name not in self._indices:
            self._indices[material.name] = self._add_material(material)
        else:
            first = self._materials[self._indices[material.name]]
            if not _has_same_values(first, material):
                scope.warn_duplicate(element, "material", first.source)

    def _add_material(self, material: Material) -> int:
        self._materials.append(material)
        return len(self._materials) - 1

    def get_volume_material(self, scope: Scope, volume: Element, reference: Element | None) -> int:
        """Return the index of the material that `reference`, a child of `volume`, names."""
        name = UNASSIGNED_NAME
        if reference is not None:
            name = strip_pointer_suffix(scope.read_name(reference, "ref"))
        if name in self._indices:
            return self._indices[name]
        if name in self._undefined_indices:
            return self._undefined_indices[name]
        source = scope.document.get_source(volume if reference is None else reference)
        if nist_values := _load_nist_materials().get(NIST_ALIASES.get(name, name)):
            self._indices[name] = self._add_material(Material(name, *nist_values, source=source))
            return self._indices[name]
        if reference is None:
            error = scope.create_error(volume, "it has no <materialref>")
        else:
            error = scope.create_unknown_name_error(
                self._indices, reference, "material", name, _load_nist_materials()
            )
        placeholder = Material(name, source=source, definition_error=str(error))
        self._undefined_indices[name] = self._add_material(placeholder)
        return self._undefined_indices[name]

    def add_vacuum(self) -> int:
        return self._add_material(Material("G4_Galactic", *_load_nist_materials()["G4_Galactic"]))

    def warn_undefined(self) -> None:
        """Warn about each undefined material. Any file may define one, so call this last."""
        for index in self._undefined_indices.values():
            self._builder.warn_deferred(self._materials[index].definition_error)


def _has_same_values(first: Material, second: Material) -> bool:
    densities = first.density or 0.0, second.density or 0.0
    return first.properties == second.properties and math.isclose(
        *densities, rel_tol=DENSITY_TOLERANCE
    )


def _read_material(scope: Scope, element: Element) -> Material:
    state = element.get("state", "")
    material = Material(
        strip_pointer_suffix(scope.read_name(element)),
        state=state if state in ("solid", "liquid", "gas") else "",
        source=scope.document.get_source(element),
    )
    read_properties(scope, element, material)
    try:
        material.density = _read_quantity(scope, element, "D", units.GRAM_PER_CM3, units.DENSITIES)
    except InputError as error:
        material.density_error = scope.defer_error(error)
    try:
        temperature = _read_quantity(scope, element, "T", 1.0, units.TEMPERATURES)
        material.temperature = temperature or ROOM_TEMPERATURE
    except InputError as error:
        message = scope.defer_error(error)
        # Only a computed Rayleigh length depends on the temperature.
        is_computed = (
            material.name == "Water" or "ISOTHERMAL_COMPRESSIBILITY" in material.properties
        )
        if is_computed and "RAYLEIGH" not in material.properties:
            material.property_errors["RAYLEIGH"] = message
    return material


def _read_quantity(
    scope: Scope, material: Element, tag: str, unit: float, allowed: Mapping[str, float]
) -> float | None:
    """Return the value of the last <`tag`> or <`tag`ref> child in `unit`, the default unit."""
    value = None
    for child in material.iterchildren(tag, f"{tag}ref"):
        if child.tag == tag:
            number = scope.read_number(child, "value")
            value = number * scope.read_unit(child, "unit", allowed, unit) / unit
        else:
            value = scope.resolve_reference(scope.evaluator.values, child, "quantity") / unit
        if not 0 <= value < math.inf:
            raise scope.create_error(child, f"value must be finite and >= 0, got {value:g}")
    return value
