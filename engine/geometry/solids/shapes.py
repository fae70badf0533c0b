"""Shapes, the intermediate form of a solid: primitive leaves, transforms and booleans.

Lengths are in mm.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from ...core.arrays import Vector
from ..affine import IDENTITY, ORIGIN, Affine, create_affine
from ..meshes import get_mesh_bounds
from ..model import Mesh

Plane: TypeAlias = tuple[float, ...]  # (nx, ny, nz, distance): dot(normal, point) < distance


class InvalidSolidError(Exception):
    """A solid's dimensions are invalid. The handler adds the solid's name and source location."""


def check_dimensions(condition: bool, message: str) -> None:
    """Raise InvalidSolidError with `message` unless `condition` is true."""
    if not condition:
        raise InvalidSolidError(message)


def require_positive(**values: float) -> None:
    """Raise InvalidSolidError, naming the keyword, unless every value is positive."""
    for name, value in values.items():
        check_dimensions(value > 0, f"{name} must be positive, not {value:g}")


def require_radii(inner: float, outer: float, names: tuple[str, str] = ("rmin", "rmax")) -> None:
    """Raise InvalidSolidError unless 0 <= `inner` < `outer`. The message uses `names`."""
    inner_name, outer_name = names
    check_dimensions(inner >= 0, f"{inner_name} must not be negative, but is {inner:g} mm")
    check_dimensions(
        inner < outer, f"{inner_name} ({inner:g} mm) must be less than {outer_name} ({outer:g} mm)"
    )


class Extent(NamedTuple):
    """The corners of a box and the radius of a cylinder about z, which both enclose a shape."""

    low: Vector
    high: Vector
    radius: float

    @property
    def is_bounded(self) -> bool:
        return self.radius < math.inf


INFINITE_EXTENT = Extent((-math.inf,) * 3, (math.inf,) * 3, math.inf)


def create_box_extent(low: Vector, high: Vector) -> Extent:
    return Extent(low, high, math.hypot(max(-low[0], high[0]), max(-low[1], high[1])))


def create_cylinder_extent(radius: float, bottom: float, top: float) -> Extent:
    return Extent((-radius, -radius, bottom), (radius, radius, top), radius)


def compute_points_extent(points: Sequence[Sequence[float]]) -> Extent:
    x, y, z = zip(*points, strict=True)
    return Extent((min(x), min(y), min(z)), (max(x), max(y), max(z)), max(map(math.hypot, x, y)))


def _get_minimum(a: Vector, b: Vector) -> Vector:
    return min(a[0], b[0]), min(a[1], b[1]), min(a[2], b[2])


def _get_maximum(a: Vector, b: Vector) -> Vector:
    return max(a[0], b[0]), max(a[1], b[1]), max(a[2], b[2])


def merge_extents(a: Extent, b: Extent) -> Extent:
    low = _get_minimum(a.low, b.low)
    high = _get_maximum(a.high, b.high)
    return Extent(low, high, max(a.radius, b.radius))


def intersect_extents(a: Extent, b: Extent) -> Extent:
    """Return the intersection. Along an axis on which the boxes are disjoint, its size is 0."""
    low = _get_maximum(a.low, b.low)
    high = _get_maximum(low, _get_minimum(a.high, b.high))
    return Extent(low, high, min(a.radius, b.radius))


def transform_extent(extent: Extent, matrix: Affine) -> Extent:
    """Return an extent that encloses the image of `extent` under `matrix`."""
    if matrix == IDENTITY or not extent.is_bounded:
        return extent
    (x0, y0, z0), (x1, y1, z1), radius = extent
    low, high = [], []
    for a, b, c, translation in (matrix[:4], matrix[4:8], matrix[8:]):
        # This runs for every leaf, and comparisons are several times faster than min and max.
        radial = math.hypot(a, b) * radius
        x_low, x_high = (a * x0, a * x1) if a > 0 else (a * x1, a * x0)
        y_low, y_high = (b * y0, b * y1) if b > 0 else (b * y1, b * y0)
        z_low, z_high = (c * z0, c * z1) if c > 0 else (c * z1, c * z0)
        section_low, section_high = x_low + y_low, x_high + y_high
        low.append(translation + z_low + (-radial if -radial > section_low else section_low))
        high.append(translation + z_high + (radial if radial < section_high else section_high))
    box = create_box_extent((low[0], low[1], low[2]), (high[0], high[1], high[2]))

    a, b, c, x, d, e, f, y = matrix[:8]
    max_singular_value = (math.hypot(a + e, d - b) + math.hypot(a - e, d + b)) / 2  # in x and y
    axis_radius = max(math.hypot(x + c * z0, y + f * z0), math.hypot(x + c * z1, y + f * z1))
    return Extent(box.low, box.high, min(box.radius, axis_radius + max_singular_value * radius))


@dataclass(slots=True, eq=False)
class Leaf:
    """A primitive that kernels intersect directly. See Operation in cuda/geometry/records.h."""

    kind: str  # the name of an OperationKind
    extent: Extent
    rows: Sequence[tuple[float, ...]] = ()  # the fields of each Plane, ProfileCorner or Ruling
    size: Vector = ORIGIN
    mesh: Mesh | None = None
    leaf_count: int = 1
    warnings: tuple[str, ...] = ()


@dataclass(slots=True, eq=False)
class Transformed:
    """The image of `shape` under `matrix`."""

    shape: "Shape"
    matrix: Affine
    leaf_count: int
    warnings: tuple[str, ...] = ()


@dataclass(slots=True, eq=False)
class Boolean:
    """The union or the intersection of `operands`. An intersection may also exclude shapes."""

    is_union: bool
    operands: Sequence["Shape"]
    excluded: Sequence["Shape"]
    leaf_count: int
    extent: Extent | None = None  # set if it is tighter than the one that the operands imply
    warnings: tuple[str, ...] = ()


Shape: TypeAlias = Leaf | Transformed | Boolean


def add_warning(shape: Shape, message: str) -> Shape:
    """Attach `message` to a new primitive's `shape`, to be reported with the solid's source."""
    shape.warnings += (message,)
    return shape


def transform_shape(shape: Shape, matrix: Affine) -> Shape:
    return shape if matrix == IDENTITY else Transformed(shape, matrix, shape.leaf_count)


def count_leaves(shapes: Iterable[Shape]) -> int:
    return sum(shape.leaf_count for shape in shapes)


def build_union(*operands: Shape) -> Shape:
    return Boolean(True, operands, (), count_leaves(operands))


def build_intersection(*operands: Shape, extent: Extent | None = None) -> Shape:
    return Boolean(False, operands, (), count_leaves(operands), extent)


def build_difference(base: Shape, *excluded: Shape, extent: Extent | None = None) -> Shape:
    return Boolean(False, (base,), excluded, base.leaf_count + count_leaves(excluded), extent)


def normalize_plane(plane: Plane) -> Plane:
    length = math.hypot(*plane[:3])
    return tuple(value / length for value in plane)


def build_half_spaces(*planes: Plane, extent: Extent = INFINITE_EXTENT) -> Leaf:
    """Return the intersection of the half-spaces `planes`, whose normals may have any length."""
    return Leaf("CONVEX", extent, [normalize_plane(plane) for plane in planes])


def create_empty_shape(cause: str) -> Shape:
    """Return a shape that contains no point, with a warning that states `cause`."""
    half_size = (0.5, 0.5, 0.5)
    cube = Leaf("BOX", create_box_extent((-0.5, -0.5, -0.5), half_size), size=half_size)
    disjoint = build_intersection(cube, transform_shape(cube, create_affine((2.0, 0.0, 0.0))))
    return add_warning(disjoint, f"it has no volume: {cause}")


def build_mesh_leaf(mesh: Mesh) -> Leaf:
    check_dimensions(len(mesh.triangles) > 0, "it has no facets")
    return Leaf("MESH", create_box_extent(*get_mesh_bounds(mesh)), mesh=mesh)
