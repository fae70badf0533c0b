"""The hierarchy of an older CSGFoundry, which stores none, inferred from point containment."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from ...backends import select_backend
from ...core.arrays import Array
from ...geometry.affine import create_affine
from ...geometry.builder import Daughter, ModelBuilder
from ...geometry.geometry import Geometry
from ...geometry.model import Solid, Volume
from ...geometry.tables import build_tables
from ...navigation.device_geometry import get_device_geometry
from ...navigation.ray_step import step_rays
from .directory import FoundryDirectory
from .hierarchy import Hierarchy

RAYS_PER_SOLID = 64
ENTRY_MARGIN = 1e-5  # mm by which a ray advances past the surface that it enters
WORLD_SIZE = 1e12  # mm
SPACING_FACTOR = 4
MAX_ESTIMATED_RADIUS = 1e6  # mm


class _IsolatedSolids:
    """The solid of every prim, spaced along x so that each can be queried in isolation.

    The solid of prim i has the placed volume id i + 1.
    """

    def __init__(
        self, foundry_builder: ModelBuilder, solids: Sequence[int], estimated_radii: Array
    ) -> None:
        """`estimated_radii` (P,) has the largest coordinate of each solid, in mm."""
        builder = ModelBuilder()
        description = foundry_builder.description
        builder.description = replace(
            description, solids=list(description.solids), borders=[], warnings=[]
        )
        builder.meshes = foundry_builder.meshes
        volumes = [builder.add_logical(Volume("", -1, solid, 0)) for solid in solids]
        world_solid = builder.add_solid(Solid("", "box", dict.fromkeys("xyz", WORLD_SIZE)))
        world = builder.add_logical(Volume("", -1, world_solid, 0))

        # Building tables is slow, so the first attempt relies on the estimated sizes.
        radii = estimated_radii
        while True:
            x_positions = SPACING_FACTOR * (2 * np.cumsum(radii) - radii)
            builder.logicals[world].daughters = [
                Daughter(volume, 0, 0, create_affine((x, 0.0, 0.0)))
                for volume, x in zip(volumes, x_positions.tolist(), strict=True)
            ]
            model = builder.build_model(world)
            self._geometry = Geometry("", model, build_tables(model))
            extents = self._geometry.tables.solid_extents[:-1]
            self.low = extents["low"]  # (P, 3), in each solid's frame
            self.high = extents["high"]
            actual_radii = np.maximum(-self.low, self.high).max(axis=1) + 1
            if (actual_radii < SPACING_FACTOR * radii).all():
                break
            radii = actual_radii
        self._positions = np.outer(x_positions, (1.0, 0.0, 0.0))

    def _step_rays(self, origins: Array, directions: Array) -> dict[str, Array]:
        device = get_device_geometry(self._geometry, select_backend("cpu"), "double")
        return step_rays(device, np.ascontiguousarray(origins), np.ascontiguousarray(directions))

    def contains_points(self, prims: Array, points: Array) -> Array:
        """Return whether each of `points` (N, 3), in its solid's frame, is in `prims` (N,)."""
        steps = self._step_rays(points + self._positions[prims], np.ones((1, 3)))
        return np.asarray(steps["before_id"] == prims + 1)

    def find_interior_points(self) -> Array:
        """Return (P, 3): for each solid, the midpoint of the longest chord of some random rays."""
        rng = np.random.default_rng(0)
        prim_count = len(self.low)
        prims = np.repeat(np.arange(prim_count), RAYS_PER_SOLID)
        origins = rng.uniform(self.low[prims], self.high[prims]) + self._positions[prims]
        directions = rng.normal(size=origins.shape)
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)

        entries = self._step_rays(origins, directions)
        advances = np.where(entries["after_id"] == prims + 1, entries["distance"] + ENTRY_MARGIN, 0)
        origins += directions * advances[:, None]
        exits = self._step_rays(origins, directions)
        chords = np.where(exits["before_id"] == prims + 1, exits["distance"], 0)
        longest = chords.reshape(prim_count, -1).argmax(axis=1)
        longest += np.arange(prim_count) * RAYS_PER_SOLID
        midpoints = origins[longest] + directions[longest] * chords[longest, None] / 2
        return np.asarray(midpoints - self._positions)


