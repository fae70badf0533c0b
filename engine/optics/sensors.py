"""Identification of the volumes that detect photons, and numbering of their placed copies."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..core.arrays import Array
from ..core.weak_cache import host_cache
from ..geometry.borders import get_world_physvol
from ..geometry.geometry import Geometry
from ..geometry.match_graph import NO_MATCH_MESSAGE, find_unmatched_globs
from ..geometry.model import Auxiliary
from ..geometry.selection import VolumeSelection
from ..grids.sensor_tree import IS_SENSOR, SENSOR_TREE_DTYPE, create_sensor_table
from .properties import WarningCallback
from .surface_layout import get_surface_layout, is_scintillator
from .surfaces import is_detecting_surface

ENERGY_DEPOSIT_TAGS = ("SimEnergyDeposit", "AuxDet")  # LArSoft's values of SensDet
SENSOR_DTYPE = np.dtype([("placement", "i8"), ("copy", "i4"), ("hits", "u8")])


@dataclass(frozen=True, eq=False)
class SensorTables:
    """The sensors of a geometry with V volumes and P placements. It does not refer to the geometry.

    Sensors are numbered in depth-first order, so an index is the sum of `offsets` along its path.
    """

    selection: VolumeSelection  # the copies that globs select, which detect every entering photon
    detects_on_entry: Array  # (V,) bool: whether `selection` contains any copy of the volume
    is_sensdet: Array  # (V,) bool: whether the volume detects because of its SensDet tag
    may_detect: Array  # (V,) bool: whether the copies of the volume have sensor indices
    subtree_counts: Array  # (V,) the number of sensors in the volume and its descendants
    offsets: Array  # (P,) the first sensor index of each placement, relative to its mother's
    warnings: tuple[str, ...]


def _find_surface_sensors(geometry: Geometry, logical_indices: Array) -> tuple[Array, Array]:
    """Return (V,) masks of the volumes with a detecting surface on any, and on every, placement."""
    description = geometry.model.description
    placements = geometry.model.placements
    is_detecting = [is_detecting_surface(surface) for surface in description.surfaces]
    skin_volumes = [skin.logical for skin in description.skins if is_detecting[skin.surface]]
    has_skin = np.isin(logical_indices, skin_volumes)
    entered = [border.entering for border in description.borders if is_detecting[border.surface]]
    has_border = np.isin(np.append(placements["physvol"], get_world_physvol(geometry)), entered)
    placed_logicals = logical_indices[np.append(placements["volume"], -1)]  # the world is last
    on_any = has_skin | np.isin(logical_indices, placed_logicals[has_border])
    on_every = on_any & (has_skin | ~np.isin(logical_indices, placed_logicals[~has_border]))
    return on_any, on_every


def _is_sensor_tag(tag: Auxiliary) -> bool:
    return tag.type == "SensDet" and tag.value not in ENERGY_DEPOSIT_TAGS


def _find_sensdet_volumes(geometry: Geometry, is_covered: Array, warn: WarningCallback) -> Array:
    """Return the (V,) mask of volumes tagged SensDet that neither scintillate nor have daughters.

    Files use the same tag for media in which energy deposits are recorded. Such a medium causes a
    warning, unless it `is_covered` by detecting surfaces.
    """
    scintillates = list(map(is_scintillator, geometry.model.description.materials))
    volumes = geometry.volumes
    is_tagged = np.array([any(map(_is_sensor_tag, volume.auxiliary)) for volume in volumes])
    is_medium = np.array([volume.count > 0 or scintillates[volume.material] for volume in volumes])
    ignored_indices = np.flatnonzero(is_tagged & is_medium & ~is_covered)
    if len(ignored_indices):
        warn(
            f"{len(ignored_indices)} SensDet volume(s), such as "
            f"'{volumes[ignored_indices[0]].name}', scintillate or have daughters, so light passes "
            "through them. Name them with --sensor to detect it there"
        )
    return np.asarray(is_tagged & ~is_medium)


def _number_sensors(geometry: Geometry, may_detect: Array) -> tuple[Array, Array]:
    """Return the `subtree_counts` and `offsets` of SensorTables."""
    subtree_counts = may_detect.astype(np.int64)
    offsets = np.zeros(len(geometry.model.placements), np.int64)
    for index, volume in enumerate(geometry.volumes):  # daughters precede their mothers
        if volume.count:
            counts = subtree_counts[geometry.get_daughters(index)["volume"]]
            placement_range = slice(volume.first, volume.first + volume.count)
            offsets[placement_range] = subtree_counts[index] + np.cumsum(counts) - counts
            subtree_counts[index] += counts.sum()
    return subtree_counts, offsets


def _build_sensor_tables(geometry: Geometry, globs: tuple[str, ...]) -> SensorTables:
    messages: list[str] = []
    logical_indices = np.array([volume.logical for volume in geometry.volumes])
    has_surface, is_covered = _find_surface_sensors(geometry, logical_indices)
    is_sensdet = _find_sensdet_volumes(geometry, is_covered, messages.append)
    unmatched_globs = find_unmatched_globs(geometry, sorted(set(globs)))
    messages += [NO_MATCH_MESSAGE.format(glob) for glob in unmatched_globs]
    selection = VolumeSelection.from_globs(geometry, globs)
    detects_on_entry = np.isin(np.arange(len(geometry.volumes)), selection.volume_indices)
    detecting_logicals = logical_indices[has_surface | is_sensdet | detects_on_entry]
    may_detect = np.isin(logical_indices, detecting_logicals)
    subtree_counts, offsets = _number_sensors(geometry, may_detect)
    return SensorTables(
        selection=selection,
        detects_on_entry=detects_on_entry,
        is_sensdet=is_sensdet,
        may_detect=may_detect,
        subtree_counts=subtree_counts,
        offsets=offsets,
        warnings=tuple(messages),
    )


class Sensors:
    """The sensors of `geometry`: volumes with a detecting surface or a SensDet tag, or in `globs`.

    It keeps `geometry` alive for `get_paths`, so it must not be stored in a cache by geometry.
    """

    def __init__(
        self, geometry: Geometry, globs: tuple[str, ...], warn: WarningCallback | None = None
    ) -> None:
        self.geometry = geometry
        globs = (*globs, *geometry.model.description.sensor_globs)
        self.tables = host_cache.get(
            geometry.base,
            (SensorTables, globs, get_surface_layout(geometry)),
            lambda: _build_sensor_tables(geometry, globs),
        )
        self.offsets = self.tables.offsets
        if warn is not None:
            for message in self.tables.warnings:
                warn(message)

    def __len__(self) -> int:
        return int(self.tables.subtree_counts[-1])

    def get_paths(self, indices: ArrayLike) -> list[str]:
        """Return the placement path of each sensor index in `indices` (N,), for `Geometry.find`."""
        geometry = self.geometry
        relative_indices = np.array(indices, np.int64)
        paths = np.full(len(relative_indices), geometry.world_label, object)
        volumes = np.full(len(relative_indices), len(geometry.volumes) - 1)
        rows = np.arange(len(relative_indices))
        while True:  # descend one level
            # A volume that detects precedes the sensors inside it, so its relative index is 0.
            rows = rows[(relative_indices[rows] > 0) | ~self.tables.may_detect[volumes[rows]]]
            if not rows.size:
                return list(paths.tolist())
            rows = rows[np.argsort(volumes[rows], kind="stable")]
            mothers, starts = np.unique(volumes[rows], return_index=True)
            for mother, group in zip(mothers.tolist(), np.split(rows, starts[1:]), strict=True):
                volume = geometry.volumes[mother]
                offsets = self.offsets[volume.first : volume.first + volume.count]
                daughters = offsets.searchsorted(relative_indices[group], "right") - 1
                labels = geometry.get_daughter_labels(mother)
                paths[group] += np.array([f"/{labels[i]}" for i in daughters.tolist()], object)
                relative_indices[group] -= offsets[daughters]
                volumes[group] = geometry.model.placements["volume"][volume.first + daughters]

    def create_tree(self) -> Array:
        """Return the SENSOR_TREE_DTYPE rows that describe all sensors."""
        geometry = self.geometry
        counts = self.tables.subtree_counts
        volume_starts = np.cumsum(counts) - counts
        daughter_volumes = geometry.model.placements["volume"]
        mothers, placements = geometry.mother_daughter_pairs
        has_sensors = counts[daughter_volumes[placements]] > 0
        mothers, placements = mothers[has_sensors], placements[has_sensors]
        daughter_rows = np.zeros(len(placements), SENSOR_TREE_DTYPE)
        daughter_rows["start"] = volume_starts[mothers] + self.offsets[placements]
        daughter_rows["daughter_start"] = volume_starts[daughter_volumes[placements]]
        daughter_rows["id_offset"] = geometry.tables.placements["id_offset"][placements]
        daughter_rows["copy"] = geometry.model.placements["copy"][placements]
        daughter_rows["is_repeated"] = geometry.is_repeated[placements]

        sensor_rows = np.zeros(np.count_nonzero(self.tables.may_detect), SENSOR_TREE_DTYPE)
        sensor_rows["start"] = volume_starts[self.tables.may_detect]
        sensor_rows["daughter_start"] = IS_SENSOR
        world_row = np.array([(counts.sum(), volume_starts[-1], 0, 0, 0)], SENSOR_TREE_DTYPE)
        rows = np.concatenate([daughter_rows, sensor_rows, world_row])
        return rows[np.argsort(rows["start"])]

    def create_table(self) -> Array:
        """Return one SENSOR_DTYPE row for each sensor index, with a hit count of zero."""
        table = np.zeros(len(self), SENSOR_DTYPE)
        table[["placement", "copy"]] = create_sensor_table(self.create_tree())
        return table
