"""The translation of one prim, which is a tree of CSG nodes or a triangle mesh, into a solid."""

import math
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from ...core.arrays import Array, Vector
from ...core.errors import InputError
from ...geometry.affine import IDENTITY, ORIGIN, Affine, compose_affine, create_affine
from ...geometry.builder import ModelBuilder
from ...geometry.model import Mesh, Operand, Solid
from .directory import FoundryDirectory


class NodeType(IntEnum):
    """The type codes of OpticksCSG.h that have an analytic form."""

    UNION = 1
    INTERSECTION = 2
    DIFFERENCE = 3
    CONTIGUOUS = 11
    DISCONTIGUOUS = 12
    OVERLAP = 13
    SPHERE = 101
    ZSPHERE = 103
    CYLINDER = 105
    SLAB = 106
    PLANE = 107
    CONE = 108
    BOX3 = 110
    CONVEXPOLYHEDRON = 112
    DISC = 113
    HYPERBOLOID = 117
    INFCYLINDER = 119
    OLDCYLINDER = 120
    PHICUT = 121
    THETACUT = 122
    OLDCONE = 123
    HALFSPACE = 125


BINARY_TYPES = (NodeType.UNION, NodeType.INTERSECTION, NodeType.DIFFERENCE)
LIST_TYPES = (NodeType.CONTIGUOUS, NodeType.DISCONTIGUOUS, NodeType.OVERLAP)
TYPES_OF_2022 = {120: NodeType.PHICUT.value, 121: NodeType.THETACUT.value}  # renumbered since
COMPLEMENT_BIT = 1 << 31  # in a node's last word; the other bits are its transform number
UNBOUNDED_LENGTH = 1e7  # mm, for the leaves that Opticks treats as infinite
FULL_CIRCLE = {"startphi": 0.0, "deltaphi": math.tau}
FULL_CIRCLE_TOLERANCE = 1e-5  # rad


class _Term(NamedTuple):
    operand: Operand
    is_complement: bool


class _NonAnalyticNodeError(Exception):
    """Opticks has only triangles for the node type in the argument."""


