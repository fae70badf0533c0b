"""A light map as a ROOT file in the layout that LArSoft's `phot::PhotonLibrary` reads."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ..core.arrays import Array, expand_ranges
from ..core.errors import InputError
from ..storage.root_files import ROWS_PER_BASKET, Columns, open_root_writer
from .grid import Grid
from .sensor_tree import get_sensor_count

TREE_NAME = "PhotonLibraryData"
CHANNEL_TREE_NAME = "channels"
DEFAULT_CHANNEL_ORDER = "-z,-y,-x"  # that of LArSoft's geo::GeoObjectSorter
INDEX_ORDER = "index"
POSITION_DECIMALS = 6  # of a mm, so that rounding errors do not separate equal coordinates
MM_PER_CM = 10


def parse_channel_order(order: str) -> list[tuple[int, int]]:
    """Return the sign and axis of each sort key in `order`, such as "-z,y"; none for "index"."""
    keys = [] if order == INDEX_ORDER else order.replace(" ", "").lower().split(",")
    if not all(re.fullmatch("[-+]?[xyz]", key) for key in keys):
        raise InputError(
            f"channel_order must be axes such as {DEFAULT_CHANNEL_ORDER}, or {INDEX_ORDER}, "
            f"got '{order}'"
        )
    return [(-1 if key[0] == "-" else 1, "xyz".index(key[-1])) for key in keys]


def check_library_arrays(names: Mapping[str, Any], order: str) -> None:
    """Raise InputError unless a map with the arrays `names` can be written as a library."""
    if "row_starts" not in names:
        raise InputError("a photon library needs a light map that was computed with per_sensor")
    if parse_channel_order(order) and "sensor_positions" not in names:
        raise InputError(
            f"the map has no sensor positions for channel_order={order}: compute it again, or "
            f"use channel_order={INDEX_ORDER}"
        )


def _sort_sensors(arrays: Mapping[str, Any], order: str) -> Array:
    """Return the (S,) sensor index of each channel."""
    sort_keys = [np.arange(get_sensor_count(arrays))]
    for sign, axis in reversed(parse_channel_order(order)):
        sort_keys.append(sign * np.round(arrays["sensor_positions"][:, axis], POSITION_DECIMALS))
    return np.lexsort(sort_keys)


def _create_entries(voxels: Any, channels: Any, visibilities: Any) -> Columns:
    return {
        "Voxel": np.asarray(voxels, np.int32),
        "OpChannel": np.asarray(channels, np.int32),
        "Visibility": np.asarray(visibilities, np.float32),
    }


def _iterate_entries(light_map: Grid, sensor_channels: Array) -> Iterator[Columns]:
    """Yield the non-zero visibilities, by voxel and then channel."""
    arrays = light_map.arrays
    row_starts, row_sensors = np.asarray(arrays["row_starts"]), np.asarray(arrays["row_sensor"])
    row_hits = np.asarray(arrays["row_hits" if "row_hits" in arrays else "row_detected"])
    born_counts = np.ravel(arrays["born"])
    # In LArSoft's voxel number, x varies fastest; in the map's, z does.
    map_voxels = np.arange(len(born_counts)).reshape(light_map.shape).ravel("F")
    row_counts = np.diff(row_starts)[map_voxels]
    chunk_numbers = np.cumsum(row_counts) // ROWS_PER_BASKET
    last_channel = len(sensor_channels) - 1
    has_last_channel = False
    for voxels in np.split(np.arange(len(map_voxels)), np.flatnonzero(np.diff(chunk_numbers)) + 1):
        rows, owners = expand_ranges(row_starts[map_voxels[voxels]], row_counts[voxels])
        row_voxels = voxels[owners]
        channels = sensor_channels[row_sensors[rows]]
        order = np.argsort(row_voxels * len(sensor_channels) + channels)
        visibilities = row_hits[rows] / born_counts[map_voxels[row_voxels]]
        has_last_channel |= last_channel in channels
        yield _create_entries(row_voxels, channels[order], visibilities[order])
    if not has_last_channel:  # LArSoft takes the channel count from the largest in the tree
        yield _create_entries([len(map_voxels) - 1], [last_channel], [0])


def _get_metadata(light_map: Grid) -> dict[str, int | float]:
    values: dict[str, int | float] = {
        "NVoxels": int(np.prod(light_map.shape)),
        "NChannels": get_sensor_count(light_map.arrays),
    }
    for axis, low, high, count in zip(
        "XYZ", light_map.low, light_map.high, light_map.shape, strict=True
    ):
        values[f"Min{axis}"] = float(low / MM_PER_CM)
        values[f"Max{axis}"] = float(high / MM_PER_CM)
        values[f"Step{axis}"] = float((high - low) / MM_PER_CM / count)
        values[f"NDiv{axis}"] = int(count)
    return values


def write_photon_library(
    path: Path, light_map: Grid, sensor_paths: Mapping[int, str], order: str
) -> None:
    """Write `light_map` to `path`, with channels numbered by sorting its sensors by `order`."""
    arrays = light_map.arrays
    channel_sensors = _sort_sensors(arrays, order)
    channel_table = {
        "OpChannel": np.arange(len(channel_sensors), dtype=np.int32),
        "sensor_index": channel_sensors,
        "path": np.array([sensor_paths.get(index) for index in channel_sensors.tolist()], object),
    }
    if "sensor_positions" in arrays:
        positions = np.asarray(arrays["sensor_positions"])[channel_sensors]
        channel_table |= dict(zip("xyz", positions.T, strict=True))
    with open_root_writer(path, {**light_map.details, "channel_order": order}) as writer:
        writer.write_tree(TREE_NAME, _iterate_entries(light_map, np.argsort(channel_sensors)))
        writer.write_tree(CHANNEL_TREE_NAME, [channel_table])
        writer.write_parameters(_get_metadata(light_map))
