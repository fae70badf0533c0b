"""Functions shared by replicas, divisions and parameterised volumes, which place many copies."""

from msgspec.structs import replace

from ...geometry.affine import Affine, create_affine
from ...geometry.builder import Daughter, ModelBuilder
from ...geometry.model import MAX_PLACEMENT_RECORDS, Solid
from .document import Element
from .scope import Scope

Copy = tuple[Affine, Solid]  # the transform of one copy in its mother, and its solid


def resize_solid(solid: Solid, **parameters: float) -> Solid:
    return replace(solid, parameters=solid.parameters | parameters)


def create_translation(axis: str, distance: float) -> Affine:
    x, y, z = (distance * (axis == name) for name in "xyz")
    return create_affine((x, y, z))


def check_copy_count(scope: Scope, element: Element, count: int) -> None:
    if not 1 <= count <= MAX_PLACEMENT_RECORDS:
        raise scope.create_error(
            element, f"it must place 1 to {MAX_PLACEMENT_RECORDS:,} copies, got {count:,}"
        )


def create_daughters(
    builder: ModelBuilder, logical: int, physvol: int, copies: list[Copy], identity: Solid
) -> list[Daughter]:
    """Return a placement for each copy. Its solid gets the name and source of `identity`."""
    daughters = []
    previous_solid = None
    solid_index = -1
    for copy_number, (matrix, solid) in enumerate(copies):
        if solid is not previous_solid:
            named_solid = replace(solid, name=identity.name, source=identity.source)
            solid_index = builder.add_derived_solid(named_solid)
            previous_solid = solid
        daughters.append(Daughter(logical, physvol, copy_number, matrix, solid_index))
    return daughters