class PrimReader:
    def __init__(self, foundry: FoundryDirectory, builder: ModelBuilder, prim: int) -> None:
        self._foundry = foundry
        self._builder = builder
        self._prim = prim
        self._node_count, self._first_node = foundry.prims[prim, :2].tolist()
        name_index = int(foundry.prims[prim, 5])
        has_name = 0 <= name_index < len(foundry.names)
        self.name = foundry.names[name_index] if has_name else f"prim{prim}"
        # Leaves are placed in the frame of their group, whose origin may be 20 m away. The solid
        # is centred on its first leaf, so that rounding errors scale with its size.
        self._origin: Vector | None = None

    def read_solid(self, group: int, index_in_group: int) -> tuple[int, Vector]:
        """Add the prim's solid. Return its index, and its origin (mm) in the frame of `group`."""
        mesh_directory = f"SSim/scene/meshgroup/{group}/{index_in_group}"
        triangle_file = f"{mesh_directory}/tri.npy"
        if self._foundry.is_triangulated[group] and self._foundry.has_file(triangle_file):
            return self._read_mesh(mesh_directory), ORIGIN
        try:
            operand, is_complement = self._read_node(0)
        except _NonAnalyticNodeError as node_type:
            if not self._foundry.has_file(triangle_file):
                raise self._create_error(
                    f"node type {node_type} has no analytic form, and {triangle_file} is missing"
                ) from None
            return self._read_mesh(mesh_directory), ORIGIN
        if is_complement:
            raise self._create_error("its root node is a complement, so the solid is unbounded")
        if operand.matrix != IDENTITY:
            operand = self._add_solid("displaced", operands=[operand])
        return operand.solid, self._origin or ORIGIN

    def _create_error(self, cause: str) -> InputError:
        return self._foundry.create_error("node.npy", f"prim {self._prim} ('{self.name}'): {cause}")

    def _read_mesh(self, mesh_directory: str) -> int:
        vertices = self._foundry.read_words(f"{mesh_directory}/vtx.npy", 3).astype(np.float64)
        triangles = self._foundry.read_words(f"{mesh_directory}/tri.npy", 3).view(np.int32)
        has_valid_indices = ((triangles >= 0) & (triangles < len(vertices))).all()
        if not (has_valid_indices and np.isfinite(vertices).all()):
            raise self._foundry.create_error(
                f"{mesh_directory}/tri.npy",
                f"each index must refer to one of the {len(vertices):,} vertices in vtx.npy, and "
                "each vertex must be finite",
            )
        return self._builder.add_mesh(Solid(self.name, "tessellated"), Mesh(vertices, triangles))

    def _read_node(self, index: int, *, is_list_member: bool = False) -> _Term:
        """Translate the subtree at `index` in the prim's complete binary tree of nodes."""
        nodes = self._foundry.nodes
        if not (0 <= index < self._node_count and 0 <= self._first_node + index < len(nodes)):
            raise self._create_error(
                f"node {index} is out of range: the prim has {self._node_count} nodes from row "
                f"{self._first_node}, and the file has {len(nodes)} rows"
            )
        node = nodes[self._first_node + index]
        member_count, first_member, *_, node_type, transform_word = node.view(np.uint32).tolist()
        if node_type in BINARY_TYPES and not is_list_member:
            left = self._read_node(2 * index + 1)
            right = self._read_node(2 * index + 2)
            if node_type == NodeType.DIFFERENCE:
                right = _Term(right.operand, not right.is_complement)
            term = self._combine_terms([left, right], is_union=node_type == NodeType.UNION)
        elif node_type in LIST_TYPES and not is_list_member and member_count:
            members = [
                self._read_node(first_member + offset, is_list_member=True)
                for offset in range(member_count)
            ]
            term = self._combine_terms(members, is_union=node_type != NodeType.OVERLAP)
        else:
            if self._foundry.is_2022:
                node_type = TYPES_OF_2022.get(node_type, node_type)
            leaf = self._add_leaf(node_type, node)
            matrix = self._read_transform(transform_word & ~COMPLEMENT_BIT)
            term = _Term(Operand(leaf.solid, compose_affine(matrix, leaf.matrix)), False)
        return _Term(term.operand, term.is_complement != bool(transform_word & COMPLEMENT_BIT))

    def _combine_terms(self, terms: list[_Term], *, is_union: bool) -> _Term:
        """Return the union or intersection, with complements as subtrahends (De Morgan's laws)."""
        # A union is the complement of the intersection of its terms' complements.
        factors = [term.operand for term in terms if term.is_complement == is_union]
        subtrahends = [term.operand for term in terms if term.is_complement != is_union]
        if not factors:
            return _Term(self._add_solid("multiUnion", operands=subtrahends), not is_union)
        operand = factors[0]
        if len(factors) > 1:
            operand = self._add_solid("intersection", operands=factors)
        if subtrahends:
            operand = self._add_solid("subtraction", operands=[operand, *subtrahends])
        return _Term(operand, is_union)

    def _read_transform(self, number: int) -> Affine:
        """Return transform `number`, relative to the origin. It is 1-based; 0 is the identity."""
        transforms = self._foundry.transforms
        if number >= len(transforms):
            raise self._create_error(
                f"transform {number} is out of range: tran.npy has {len(transforms) - 1} rows"
            )
        if not self._foundry.is_invertible[number]:
            raise self._create_error(f"transform {number} must be finite and invertible")
        matrix = transforms[number].ravel().tolist()
        self._origin = self._origin or (matrix[3], matrix[7], matrix[11])
        matrix[3::4] = [x - origin for x, origin in zip(matrix[3::4], self._origin, strict=True)]
        return tuple(matrix)

    def _add_solid(self, kind: str, position: Vector = ORIGIN, **fields: Any) -> Operand:
        solid = self._builder.add_solid(Solid(self.name, kind, **fields))
        return Operand(solid, create_affine(position))

    def _add_primitive(
        self, kind: str, position: Vector = ORIGIN, /, **parameters: float
    ) -> Operand:
        return self._add_solid(kind, position, parameters=parameters)

    def _add_tube(
        self, rmin: float, rmax: float, z1: float, z2: float, x: float = 0, y: float = 0
    ) -> Operand:
        centre = (x, y, (z1 + z2) / 2)
        return self._add_primitive("tube", centre, rmin=rmin, rmax=rmax, z=z2 - z1, **FULL_CIRCLE)

    def _add_wedge(self, startphi: float, deltaphi: float) -> Operand:
        size = {"rmin": 0.0, "rmax": UNBOUNDED_LENGTH, "z": UNBOUNDED_LENGTH}
        return self._add_primitive("tube", **size, startphi=startphi, deltaphi=deltaphi)

    def _add_zsphere_or_cylinder(self, node_type: int, values: list[float]) -> Operand:
        x, y, z, radius, z1, z2 = values
        # The simphony fork stores startphi and deltaphi where Opticks stores the centre's x and y.
        has_phi = z == 0 and 0 < y < math.tau + FULL_CIRCLE_TOLERANCE
        centre = ORIGIN if has_phi else (x, y, z)
        if node_type == NodeType.ZSPHERE:
            body = self._add_primitive(
                "ellipsoid", centre, ax=radius, by=radius, cz=radius, zcut1=z1, zcut2=z2
            )
        else:
            body = self._add_tube(0.0, radius, z1, z2, *centre[:2])
        if has_phi and y < math.tau - FULL_CIRCLE_TOLERANCE:
            wedge = self._add_wedge(startphi=x, deltaphi=y)
            return self._add_solid("intersection", operands=[body, wedge])
        return body

    def _add_polyhedron(self, first_plane: int, plane_count: int) -> Operand:
        planes = self._foundry.planes
        if not 0 < plane_count <= len(planes) - first_plane:
            raise self._create_error(
                f"a polyhedron's {plane_count} planes from row {first_plane} are out of range: "
                f"plan.npy has {len(planes)} rows"
            )
        rows = planes[first_plane : first_plane + plane_count].tolist()
        return self._add_solid("planes", rows=list(map(tuple, rows)))

    def _add_leaf(self, node_type: int, node: Array) -> Operand:
        values = node[:6].tolist()
        match node_type:
            case NodeType.SPHERE:
                x, y, z, radius, *_ = values
                return self._add_primitive("orb", (x, y, z), r=radius)
            case NodeType.ZSPHERE | NodeType.CYLINDER:
                return self._add_zsphere_or_cylinder(node_type, values)
            case NodeType.CONE | NodeType.OLDCONE:
                r1, z1, r2, z2, *_ = values
                radii = {"rmin1": 0.0, "rmax1": r1, "rmin2": 0.0, "rmax2": r2}
                centre = (0.0, 0.0, (z1 + z2) / 2)
                return self._add_primitive("cone", centre, **radii, z=z2 - z1, **FULL_CIRCLE)
            case NodeType.BOX3:
                x, y, z, *_ = values
                return self._add_primitive("box", x=x, y=y, z=z)
            case NodeType.CONVEXPOLYHEDRON:
                return self._add_polyhedron(*node.view(np.uint32)[:2].tolist())
            case NodeType.DISC | NodeType.OLDCYLINDER:
                x, y, rmin, rmax, z1, z2 = values
                return self._add_tube(rmin * (node_type == NodeType.DISC), rmax, z1, z2, x, y)
            case NodeType.HYPERBOLOID:
                waist_radius, z_scale, z1, z2, *_ = values
                stereo = math.atan2(waist_radius, abs(z_scale))
                hype = self._add_primitive(
                    "hype", rmin=0.0, rmax=waist_radius, inst=0.0, outst=stereo, z=2 * max(-z1, z2)
                )
                slab = self._add_tube(0.0, UNBOUNDED_LENGTH, z1, z2)
                return self._add_solid("intersection", operands=[hype, slab])
            case NodeType.SLAB:
                nx, ny, nz, _, low, high = values
                return self._add_solid("planes", rows=[(-nx, -ny, -nz, -low), (nx, ny, nz, high)])
            case NodeType.PLANE | NodeType.HALFSPACE:
                return self._add_solid("planes", rows=[tuple(values[:4])])
            case NodeType.INFCYLINDER:
                return self._add_tube(0.0, values[3], -UNBOUNDED_LENGTH, UNBOUNDED_LENGTH)
            case NodeType.PHICUT:
                cos_start, sin_start, cos_end, sin_end, *_ = values
                start = math.atan2(sin_start, cos_start)
                delta = (math.atan2(sin_end, cos_end) - start) % math.tau
                return self._add_wedge(start, delta or math.tau)
            case NodeType.THETACUT:
                cos_start, sin_start, cos_end, sin_end, *_ = values
                start = math.atan2(abs(sin_start), cos_start)
                end = math.atan2(abs(sin_end), cos_end)
                size = {"rmin": 0.0, "rmax": UNBOUNDED_LENGTH, **FULL_CIRCLE}
                return self._add_primitive(
                    "sphere", **size, starttheta=start, deltatheta=end - start
                )
        raise _NonAnalyticNodeError(node_type)
