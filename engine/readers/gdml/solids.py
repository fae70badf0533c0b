"""The <solids> section: composite solids, and the dispatch of primitives and optical surfaces."""

from collections.abc import Iterator

from ...core.arrays import Vector
from ...core.errors import InputError
from ...geometry.affine import ORIGIN, create_affine, invert_affine
from ...geometry.builder import ModelBuilder
from ...geometry.model import Operand, Solid
from ...geometry.solids.catalogue import COMPOSITES, PRIMITIVES
from . import units
from .defines import read_defines
from .document import Element
from .primitives import read_primitive, read_tessellated
from .scope import Scope
from .surfaces import read_surface

OPERAND_TAGS = ("first", "second", "solid", "solidref", "reflectedSolid")
SHAPE_FIELDS = ("kind", "parameters", "rows", "sections", "operands")
MIN_SCALE = 1e-9
MAX_SCALE = 1e9


class SolidReader:
    """Reads the <solids> of a file and its includes. The first definition of a name is used."""

    def __init__(self, builder: ModelBuilder) -> None:
        self._builder = builder
        self.solid_indices: dict[str, int] = {}
        self.surface_indices: dict[str, int] = {}

    def read_section(self, scope: Scope, section: Element) -> None:
        unread_elements = {
            element.get("name", ""): element
            for element in reversed(section)
            if element.tag not in ("define", "opticalsurface", "loop")
        }
        forward_elements: set[Element] = set()  # read ahead of their position
        for element in scope.iterate_children(section):
            if element.tag == "define":
                read_defines(scope, element)
            elif element.tag == "opticalsurface":
                read_surface(scope, element, self._builder, self.surface_indices)
            elif element not in forward_elements:
                unread_elements.pop(element.get("name", ""), None)
                if element.tag in COMPOSITES:
                    for operand in self._find_later_operands(scope, element, unread_elements):
                        forward_elements.add(operand)
                        self._read_or_defer_error(scope, operand)
                self._read_or_defer_error(scope, element)

    def _find_later_operands(
        self, scope: Scope, composite: Element, unread_elements: dict[str, Element]
    ) -> Iterator[Element]:
        """Yield, in post-order, the operands that ROOT's exporter wrote after `composite`."""
        stack = [(composite, composite.iter(*OPERAND_TAGS))]
        while stack:
            element, references = stack[-1]
            for reference in references:
                name = reference.get("ref") or reference.get("solid")
                if name not in self.solid_indices and name in unread_elements:
                    scope.warn(
                        element, f"its operand '{name}' is defined after it, which Geant4 rejects"
                    )
                    operand = unread_elements.pop(name)
                    stack.append((operand, operand.iter(*OPERAND_TAGS)))
                    break
            else:
                stack.pop()
                if stack:
                    yield element

    def _read_or_defer_error(self, scope: Scope, element: Element) -> None:
        try:
            self._read_solid(scope, element)
        except InputError as error:
            name = scope.read_name(element)
            source = scope.document.get_source(element)
            placeholder = self._builder.add_invalid_solid(name, source, str(error))
            self.solid_indices.setdefault(name, placeholder)

    def _read_solid(self, scope: Scope, element: Element) -> None:
        name = scope.read_name(element)
        solid = Solid(name, element.tag, source=scope.document.get_source(element))
        mesh = None
        if solid.kind in PRIMITIVES:
            read_primitive(scope, element, solid)
        elif solid.kind == "tessellated":
            mesh = read_tessellated(scope, element)
        else:
            solid.operands = self._read_operands(scope, element)

        if name in self.solid_indices:
            first = self._builder.description.solids[self.solid_indices[name]]
            if mesh or any(getattr(first, key) != getattr(solid, key) for key in SHAPE_FIELDS):
                scope.warn_duplicate(element, "solid", first.source)
        elif mesh:
            self.solid_indices[name] = self._builder.add_mesh(solid, mesh)
        else:
            self.solid_indices[name] = self._builder.add_solid(solid)

    def _read_operands(self, scope: Scope, element: Element) -> list[Operand]:
        if element.tag in ("union", "subtraction", "intersection"):
            return [
                self._read_operand(scope, element, "first", "second", prefix="first"),
                self._read_operand(scope, element, "second", "first"),
            ]
        if element.tag == "multiUnion":
            for node in element:
                if node.tag != "multiUnionNode":
                    raise scope.create_unknown_element_error(node)
            return [self._read_operand(scope, node, "solid") for node in element]
        if element.tag in ("scaledSolid", "displacedSolid"):
            return [self._read_operand(scope, element, "solidref")]
        if element.tag == "reflectedSolid":
            return [self._read_reflected_operand(scope, element)]
        raise scope.create_error(element, f"unknown kind of solid '{element.tag}'")

    def _read_operand(
        self, scope: Scope, parent: Element, tag: str, *ignored_tags: str, prefix: str = ""
    ) -> Operand:
        """Read the solid that the child `tag` names, at <`prefix`position>, <`prefix`rotation>."""
        vectors, children = scope.read_pose(parent, tag, *ignored_tags)
        reference = scope.get_required_child(parent, children, tag)
        solid = scope.resolve_reference(self.solid_indices, reference, "solid")
        position = vectors.get(f"{prefix}position", ORIGIN)
        angles = vectors.get(f"{prefix}rotation", ORIGIN)
        scale = _validate_scale(scope, parent, vectors["scale"])
        return Operand(solid, create_affine(position, angles, scale))

    def _read_reflected_operand(self, scope: Scope, element: Element) -> Operand:
        def read_components(prefix: str, unit: float, default: float = 0.0) -> Vector:
            x, y, z = (unit * scope.read_number(element, prefix + axis, default) for axis in "xyz")
            return x, y, z

        position = read_components("d", scope.read_unit(element, "lunit", units.LENGTHS))
        angles = read_components("r", scope.read_unit(element, "aunit", units.ANGLES))
        scale = _validate_scale(scope, element, read_components("s", 1.0, default=1.0))
        # Geant4 applies this transform to query points, so the solid gets its inverse.
        matrix = invert_affine(create_affine(position, angles, scale))
        solid = scope.resolve_reference(self.solid_indices, element, "solid", key="solid")
        return Operand(solid, matrix)


def _validate_scale(scope: Scope, element: Element, scale: Vector) -> Vector:
    if not all(MIN_SCALE <= abs(factor) <= MAX_SCALE for factor in scale):
        raise scope.create_error(
            element,
            f"scale={scale}: each factor's magnitude must be from {MIN_SCALE:g} to {MAX_SCALE:g}",
        )
    return scale
