"""The tables from which kernels find the material, surface and sensor of a placement."""

from typing import NamedTuple

import numpy as np

from ..backends.structs import get_constants, get_dtypes
from ..core.arrays import Array
from ..geometry.borders import get_world_physvol
from ..geometry.geometry import Geometry
from .sensors import SensorTables

# The kernels append two placements to those of the model.
WORLD_INDEX = -2
OUTSIDE_INDEX = -1


class RegionTables(NamedTuple):
    """The host arrays of the `regions` and `borders` fields of the kernels' `Optics`."""

    regions: Array  # (P + 2,) of Region, for P placements
    borders: Array  # (B,) of Border, sorted by entering and then leaving physvol


def _sort_borders(geometry: Geometry) -> Array:
    """Return sorted (B, 3) rows of entering physvol, leaving physvol and surface index.

    Of several surfaces for one pair of physvols, the first applies. A film also applies in the
    reverse direction, where its index is stored as the bitwise complement.
    """
    description = geometry.model.description
    is_film = [surface.is_film for surface in description.surfaces]
    rows = [(border.entering, border.leaving, border.surface) for border in description.borders]
    rows += [
        (leaving, entering, ~surface) for entering, leaving, surface in rows if is_film[surface]
    ]
    table = np.array(rows, np.int64).reshape(-1, 3)
    _, first_rows = np.unique(table[:, 0] << 32 | table[:, 1], return_index=True)
    return table[first_rows]


def _set_volume_fields(regions: Array, geometry: Geometry, volume_indices: Array) -> None:
    # Of several skins for one logical volume, the first applies.
    skins = {skin.logical: skin.surface for skin in reversed(geometry.model.description.skins)}
    rows = [(v.material, skins.get(v.logical, -1), v.logical) for v in geometry.volumes]
    regions["material"], regions["skin"], regions["logical"] = np.array(rows)[volume_indices].T
    regions["logical"][OUTSIDE_INDEX] = -1


def _set_placement_fields(regions: Array, geometry: Geometry) -> None:
    placements = geometry.model.placements
    regions["flags"][:WORLD_INDEX] |= geometry.is_repeated * get_constants()["IS_REPEATED"]
    regions["copy"][:WORLD_INDEX] = placements["copy"]
    regions["physvol"][:WORLD_INDEX] = placements["physvol"]
    regions["physvol"][WORLD_INDEX] = get_world_physvol(geometry)
    regions["physvol"][OUTSIDE_INDEX] = -1


def _set_sensor_fields(regions: Array, sensors: SensorTables, volume_indices: Array) -> None:
    constants = get_constants()
    regions["flags"] |= sensors.detects_on_entry[volume_indices] * constants["DETECTS_ON_ENTRY"]
    regions["flags"] |= sensors.is_sensdet[volume_indices] * constants["IS_SENSDET"]
    regions["sensor_offset"][:WORLD_INDEX] = sensors.offsets


def build_region_tables(geometry: Geometry, sensors: SensorTables | None = None) -> RegionTables:
    """Return the tables of `geometry`. Without `sensors`, sensor flags and offsets are zero."""
    world_volume = len(geometry.volumes) - 1
    volume_indices = np.append(geometry.model.placements["volume"], [world_volume, world_volume])
    regions = np.zeros(len(volume_indices), get_dtypes("double")["Region"])
    _set_volume_fields(regions, geometry, volume_indices)
    _set_placement_fields(regions, geometry)
    if sensors is not None:
        _set_sensor_fields(regions, sensors, volume_indices)

    entering, leaving, surface = _sort_borders(geometry).T
    regions["first_border"] = np.searchsorted(entering, regions["physvol"], "left")
    border_ends = np.searchsorted(entering, regions["physvol"], "right")
    regions["borders"] = border_ends - regions["first_border"]
    borders = np.zeros(len(entering), get_dtypes("double")["Border"])
    borders["leaving"] = leaving
    borders["surface"] = surface
    return RegionTables(regions, borders)
