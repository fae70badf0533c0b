"""<replicavol>: equal slices of the mother along one axis.

Geant4 navigates a replica by its axis and width alone, whatever solid the replicated volume has.
Each copy is therefore the mother's solid, restricted to one slice.
"""

import math
from dataclasses import dataclass

from ...core.errors import InputError
from ...geometry.affine import IDENTITY, create_z_rotation, invert_affine
from ...geometry.builder import ModelBuilder
from ...geometry.model import Operand, Solid
from ...geometry.solids.compilation import MAX_LEAVES
from .copies import Copy, check_copy_count, create_translation, resize_solid
from .document import Element
from .scope import Scope

AXES = ("x", "y", "z", "rho", "phi")
UNBOUNDED_LENGTH = 1e9  # mm, larger than any mother
FIT_TOLERANCE = 1e-9  # the fraction of the mother's size by which the slices may exceed it
UNBOUNDED_BOX = dict.fromkeys("xyz", UNBOUNDED_LENGTH)
UNBOUNDED_TUBE = {
    "rmin": 0.0,
    "rmax": UNBOUNDED_LENGTH,
    "z": UNBOUNDED_LENGTH,
    "startphi": 0.0,
    "deltaphi": math.tau,
}


@dataclass(frozen=True)
class Replica:
    axis: str
    count: int
    width: float  # mm, or rad along phi
    offset: float  # in the unit of `width`; Geant4 ignores it along x, y and z

    def create_copies(self, builder: ModelBuilder, mother_index: int) -> list[Copy]:
        """Return the copies in the solid with index `mother_index` in `builder`."""
        mother = builder.description.solids[mother_index]
        if self._can_resize(mother):
            return self._resize_solid(mother)
        if 2 * self.count > MAX_LEAVES:  # checked before the copies are allocated
            location = builder.description.format_source(mother.source)
            raise InputError(
                f"{location}: {self.count:,} replicas, each an intersection with '{mother.name}', "
                f"exceed the limit of {MAX_LEAVES:,} primitives"
            )
        if self.axis in ("rho", "phi"):
            unbounded = Solid("replica", "tube", UNBOUNDED_TUBE, source=mother.source)
        else:
            unbounded = Solid("replica", "box", UNBOUNDED_BOX, source=mother.source)
        copies = []
        for matrix, cell in self._resize_solid(unbounded):
            operands = [
                Operand(mother_index, invert_affine(matrix)),
                Operand(builder.add_derived_solid(cell)),
            ]
            copies.append((matrix, Solid(mother.name, "intersection", operands=operands)))
        return copies

    def _can_resize(self, mother: Solid) -> bool:
        """Return whether each slice of `mother` is a primitive of the same kind."""
        parameters = mother.parameters
        total_width = self.count * self.width
        if self.axis == "rho":
            return (
                mother.kind == "tube"
                and parameters["rmin"] <= self.offset * (1 + FIT_TOLERANCE)
                and self.offset + total_width <= parameters["rmax"] * (1 + FIT_TOLERANCE)
            )
        if self.axis == "phi":
            if mother.kind not in ("tube", "cone", "polycone", "sphere", "torus"):
                return False
            if parameters["deltaphi"] >= math.tau - FIT_TOLERANCE:
                return True
            start_gap = (self.offset - parameters["startphi"] + FIT_TOLERANCE) % math.tau
            return start_gap + total_width <= parameters["deltaphi"] + 2 * FIT_TOLERANCE
        is_prism = mother.kind == "box" or (mother.kind == "tube" and self.axis == "z")
        return is_prism and total_width <= parameters[self.axis] * (1 + FIT_TOLERANCE)

    def _resize_solid(self, solid: Solid) -> list[Copy]:
        """Return the transform of each slice, and `solid` with that slice's extent on the axis."""
        width = self.width
        offset = self.offset
        indices = range(self.count)
        if self.axis == "rho":
            radii = ((offset + i * width, offset + (i + 1) * width) for i in indices)
            return [(IDENTITY, resize_solid(solid, rmin=rmin, rmax=rmax)) for rmin, rmax in radii]
        if self.axis == "phi":
            sector = resize_solid(solid, startphi=-width / 2, deltaphi=width)
            return [(create_z_rotation(offset + (i + 0.5) * width), sector) for i in indices]
        slab = resize_solid(solid, **{self.axis: width})
        middle_index = (self.count - 1) / 2
        return [(create_translation(self.axis, (i - middle_index) * width), slab) for i in indices]


def _read_quantity(scope: Scope, element: Element) -> float:
    return scope.read_number(element, "value") * scope.read_unit(element, "unit", None)


def read_replica(scope: Scope, element: Element, rule: Element) -> Replica:
    """Read the <replicavol> `element`, whose <replicate_along_axis> child is `rule`."""
    count = scope.read_integer(element, "number", 1)
    check_copy_count(scope, element, count)
    _, children = scope.read_pose(rule, "direction", "width", "offset")
    direction = scope.get_required_child(rule, children, "direction")
    selected_axes = [axis for axis in AXES if scope.read_number(direction, axis) == 1]
    if not selected_axes:
        raise scope.create_error(
            direction, 'one of the attributes x, y, z, rho and phi must be "1"'
        )
    axis = selected_axes[-1]
    width = _read_quantity(scope, scope.get_required_child(rule, children, "width"))
    offset = _read_quantity(scope, children["offset"]) if "offset" in children else 0.0
    if offset and axis in ("rho", "phi") and children["offset"].get("unit") is None:
        scope.warn(
            children["offset"], f"unit is missing, so value={offset:g} is read as 0, as in Geant4"
        )
        offset = 0.0
    if width <= 0:
        raise scope.create_error(children["width"], f"value must be positive, got {width:g}")
    return Replica(axis, count, width, offset)
