"""Encoding of CSG trees as the postfix programs that cuda/geometry/solids/solid.h evaluates."""

from typing import NamedTuple

import numpy as np

from ...backends.structs import get_constants, get_dtypes
from ...core.arrays import Array
from ..affine import IDENTITY, Affine, invert_affine
from ..bvh import create_padded_bounds
from ..model import Mesh
from .csg_tree import CsgLeaf, CsgTree
from .profiles import add_edge_groups, find_convex_wall_row
from .shapes import Extent, Leaf, check_dimensions

# The table that stores the rows of each kind of leaf, and the struct of each table.
ROW_TABLES = {"CONVEX": "planes", "REVOLVED": "corners", "RULED": "rulings"}
ROW_STRUCTS = {"planes": "Plane", "corners": "ProfileCorner", "rulings": "Ruling"}

# An operation is collected as a flat list of floats, which NumPy converts much faster than nested
# records. These are the fields of Operation in cuda/geometry/records.h, with unpadded bounds.
_OPERATION_ROW = np.dtype(
    [
        ("kind", "f8"),
        ("inverted", "f8"),
        ("first", "f8"),
        ("count", "f8"),
        ("low", "f8", 3),
        ("high", "f8", 3),
        ("has_bounds", "f8"),
        ("transform", "f8"),
        ("convex_edge", "f8"),
        ("size", "f8", 3),
        ("max_coordinate", "f8", 3),
    ]
)
_COUNT_COLUMN = 3
_NO_BOUNDS = (0.0,) * 6 + (False,)  # low, high and has_bounds
_NO_LEAF = (-1, 0) + (0.0,) * 6  # from transform to max_coordinate


class SolidProgram(NamedTuple):
    """The extent of a solid, and the other fields of Solid in cuda/geometry/records.h."""

    extent: Extent
    first: int
    end: int
    max_coordinate: float
    is_convex: bool


def _create_transform_records(affines: list[Affine]) -> Array:
    matrices = np.reshape(affines, (-1, 3, 4))
    rows = matrices[:, :, :3]
    records = np.zeros(len(matrices), get_dtypes("double")["Transform"])
    records["rows"] = rows
    records["shift"] = matrices[:, :, 3]
    # Gershgorin's bound on the largest singular value; exact for a rotation with a scaling.
    records["max_scale"] = np.sqrt(np.abs(rows @ rows.transpose(0, 2, 1)).sum(axis=2).max(axis=1))
    return records


