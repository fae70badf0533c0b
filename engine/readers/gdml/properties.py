"""The <property> elements of a material or an optical surface."""

from ...core.errors import InputError
from ...geometry.model import Material, OpticalSurface
from . import units
from .document import UNAVAILABLE_ENTITY, Element
from .scope import Scope, strip_pointer_suffix


def _read_table(scope: Scope, element: Element) -> list[list[float]]:
    name = scope.read_name(element, "ref")
    is_constant = name in scope.evaluator.values and name not in units.CONSTANTS
    if is_constant and name not in scope.matrices:
        scope.warn(element, f"'{name}' is read as a constant property; Geant4 requires a <matrix>")
        return [[scope.evaluator.values[name]]]
    rows = scope.resolve_reference(scope.matrices, element, "matrix")
    if len(rows[0]) == 1:
        return rows[:1]
    # Geant4 reverses the order of two rows with the same energy.
    return sorted((row[:2] for row in reversed(rows)), key=lambda row: row[0])


def read_properties(scope: Scope, element: Element, owner: Material | OpticalSurface) -> None:
    """Set the properties of `owner`, with each table sorted by energy. Errors are deferred."""
    for child in element.iterchildren("property", UNAVAILABLE_ENTITY):
        if child.tag == UNAVAILABLE_ENTITY:
            owner.definition_error = scope.document.describe_entity(child)
            continue
        if child.get("ref") is None:
            scope.warn(child, "ignored, as in Geant4: the attribute ref, a matrix name, is missing")
            continue
        name = strip_pointer_suffix(scope.read_name(child))
        previous_table = owner.properties.pop(name, None)
        try:
            table = _read_table(scope, child)
        except InputError as error:
            owner.property_errors[name] = scope.defer_error(error)
        else:
            owner.properties[name] = table
            if previous_table not in (None, table):
                location = scope.format_source(owner.property_sources[name])
                scope.warn(
                    child, f"duplicate property: as in Geant4, it replaces the one at {location}"
                )
        owner.property_sources[name] = scope.document.get_source(child)
