"""The table of solid kinds, with their GDML parameters and the functions that build them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from ..model import Mesh, Model, Operand, Solid
from . import extrusion, faceted, revolved, twisted
from .csg_tree import build_csg_tree
from .polygons import OPEN_DISTANCE
from .shapes import (
    InvalidSolidError,
    Shape,
    build_difference,
    build_intersection,
    build_mesh_leaf,
    build_union,
    check_dimensions,
    create_empty_shape,
    transform_shape,
)
from .tessellation import tessellate_shape

MAX_LENGTH = 1e12  # mm; squares of products of lengths must fit in float32
MIN_PARAMETER = 1e-15  # a smaller one becomes 0, because dividing by it would overflow float32


class PrimitiveKind(NamedTuple):
    """A primitive solid. Its GDML attribute names are grouped by unit and separated by spaces."""

    build: Callable[..., Shape]  # takes each attribute, and `rows` if it has any, by keyword
    lengths: str
    angles: str = ""
    numbers: str = ""  # dimensionless
    row: str = ""  # the GDML element that gives each row, if there are rows


_PHI = "startphi deltaphi"
_ARB8 = " ".join(f"v{i}{axis}" for i in range(1, 9) for axis in "xy")
_TWISTED_RADII = "endinnerrad endouterrad midinnerrad midouterrad"

PRIMITIVES = {
    "box": PrimitiveKind(faceted.build_box, "x y z"),
    "trd": PrimitiveKind(faceted.build_trd, "x1 x2 y1 y2 z"),
    "trap": PrimitiveKind(twisted.build_trap, "z y1 x1 x2 y2 x3 x4", "theta phi alpha1 alpha2"),
    "para": PrimitiveKind(faceted.build_para, "x y z", "alpha theta phi"),
    "tet": PrimitiveKind(faceted.build_tet, ""),
    "xtru": PrimitiveKind(extrusion.build_xtru, "", row="twoDimVertex"),
    "polyhedra": PrimitiveKind(faceted.build_polyhedra, "", _PHI, "numsides", "zplane"),
    "genericPolyhedra": PrimitiveKind(
        faceted.build_generic_polyhedra, "", _PHI, "numsides", "rzpoint"
    ),
    "tube": PrimitiveKind(revolved.build_tube, "rmin rmax z", _PHI),
    "cutTube": PrimitiveKind(
        revolved.build_cut_tube, "rmin rmax z", _PHI, "lowX lowY lowZ highX highY highZ"
    ),
    "cone": PrimitiveKind(revolved.build_cone, "rmin1 rmax1 rmin2 rmax2 z", _PHI),
    "polycone": PrimitiveKind(revolved.build_polycone, "", _PHI, row="zplane"),
    "genericPolycone": PrimitiveKind(revolved.build_generic_polycone, "", _PHI, row="rzpoint"),
    "sphere": PrimitiveKind(revolved.build_sphere, "rmin rmax", f"{_PHI} starttheta deltatheta"),
    "orb": PrimitiveKind(revolved.build_orb, "r"),
    "torus": PrimitiveKind(revolved.build_torus, "rmin rmax rtor", _PHI),
    "ellipsoid": PrimitiveKind(revolved.build_ellipsoid, "ax by cz zcut1 zcut2"),
    "eltube": PrimitiveKind(revolved.build_elliptical_tube, "dx dy dz"),
    "elcone": PrimitiveKind(revolved.build_elliptical_cone, "zmax zcut", "", "dx dy"),
    "paraboloid": PrimitiveKind(revolved.build_paraboloid, "rlo rhi dz"),
    "hype": PrimitiveKind(revolved.build_hype, "rmin rmax z", "inst outst"),
    "arb8": PrimitiveKind(twisted.build_arb8, f"dz {_ARB8}"),
    "twistedbox": PrimitiveKind(twisted.build_twisted_box, "x y z", "PhiTwist"),
    "twistedtrd": PrimitiveKind(twisted.build_twisted_trd, "x1 x2 y1 y2 z", "PhiTwist"),
    "twistedtrap": PrimitiveKind(
        twisted.build_twisted_trap, "z y1 x1 x2 y2 x3 x4", "PhiTwist Theta Phi Alph"
    ),
    "twistedtubs": PrimitiveKind(
        twisted.build_twisted_tubs,
        f"zlen negativeEndz positiveEndz {_TWISTED_RADII}",
        "twistedangle totphi phi",
        "nseg",
    ),
}

# Each function takes the shapes of the operands, to which their transforms are already applied.
COMPOSITES: dict[str, Callable[..., Shape]] = {
    "union": build_union,
    "multiUnion": build_union,
    "subtraction": build_difference,
    "intersection": build_intersection,
    "scaledSolid": lambda operand: operand,
    "reflectedSolid": lambda operand: operand,
    "displacedSolid": lambda operand: operand,
    "displaced": lambda operand: operand,
}


def _check_operand_position(operand: Operand, shape: Shape) -> None:
    if max(map(abs, operand.matrix[3::4])) > OPEN_DISTANCE:
        # Clamping moves the faces of an unbounded operand, which matters only at this distance.
        extent = build_csg_tree(shape).extent
        is_clamped = max(map(abs, (*extent.low, *extent.high))) >= MAX_LENGTH / 2
        check_dimensions(not is_clamped, f"an unbounded operand is over {OPEN_DISTANCE:g} mm away")


def _build_composite(solid: Solid, shapes: Sequence[Shape]) -> Shape:
    """Return the shape of `solid`, given the `shapes` of the solids that precede it."""
    check_dimensions(len(solid.operands) > 0, "it has no operands")
    translations = (x for operand in solid.operands for x in operand.matrix[3::4])
    check_dimensions(
        all(abs(x) <= MAX_LENGTH for x in translations),
        f"an operand is over {MAX_LENGTH:g} mm away",
    )
    operands = []
    for operand in solid.operands:
        _check_operand_position(operand, shapes[operand.solid])
        operands.append(transform_shape(shapes[operand.solid], operand.matrix))
    return COMPOSITES[solid.kind](*operands)


def _build_primitive(solid: Solid) -> Shape:
    values = [*solid.parameters.values(), *(x for row in solid.rows + solid.sections for x in row)]
    check_dimensions(
        all(abs(x) <= MAX_LENGTH for x in values), f"a dimension is over {MAX_LENGTH:g}"
    )
    primitive = PRIMITIVES[solid.kind]
    arguments: dict[str, Any] = {
        name: value * (abs(value) > MIN_PARAMETER) for name, value in solid.parameters.items()
    }
    if primitive.row or solid.rows:
        arguments["rows"] = solid.rows
    if solid.kind == "xtru":
        arguments["sections"] = solid.sections
    shape = primitive.build(**arguments)
    if solid.steps:
        return replace(tessellate_shape(shape, solid.steps), warnings=shape.warnings)
    return shape


def _build_shape(solid: Solid, shapes: Sequence[Shape], meshes: Sequence[Mesh]) -> Shape:
    if solid.kind in COMPOSITES:
        return _build_composite(solid, shapes)
    if solid.kind == "tessellated":
        mesh = meshes[solid.mesh]
        if not len(mesh.triangles):  # Geant4 accepts this
            return create_empty_shape("it has no facets")
        return build_mesh_leaf(mesh)
    if solid.kind == "planes":
        return faceted.build_convex(solid.rows)
    return _build_primitive(solid)


def _get_content(solid: Solid, shapes: Sequence[Shape]) -> object:
    """Return a hashable value that determines the shape of `solid`."""
    operands = tuple([(id(shapes[operand.solid]), operand.matrix) for operand in solid.operands])
    tables = tuple(solid.parameters.items()), tuple(solid.rows), tuple(solid.sections)
    return solid.kind, tables, operands, solid.mesh, solid.steps


def format_solid_message(model: Model, solid: Solid, cause: object) -> str:
    """Return `cause`, prefixed with the file, line, kind and name of `solid`."""
    source = model.description.format_source(solid.source)
    return f'{source}: <{solid.kind} name="{solid.name}">: {cause}'


def build_shapes(model: Model) -> tuple[list[Shape], dict[int, str]]:
    """Return the shape of each solid, and the error message of each invalid one by index.

    An invalid solid has an empty shape. A composite inherits its operand's message. Solids with
    equal dimensions share one shape.
    """
    shapes: list[Shape] = []
    shapes_by_content: dict[object, Shape] = {}
    errors: dict[int, str] = {}
    for index, solid in enumerate(model.description.solids):
        error = solid.error
        if errors and not error:
            operand_errors = (errors.get(operand.solid) for operand in solid.operands)
            error = next(filter(None, operand_errors), "")
        if not error:
            try:
                content = _get_content(solid, shapes)
                if content not in shapes_by_content:
                    shapes_by_content[content] = _build_shape(solid, shapes, model.meshes)
                shapes.append(shapes_by_content[content])
                continue
            except InvalidSolidError as cause:
                error = format_solid_message(model, solid, cause)
        errors[index] = error
        shapes.append(create_empty_shape(error))
    return shapes, errors
