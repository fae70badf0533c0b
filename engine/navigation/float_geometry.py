"""The float32 form of a geometry on a back end: see cuda/navigation/float_navigator.h."""

from functools import cached_property

import numpy as np

from ..backends import Backend, KernelArguments
from ..backends.structs import get_constants, get_dtypes
from ..core.arrays import Array, expand_ranges
from ..geometry.containment import MIN_RELATIVE_GAP
from ..geometry.geometry import Geometry
from ..geometry.isolation import find_isolated_placements
from ..geometry.solids.pieces import RELATIVE_WINDOW, build_piece_tables
from ..geometry.tables import GeometryTables
from .device_geometry import get_device_geometry
from .specialization import generate_search_code


def _create_placements(tables: GeometryTables) -> Array:
    """Return a FloatPlacement for each placement, followed by one for each BVH frame."""
    count = len(tables.placements)
    placements = np.zeros(count + len(tables.bvh_frames), get_dtypes("double")["FloatPlacement"])
    for name in ("frame", "id_offset", "volume", "flags"):
        placements[name][:count] = tables.placements[name]
    placements["frame"][count:] = tables.bvh_frames
    placements["flags"][count:] = get_constants()["ROTATED"]
    return placements


def _create_volumes(tables: GeometryTables, solids: Array) -> Array:
    """`solids` has the FloatSolid of each volume, except for the space outside the world."""
    volumes = np.zeros(len(tables.volumes), get_dtypes("double")["FloatVolume"])
    volumes["solid"][:-1] = solids
    volumes["first_daughter"] = tables.daughter_ranges["first"]
    for name in ("daughter_count", "root", "flags"):
        volumes[name] = tables.volumes[name]
    frames = tables.volumes["bvh_frame"]
    volumes["bvh_frame"] = np.where(frames < 0, -1, frames + len(tables.placements))
    volumes["function"] = -1
    daughters, mothers = expand_ranges(volumes["first_daughter"], volumes["daughter_count"])
    placements = tables.placements[daughters]
    windows = RELATIVE_WINDOW * np.abs(placements["frame"]["origin"]).max(axis=1)
    windows += volumes["solid"]["window"][placements["volume"]]
    np.maximum.at(volumes["daughter_window"], mothers, windows.astype(np.float32))
    return volumes


def _find_resolved_mothers(tables: GeometryTables, volumes: Array) -> Array:
    """Return (V + 1,) bool: whether a search finds nothing within the gap that a proof leaves.

    A proxy, a near tie or a large window could suspend a track away from any real face.
    """
    constants = get_constants()
    solids = volumes["solid"]
    is_inexact = solids["flags"] & (constants["IS_PROXY"] | constants["HAS_NEAR_TIES"]) > 0
    daughters, mothers = expand_ranges(volumes["first_daughter"], volumes["daughter_count"])
    gaps = MIN_RELATIVE_GAP * tables.volumes["solid"]["max_coordinate"]
    is_resolved = ~is_inexact & (
        2 * np.maximum(solids["window"], volumes["daughter_window"]) < gaps
    )
    is_resolved[mothers[is_inexact[tables.placements["volume"][daughters]]]] = False
    return np.asarray(is_resolved)


class FloatGeometry:
    """The device arrays of `struct FloatGeometry`. It does not refer to the Geometry object."""

    def __init__(self, geometry: Geometry, backend: Backend) -> None:
        self._tables = tables = geometry.tables
        self._backend = backend
        self._copy_counts = np.append(geometry.copy_counts.sum(axis=1), 0)
        solids = tables.volumes["solid"][:-1]
        _, first_uses, solid_indices = np.unique(solids["first"], True, True)
        self._pieces = pieces = build_piece_tables(tables, solids[first_uses])
        self._volumes = _create_volumes(tables, pieces.solids[solid_indices])
        self._placements = _create_placements(tables)
        self._has_isolation_flags = False
        self.arguments = KernelArguments(
            "FloatGeometry",
            volumes=backend.to_device(self._volumes),
            placements=backend.to_device(self._placements),
            nodes=get_device_geometry(geometry, backend, "double").arguments["nodes"],
            outside_placement=len(tables.placements) - 1,
            **{
                name: backend.to_device(getattr(pieces, name))
                for name in ("pieces", "operations", "transforms", "planes", "faces")
            },
        )

    def mark_isolated_placements(self) -> None:
        """Set IS_ISOLATED where it can be proven. That saves searches, and changes no result."""
        if self._has_isolation_flags:
            return
        is_resolved = _find_resolved_mothers(self._tables, self._volumes)
        isolated = find_isolated_placements(self._tables, self._copy_counts * is_resolved)
        self._placements["flags"][isolated] |= get_constants()["IS_ISOLATED"]
        self.arguments["placements"][...] = self._backend.to_device(self._placements)
        self._has_isolation_flags = True

    @cached_property
    def specialization(self) -> tuple[str, KernelArguments]:
        """The generated code for this geometry, and the arguments that select its functions."""
        volumes = self._volumes.copy()
        code = generate_search_code(
            volumes, self._placements, self._pieces.pieces, self._copy_counts
        )
        return code, self.arguments.copy(volumes=self._backend.to_device(volumes))


def get_float_geometry(geometry: Geometry, backend: Backend) -> FloatGeometry:
    """Return the float32 form of `geometry` on `backend`, building it on first use."""
    geometry = geometry.base
    return backend.cache.get(geometry, FloatGeometry, lambda: FloatGeometry(geometry, backend))