class ProgramBuilder:
    """Collects the programs of many solids. The data of a shared leaf is stored once.

    Attributes:
        meshes: The mesh of each distinct MESH leaf.
        leaf_kinds: The LEAF_KINDS bit mask of the code that the programs need.
        stack_size: The evaluation stack size that the programs need.
    """

    def __init__(self) -> None:
        self.meshes: list[Mesh] = []
        self.leaf_kinds = 0
        self.stack_size = 1
        self._operations: list[list[float]] = []  # in the layout of _OPERATION_ROW
        self._rows: dict[str, list[tuple[float, ...]]] = {table: [] for table in ROW_STRUCTS}
        self._transforms: list[Affine] = []
        self._row_ranges: dict[Leaf, tuple[int, int]] = {}

    def add_tree(self, tree: CsgTree) -> SolidProgram:
        """Append the program of one solid. Raise InvalidSolidError if it is unbounded."""
        check_dimensions(tree.extent.is_bounded, "it is unbounded")
        self.stack_size = max(self.stack_size, tree.stack_size)
        first = len(self._operations)
        self._append_operations(tree)
        max_coordinate = max(max(operation[-3:]) for operation in self._operations[first:])
        is_convex = isinstance(tree, CsgLeaf) and bool(
            tree.leaf.kind in ("BOX", "CONVEX") or find_convex_wall_row(tree.leaf)
        )
        return SolidProgram(tree.extent, first, len(self._operations), max_coordinate, is_convex)

    def _append_operations(self, root: CsgTree) -> None:
        kinds = get_constants()
        operations = self._operations
        root_box = (root.extent.low, root.extent.high)
        max_coordinates = [max(-low, high) for low, high in zip(*root_box, strict=True)]
        # An entry is a tree to write, or the end of a node: the index of its GROUP, or None.
        pending: list[tuple[CsgTree | int | None, bool]] = [(root, False)]
        while pending:
            node, is_inverted = pending.pop()
            if node is None or isinstance(node, int):
                if node is not None:
                    operations[node][_COUNT_COLUMN] = len(operations) - node
                operations.append(
                    [kinds["INTERSECTION"], is_inverted, 0, 0, *_NO_BOUNDS, *_NO_LEAF]
                )
                continue
            low, high, _ = node.extent
            has_bounds = node.extent.is_bounded and (low, high) != root_box
            bounds = (*low, *high, True) if has_bounds else _NO_BOUNDS
            if isinstance(node, CsgLeaf):
                self._append_leaf(node, is_inverted, bounds, max_coordinates)
                continue
            # A union is the complement of the intersection of complements.
            pending.append((len(operations) if has_bounds else None, is_inverted != node.is_union))
            if has_bounds:
                operations.append([kinds["GROUP"], is_inverted, 0, 0, *bounds, *_NO_LEAF])
            operands = [
                (node.first, node.is_union),
                (node.second, node.is_union or node.is_second_excluded),
            ]
            # The operand that needs the larger stack is popped, and so evaluated, first.
            pending += sorted(operands, key=lambda operand: operand[0].stack_size)

    def _append_leaf(
        self,
        node: CsgLeaf,
        is_inverted: bool,
        bounds: tuple[float, ...],
        max_coordinates: list[float],
    ) -> None:
        leaf = node.leaf
        kind = get_constants()[leaf.kind]
        self.leaf_kinds |= 1 << kind
        transform, leaf_max_coordinates = self._add_transform(node.matrix, max_coordinates)
        first, count = self._add_leaf_rows(leaf)
        leaf_fields = (transform, find_convex_wall_row(leaf), *leaf.size, *leaf_max_coordinates)
        self._operations.append([kind, is_inverted, first, count, *bounds, *leaf_fields])

    def _add_transform(
        self, leaf_to_solid: Affine, max_coordinates: list[float]
    ) -> tuple[int, list[float]]:
        """Store the inverse of `leaf_to_solid`.

        Returns:
            Its index, or -1 for the identity, and `max_coordinates` in the leaf's frame.
        """
        if leaf_to_solid == IDENTITY:
            return -1, max_coordinates
        matrix = invert_affine(leaf_to_solid)
        self._transforms.append(matrix)
        x, y, z = max_coordinates
        leaf_max_coordinates = [
            abs(a) * x + abs(b) * y + abs(c) * z + abs(translation)
            for a, b, c, translation in (matrix[:4], matrix[4:8], matrix[8:])
        ]
        return len(self._transforms) - 1, leaf_max_coordinates

    def _add_leaf_rows(self, leaf: Leaf) -> tuple[int, int]:
        """Return the first row and the row count of `leaf`; for a mesh, its index and 0."""
        if leaf not in self._row_ranges:
            if leaf.mesh is not None:
                self._row_ranges[leaf] = len(self.meshes), 0
                self.meshes.append(leaf.mesh)
            elif leaf.rows:
                rows = add_edge_groups(leaf.rows) if leaf.kind == "REVOLVED" else leaf.rows
                if len(rows) > len(leaf.rows):
                    self.leaf_kinds |= get_constants()["LONG_PROFILES"]
                table = self._rows[ROW_TABLES[leaf.kind]]
                self._row_ranges[leaf] = len(table), len(rows)
                table += rows
        return self._row_ranges.get(leaf, (0, 0))

    def build_arrays(self, mesh_roots: Array) -> dict[str, Array]:
        """Return the solids' arrays of GeometryTables, given the BVH root of each of `meshes`."""
        dtypes = get_dtypes("double")
        rows = np.array(self._operations, np.float64).reshape(-1).view(_OPERATION_ROW)
        operations = np.zeros(len(rows), dtypes["Operation"])
        for name in operations.dtype.names or ():
            if name == "bounds":
                operations[name] = create_padded_bounds(rows["low"], rows["high"])
            else:
                operations[name] = rows[name]
        is_mesh = operations["kind"] == get_constants()["MESH"]
        operations["first"][is_mesh] = mesh_roots[operations["first"][is_mesh]]

        arrays = {
            "operations": operations,
            "transforms": _create_transform_records(self._transforms),
        }
        for table, struct in ROW_STRUCTS.items():
            arrays[table] = np.array(self._rows[table], np.float64).reshape(-1).view(dtypes[struct])
        return arrays