class _MotherFinder:
    def __init__(self, solids: _IsolatedSolids, origins: Array, materials: Array) -> None:
        self._solids = solids
        self._origins = origins
        self._outer_materials, self._inner_materials = materials.T

    def find_mothers(self, daughters: Array, points: Array, candidates: range) -> Array:
        """Return the mother in `candidates` of each prim in `daughters` (N,).

        `points` (N, 3) are inside the daughters, in the candidates' frame. A mother precedes its
        daughter, contains the point, and has the daughter's outer material. Prims are in
        depth-first order, so the last such candidate is the deepest. The default is the first.
        """
        order = np.argsort(points[:, 0])
        x, y, z = np.ascontiguousarray(points[order].T)
        outer_materials = self._outer_materials[daughters[order]]
        point_batches = []
        for prim in candidates:
            low = self._solids.low[prim] + self._origins[prim]
            high = self._solids.high[prim] + self._origins[prim]
            rows = slice(x.searchsorted(low[0]), x.searchsorted(high[0], "right"))
            is_possible = outer_materials[rows] == self._inner_materials[prim]
            is_possible &= (y[rows] >= low[1]) & (y[rows] <= high[1])
            is_possible &= (z[rows] >= low[2]) & (z[rows] <= high[2])
            indices = order[rows][is_possible]
            point_batches.append(indices[daughters[indices] > prim])

        point_indices = np.concatenate(point_batches)
        prims = np.repeat(candidates, [len(batch) for batch in point_batches])
        local_points = points[point_indices] - self._origins[prims]
        is_inside = self._solids.contains_points(prims, local_points)
        mothers = np.full(len(points), candidates.start)
        np.maximum.at(mothers, point_indices[is_inside], prims[is_inside])
        return mothers


def infer_hierarchy(
    foundry: FoundryDirectory,
    builder: ModelBuilder,
    solids: Sequence[int],
    origins: Array,
    materials: Array,
    instance_groups: Array,
    instance_matrices: Array,
) -> Hierarchy:
    """Return the hierarchy that the shapes and materials of the P prims and I instances imply.

    Args:
        foundry: The directory that is being read.
        builder: Contains the prims' solids.
        solids: The solid index of each prim.
        origins: (P, 3), the origin of each solid in its group's frame, in mm.
        materials: (P, 2), the material index outside and inside each prim.
        instance_groups: (I,), the group of each instance.
        instance_matrices: (I, 3, 4), from each instance's frame to the world's.
    """
    stored_corners = foundry.prims.view(np.float32)[:, 8:14].reshape(-1, 2, 3)
    radii = np.abs(np.nan_to_num(stored_corners) - origins[:, None]).max(axis=(1, 2))
    isolated_solids = _IsolatedSolids(builder, solids, np.minimum(radii + 1, MAX_ESTIMATED_RADIUS))
    finder = _MotherFinder(isolated_solids, origins, materials)
    points = isolated_solids.find_interior_points() + origins
    global_prims = foundry.get_prim_range(0)

    prim_mothers = np.full(len(solids), -1)
    for group in range(len(foundry.groups)):
        prims = foundry.get_prim_range(group)
        candidates = prims if foundry.is_instanced[group] else global_prims
        prim_mothers[prims] = finder.find_mothers(np.array(prims), points[prims], candidates)
        prim_mothers[candidates.start] = -1

    roots = foundry.first_prims[instance_groups]
    world_points = np.einsum("nij,nj->ni", instance_matrices[:, :, :3], points[roots])
    world_points += instance_matrices[:, :, 3]
    mothers = finder.find_mothers(roots, world_points, global_prims)
    instance_mothers = np.where(foundry.is_instanced[instance_groups], mothers, -1)
    if foundry.is_2022:
        copy_numbers = np.arange(len(roots))
    else:
        sensor_identifiers = foundry.instances.view(np.int32)[:, 11]
        copy_numbers = np.maximum(sensor_identifiers - 1, 0)
    return Hierarchy(prim_mothers, instance_mothers, np.zeros_like(prim_mothers), copy_numbers)
