"""The attributes and child elements of primitive and tessellated solids."""

import math
from collections.abc import Sequence

import numpy as np

from ...core.arrays import Vector
from ...geometry.faces import triangulate_faces
from ...geometry.model import Mesh, Solid
from ...geometry.solids.catalogue import MAX_LENGTH, PRIMITIVES
from ...geometry.solids.polygons import OPEN_DISTANCE
from . import units
from .document import Element
from .scope import Scope

ROW_COLUMNS = {"zplane": ("rmin", "rmax", "z"), "rzpoint": ("r", "z"), "twoDimVertex": ("x", "y")}
VERTEX_ATTRIBUTES = ("vertex1", "vertex2", "vertex3", "vertex4")
ELLIPSOID_CUTS = {"zcut1": -MAX_LENGTH, "zcut2": MAX_LENGTH}  # the schema's defaults cut nothing
# Geant4 itself limits these to the size of the solid, so clamping a larger value changes nothing.
SATURATING_PARAMETERS = {"zcut", "zcut1", "zcut2", "deltaphi", "deltatheta"}


def _warn_clamped(scope: Scope, element: Element) -> None:
    limit = f"{MAX_LENGTH:g} mm"
    scope.warn(element, f"a length over {limit} is read as unbounded, and clamped to {limit}")


def _read_point(
    scope: Scope, element: Element, keys: Sequence[str], unit: float
) -> tuple[float, ...]:
    """Return the coordinates `keys` in mm. Those over MAX_LENGTH shrink by a common factor."""
    values = [scope.read_number(element, key, max_magnitude=math.inf) for key in keys]
    max_magnitude = max(map(abs, values))
    if max_magnitude * unit <= MAX_LENGTH:
        return tuple(unit * value for value in values)
    _warn_clamped(scope, element.getparent())
    return tuple(
        math.copysign(max(abs(value) / max_magnitude * MAX_LENGTH, OPEN_DISTANCE), value)
        if abs(value) * unit > MAX_LENGTH
        else unit * value
        for value in values
    )


def read_parameters(
    scope: Scope, element: Element, kind: str, attribute_names: dict[str, str] | None = None
) -> tuple[dict[str, float], list[tuple[float, ...]]]:
    """Return the parameters and rows of a primitive `kind`, in mm and rad.

    `attribute_names` maps a parameter to its attribute, where the two names differ.
    """
    _, lengths, angles, numbers, row_tag = PRIMITIVES[kind]
    length_unit = scope.read_unit(element, "lunit", units.LENGTHS)
    angle_unit = scope.read_unit(element, "aunit", units.ANGLES) if angles else 1.0
    parameters = {}
    for names, unit in ((lengths, length_unit), (angles, angle_unit), (numbers, 1.0)):
        for name in names.split():
            key = attribute_names.get(name, name) if attribute_names else name
            value = unit * scope.read_number(element, key, max_magnitude=math.inf)
            if abs(value) > MAX_LENGTH:
                if name not in SATURATING_PARAMETERS:
                    if names is not lengths:
                        raise scope.create_error(
                            element, f"{key}={value:g}: the magnitude is over {MAX_LENGTH:g}"
                        )
                    _warn_clamped(scope, element)
                value = math.copysign(MAX_LENGTH, value)
            parameters[name] = value
    if not row_tag:
        return parameters, []
    columns = ROW_COLUMNS[row_tag]
    rows = [_read_point(scope, row, columns, length_unit) for row in element.iterchildren(row_tag)]
    return parameters, rows


def read_primitive(scope: Scope, element: Element, solid: Solid) -> None:
    """Set the parameters, rows and sections of `solid`, whose kind is a key of PRIMITIVES."""
    solid.parameters, solid.rows = read_parameters(scope, element, solid.kind)
    if solid.kind == "tet":
        solid.rows = list(_read_vertices(scope, element, 4))
    elif solid.kind == "ellipsoid":
        _apply_default_cuts(scope, element, solid)
    elif solid.kind == "xtru":
        unit = scope.read_unit(element, "lunit", units.LENGTHS)
        for section in element.iterchildren("section"):
            position = _read_point(scope, section, ("zPosition", "xOffset", "yOffset"), unit)
            solid.sections.append((*position, scope.read_number(section, "scalingFactor", 1.0)))


def _apply_default_cuts(scope: Scope, element: Element, solid: Solid) -> None:
    """Read a missing cut as 0, like Geant4 without validation, unless the solid would be empty."""
    missing_keys = [key for key in ELLIPSOID_CUTS if element.get(key) is None]
    if len(missing_keys) != 1:  # two cuts at 0 mean no cut
        return
    (key,) = missing_keys
    bottom = solid.parameters["zcut1"]
    top = solid.parameters["zcut2"]
    if bottom > top:
        solid.parameters[key] = ELLIPSOID_CUTS[key]
    if bottom < top:
        scope.warn(
            element,
            f"{key} is missing: the solid is cut at z = 0, as in Geant4 without validation; with "
            "validation, that end is not cut",
        )
    else:
        scope.warn(element, f"{key} is missing: that end is not cut")


def _read_vertices(scope: Scope, element: Element, count: int) -> list[Vector]:
    positions = scope.vectors["position"]
    vertices = [
        scope.resolve_reference(positions, element, "position", key)
        for key in VERTEX_ATTRIBUTES[:count]
    ]
    unit = scope.read_unit(element, "lunit", units.LENGTHS)
    if unit != 1:
        vertices = [(unit * x, unit * y, unit * z) for x, y, z in vertices]
    if element.get("type") == "RELATIVE":
        x0, y0, z0 = vertices[0]
        vertices[1:] = [(x0 + x, y0 + y, z0 + z) for x, y, z in vertices[1:]]
    return vertices


def read_tessellated(scope: Scope, element: Element) -> Mesh:
    """Return the mesh of a <tessellated> solid, in mm, without triangles that repeat a vertex."""
    vertex_indices: dict[Vector, int] = {}
    indices = []
    counts = []
    for facet in element.iterchildren("triangular", "quadrangular"):
        count = 3 if facet.tag == "triangular" else 4
        counts.append(count)
        for vertex in _read_vertices(scope, facet, count):
            indices.append(vertex_indices.setdefault(vertex, len(vertex_indices)))
    vertices = np.array(list(vertex_indices), np.float64).reshape(-1, 3)
    if not (np.abs(vertices) <= MAX_LENGTH).all():
        raise scope.create_error(
            element,
            f"a vertex is over {MAX_LENGTH:g} mm from the origin: a coordinate has the magnitude "
            f"{np.abs(vertices).max():g}",
        )
    triangles = triangulate_faces(vertices, np.array(indices, np.int32), np.array(counts, np.int64))
    has_distinct_vertices = (triangles != triangles[:, [1, 2, 0]]).all(axis=1)
    return Mesh(vertices, triangles[has_distinct_vertices])
