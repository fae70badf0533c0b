"""`Geometry`, a model with its tables, and the lookup of its placed volumes by id and by path."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property, reduce, wraps
from itertools import accumulate
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from ..backends.structs import get_constants
from ..core.arrays import Array, expand_ranges
from ..core.errors import InputError
from ..core.html_summary import format_html_summary
from ..core.type_validation import validate_arguments
from .extents import transform_extents
from .model import Model, Volume
from .tables import GeometryTables

T = TypeVar("T")

IDENTITY_4X4 = np.eye(4)
MAX_LABELS_IN_ERROR = 5


@dataclass(frozen=True)
class PlacedVolume:
    """One copy of a volume in the world.

    Attributes:
        id: The index of the copy in depth-first order. The world has id 0.
        path: The placement names from the world down to the copy, separated by slashes.
        volume: The index into `Geometry.volumes`.
        copy: The copy number of its placement.
        matrix: (3, 4) transform from the volume's frame to the world frame, in mm.
    """

    id: int
    path: str
    volume: int
    copy: int
    matrix: Array


def find_daughter_indices(tables: GeometryTables, id: int) -> list[int]:
    """Return the daughter index at each level from the world down to the copy with this id."""
    if not 0 <= id < tables.subtree_sizes[-1]:
        raise InputError(f"the geometry has no placement with id {id}")
    id_offsets = tables.placements["id_offset"]
    volume = len(tables.subtree_sizes) - 1
    relative_id = id
    indices = []
    while relative_id:
        first, count = tables.daughter_ranges[volume].item()
        record = bisect_right(id_offsets, relative_id, first, first + count) - 1
        indices.append(record - first)
        relative_id -= int(id_offsets[record])
        volume = int(tables.placements["volume"][record])
    return indices


def _shared_property(compute: Callable[["Geometry"], T]) -> cached_property[T]:
    """Like `cached_property`, for a value that overrides do not change, and so can share."""

    @wraps(compute)
    def get_value(geometry: "Geometry") -> Any:
        original = geometry.original
        return getattr(original, compute.__name__) if original else compute(geometry)

    return cached_property(get_value)


@dataclass(frozen=True, eq=False)
class Geometry:
    """A detector geometry that is ready to trace, as returned by `load`.

    It is immutable and picklable, and holds no device resources.

    Attributes:
        name: The name of the geometry in messages.
        model: The volumes, solids, materials and surfaces, as the source describes them.
        tables: The arrays that kernels read.
        source_paths: The absolute paths of the files that it was read from.
        load_options: The keywords of `load` with which its files can be read again.
        original: The geometry whose optical properties it overrides, or None.
    """

    name: str
    model: Model
    tables: GeometryTables
    source_paths: tuple[Path, ...] = ()
    load_options: Mapping[str, Any] = field(default_factory=dict)
    original: "Geometry | None" = None

    def __repr__(self) -> str:
        return f"<Geometry {self.name}: {self.placed_volumes:,} placed volumes>"

    def _repr_html_(self) -> str:
        description = self.model.description
        return format_html_summary(
            f"Geometry {self.name}",
            [
                ("world", self.volumes[-1].name),
                ("placed volumes", self.placed_volumes),
                ("materials", len(description.materials)),
                *((f"omitted: {volume.name}", volume.reason) for volume in description.omitted),
                *(("warning", message) for message in description.warnings),
            ],
        )

    def __getstate__(self) -> dict[str, Any]:
        """Return the fields without the cached properties, which are recomputed on demand."""
        return {item.name: getattr(self, item.name) for item in fields(self)}

    @property
    def base(self) -> "Geometry":
        """`original`, or else the geometry itself. It owns the resources that both share."""
        return self.original or self

    @property
    def overrides(self) -> list[str]:
        """The KEY=VALUE assignments by which it differs from its source file."""
        description = self.model.description
        constants = [f"{name}={value}" for name, value in description.constants.items()]
        return constants + description.overrides

    @property
    def volumes(self) -> list[Volume]:
        """The V logical volumes. Daughters precede their mothers, and the world is last."""
        return self.model.description.volumes

    @property
    def placed_volumes(self) -> int:
        """The number of copies of all volumes, including the world."""
        return int(self.tables.subtree_sizes[-1])

    @property
    def world_label(self) -> str:
        """The first component of every path."""
        return f"{self.volumes[-1].name}_PV"

    @_shared_property
    def copy_counts(self) -> Array:
        """(V, 2): the number of unmirrored and of mirrored copies of each volume in the world."""
        counts = np.zeros((len(self.volumes), 2), np.int64)
        counts[-1, 0] = 1
        flags = self.tables.placements["flags"]
        is_mirrored = (flags & get_constants()["MIRRORED"] > 0).astype(int)
        for index, volume in reversed(list(enumerate(self.volumes))):
            if volume.count:
                daughter_volumes = self.get_daughters(index)["volume"]
                daughter_parities = is_mirrored[self._get_daughter_slice(index)]
                for parity in (0, 1):
                    columns = daughter_parities ^ parity
                    np.add.at(counts, (daughter_volumes, columns), counts[index, parity])
        return counts

    @_shared_property
    def is_repeated(self) -> Array:
        """(P,) bool: whether each placement record has a sibling of the same logical volume."""
        volume_logicals = np.array([volume.logical for volume in self.volumes])
        logicals = volume_logicals[self.model.placements["volume"]]
        is_repeated = np.zeros(len(logicals), bool)
        for index, volume in enumerate(self.volumes):
            if volume.count > 1:
                siblings = self._get_daughter_slice(index)
                _, groups, group_sizes = np.unique(
                    logicals[siblings], return_inverse=True, return_counts=True
                )
                is_repeated[siblings] = group_sizes[groups] > 1
        return is_repeated

    @_shared_property
    def volume_names(self) -> Array:
        """(2 V + 2,) names, indexed by 2 * volume index + is_mirrored. The outside's are empty."""
        names = [volume.name + suffix for volume in self.volumes for suffix in ("", "_refl")]
        return np.array([*names, "", ""])

    @_shared_property
    def mother_daughter_pairs(self) -> tuple[Array, Array]:
        """The mother's volume index and the placement record of every daughter of every volume.

        The pairs are sorted by the daughter's volume index.
        """
        ranges = self.tables.daughter_ranges[:-1]
        records, mothers = expand_ranges(ranges["first"], ranges["count"])
        order = np.argsort(self.model.placements["volume"][records], kind="stable")
        return mothers[order], records[order]

    @_shared_property
    def _label_cache(self) -> dict[int, list[str]]:
        return {}

    @_shared_property
    def _daughter_lookup_cache(self) -> dict[int, dict[str, int]]:
        return {}

    def _get_daughter_slice(self, volume: int) -> slice:
        mother = self.volumes[volume]
        return slice(mother.first, mother.first + mother.count)

    def get_daughters(self, volume: int) -> Array:
        """Return the PLACEMENT records of the daughters of the volume with index `volume`."""
        return self.model.placements[self._get_daughter_slice(volume)]

    def get_id_offsets(self, volume: int) -> Array:
        """Return each daughter's id minus its mother's id, for the volume with index `volume`."""
        offsets: Array = self.tables.placements["id_offset"][self._get_daughter_slice(volume)]
        return offsets

    def get_daughter_names(self, volume: int) -> list[str]:
        """Return the placement names of the daughters of the volume with index `volume`."""
        names = self.model.description.physvol_names
        return [names[physvol] for physvol in self.get_daughters(volume)["physvol"].tolist()]

    def get_daughter_labels(self, volume: int) -> list[str]:
        """Return `get_daughter_names(volume)`, with #0, #1, ... appended to duplicate names."""
        if volume not in self._label_cache:
            labels = self.get_daughter_names(volume)
            name_counts = Counter(labels)
            next_suffixes = Counter[str]()
            for index, name in enumerate(labels):
                if name_counts[name] > 1:
                    labels[index] = f"{name}#{next_suffixes[name]}"
                    next_suffixes[name] += 1
            self._label_cache[volume] = labels
        return self._label_cache[volume]

    def _get_daughter_lookup(self, volume: int) -> dict[str, int]:
        """Return the daughter index by name and by label. A duplicate name gives the first."""
        if volume not in self._daughter_lookup_cache:
            self._daughter_lookup_cache[volume] = {
                name: index
                for names in (self.get_daughter_names(volume), self.get_daughter_labels(volume))
                for index, name in reversed(list(enumerate(names)))
            }
        return self._daughter_lookup_cache[volume]

    def _create_placed_world(self) -> PlacedVolume:
        return PlacedVolume(0, self.world_label, len(self.volumes) - 1, 0, np.eye(3, 4))

    def _create_placed_daughter(self, mother: PlacedVolume, index: int) -> PlacedVolume:
        placement = self.get_daughters(mother.volume)[index]
        matrix = IDENTITY_4X4.copy()
        matrix[:3] = placement["matrix"]
        return PlacedVolume(
            id=mother.id + int(self.get_id_offsets(mother.volume)[index]),
            path=f"{mother.path}/{self.get_daughter_labels(mother.volume)[index]}",
            volume=int(placement["volume"]),
            copy=int(placement["copy"]),
            matrix=mother.matrix @ matrix,
        )

    def get_daughter_indices(self, id: int) -> list[int]:
        """Return the daughter index at each level from the world down to the copy with this id."""
        if not 0 <= id < self.placed_volumes:
            raise InputError(f"{self.name} has no placement with id {id}")
        return find_daughter_indices(self.tables, id)

    @validate_arguments
    def placed(self, id: int) -> PlacedVolume:
        """Return the placed volume with an id.

        Args:
            id: A value from 0 to `placed_volumes - 1`, such as a pixel of `Picture.volume`.

        Returns:
            The copy, with its path and its transform to the world frame.
        """
        return self._create_placed(self.get_daughter_indices(id))

    @validate_arguments
    def find(self, path: str) -> PlacedVolume:
        """Return the placed volume at a path.

        Args:
            path: Placement names separated by slashes. The name of the world is optional.

        Returns:
            The copy, with its id and its transform to the world frame.
        """
        return self._create_placed(self.parse_path(path))

    def _create_placed(self, daughter_indices: list[int]) -> PlacedVolume:
        return reduce(self._create_placed_daughter, daughter_indices, self._create_placed_world())

    def parse_path(self, path: str) -> list[int]:
        """Return the daughter index at each level of `path`, or raise InputError as `find` does."""
        indices: list[int] = []
        volume = len(self.volumes) - 1
        remainder = path.removeprefix("/").removesuffix("/") + "/"
        for world_name in (self.world_label, self.volumes[-1].name):
            if remainder.startswith(f"{world_name}/"):
                remainder = remainder.removeprefix(f"{world_name}/")
                break
        while remainder.strip("/"):
            # A name may contain slashes, so take the longest prefix that is a daughter's name.
            lookup = self._get_daughter_lookup(volume)
            prefixes = list(accumulate(remainder.split("/")[:-1], "{}/{}".format))
            name = max((prefix for prefix in prefixes if prefix in lookup), key=len, default=None)
            if name is None:
                placed = self._create_placed(indices)
                labels = self.get_daughter_labels(volume)[:MAX_LABELS_IN_ERROR]
                raise InputError(
                    f"no volume at '{path}': {placed.path} has no daughter '{prefixes[0]}' "
                    f"(its first daughters: {', '.join(labels) or 'none'})"
                )
            indices.append(lookup[name])
            volume = self.model.placements["volume"].item(self.volumes[volume].first + lookup[name])
            remainder = remainder.removeprefix(f"{name}/")
        return indices

    def get_subtree_ids(self, placed: PlacedVolume) -> range:
        """Return the ids of `placed` and of all its descendants."""
        return range(placed.id, placed.id + int(self.tables.subtree_sizes[placed.volume]))

    def get_volume_indices(self, ids: Array) -> Array:
        """Return the (N,) volume index of each of the (N,) `ids`, which must all be valid."""
        volumes = np.full(len(ids), len(self.volumes) - 1)
        for rows, records, _ in self.iterate_path_levels(ids):
            volumes[rows] = self.tables.placements["volume"][records]
        return volumes

    def iterate_path_levels(self, ids: Array) -> Iterator[tuple[Array, Array, Array]]:
        """Descend from the world to all the (N,) `ids` at once.

        Yields:
            For each level: the rows of `ids` whose paths reach it, their placement records at that
            level, and the ids of the copies at that level.
        """
        placements = self.tables.placements
        ranges = self.tables.daughter_ranges
        volumes = np.full(len(ids), len(self.volumes) - 1)
        relative_ids = ids.copy()
        while (rows := np.flatnonzero(relative_ids)).size:
            # Bisect for the last daughter whose id offset is at most the relative id.
            low = ranges["first"][volumes[rows]]
            high = low + ranges["count"][volumes[rows]]
            while (high - low > 1).any():
                middle = (low + high) // 2
                is_at_or_before = placements["id_offset"][middle] <= relative_ids[rows]
                low = np.where(is_at_or_before, middle, low)
                high = np.where(is_at_or_before, high, middle)
            relative_ids[rows] -= placements["id_offset"][low]
            volumes[rows] = placements["volume"][low]
            yield rows, low, ids[rows] - relative_ids[rows]

    def compute_origins(self, ids: Array) -> Array:
        """Return the (N, 3) world positions, in mm, of the origins of the (N,) copies `ids`."""
        return self.transform_to_world(ids, np.zeros((len(ids), 3)))

    def transform_to_world(self, ids: Array, points: Array) -> Array:
        """Return the (N, 3) `points`, each in the frame of one of `ids`, in the world's frame."""
        points = np.array(points, float)
        for rows, records, _ in reversed(list(self.iterate_path_levels(ids))):
            matrices = self.model.placements["matrix"][records]
            rotated = np.einsum("nij,nj->ni", matrices[:, :, :3], points[rows])
            points[rows] = rotated + matrices[:, :, 3]
        return points

    def get_world_bounds(self, placed: PlacedVolume) -> tuple[Array, Array]:
        """Return the (3,) low and high world corners, in mm, of `placed` and its descendants."""
        extents = self.tables.subtree_extents[[placed.volume]]
        low, high = transform_extents(extents, placed.matrix[None])
        return low[0], high[0]
