"""Skin and border surfaces for the volumes that globs match."""

from itertools import product

import numpy as np

from ...core.arrays import Array
from ...core.errors import InputError
from ...core.suggestions import suggest_name
from ...geometry.borders import find_touching_pairs
from ...geometry.geometry import Geometry
from ...geometry.match_graph import NO_MATCH_MESSAGE, get_match_graph

MAX_BORDER_PAIRS = 100_000
WORLD_RECORD = -1  # the world's placement follows the model's records


def check_glob(geometry: Geometry, glob: str) -> None:
    """Raise InputError, with the nearest name, unless `glob` matches a placed volume."""
    if not get_match_graph(geometry, [glob]).get_matches(glob).any():
        description = geometry.model.description
        names = [volume.name for volume in description.volumes]
        names += [material.name for material in description.materials]
        hint = suggest_name(glob, names + description.physvol_names)
        raise InputError(f"{NO_MATCH_MESSAGE.format(glob)}; {hint}")


def _match_records(geometry: Geometry, glob: str) -> tuple[Array, Array]:
    """Return (P + 1,) masks of the placement records with a matching, and any other, copy."""
    check_glob(geometry, glob)
    graph = get_match_graph(geometry, [glob])
    node_mask = graph.get_matches(glob)
    has_match, has_other = np.zeros((2, len(geometry.model.placements) + 1), bool)
    has_match[WORLD_RECORD] = node_mask[graph.world]
    nodes = [graph.world]
    visited_nodes = set(nodes)
    for node in nodes:  # the loop appends to `nodes`
        volume = geometry.volumes[graph.volumes[node]]
        if volume.count:
            daughters = graph.get_daughter_nodes(node)
            records = slice(volume.first, volume.first + volume.count)
            has_match[records] |= node_mask[daughters]
            has_other[records] |= ~node_mask[daughters]
            new_nodes = set(daughters.tolist()) - visited_nodes
            visited_nodes |= new_nodes
            nodes += new_nodes
    return has_match, has_other


def find_skin_volumes(geometry: Geometry, glob: str) -> list[int]:
    """Return the logical volumes that `glob` matches. It must match all copies of each."""
    has_match, has_other = _match_records(geometry, glob)
    volumes = np.append(geometry.model.placements["volume"], len(geometry.volumes) - 1)
    logicals = np.array([volume.logical for volume in geometry.volumes])[volumes]
    partial_volumes = volumes[has_other & np.isin(logicals, logicals[has_match])]
    if len(partial_volumes):
        raise InputError(
            f"'{glob}' matches only some copies of '{geometry.volumes[partial_volumes[0]].name}', "
            "but a skin covers all of them. Use a border instead"
        )
    return list(np.unique(logicals[has_match]).tolist())


def _find_physvols(geometry: Geometry, glob: str) -> list[int]:
    has_match, has_other = (mask[:WORLD_RECORD] for mask in _match_records(geometry, glob))
    if not has_match.any():
        raise InputError(
            f"'{glob}' matches only the world, which has no placement for a border to name. "
            "Use a skin, which a border overrides on the other faces"
        )
    physvols = geometry.model.placements["physvol"]
    partial_physvols = np.intersect1d(physvols[has_match], physvols[has_other])
    if len(partial_physvols):
        name = geometry.model.description.physvol_names[partial_physvols[0]]
        raise InputError(
            f"'{glob}' matches only some copies of the placement '{name}', but a border applies "
            "to all of them"
        )
    return list(np.unique(physvols[has_match]).tolist())


def find_border_pairs(geometry: Geometry, text: str) -> list[tuple[int, int]]:
    """Return the leaving and entering physvols that match the globs "FROM,TO" and may touch."""
    globs = [glob.strip() for glob in text.split(",")]
    if len(globs) != 2:
        raise InputError(f"a border needs two globs, FROM,TO, got '{text}'")
    leaving, entering = (_find_physvols(geometry, glob) for glob in globs)
    if len(leaving) * len(entering) > MAX_BORDER_PAIRS:
        raise InputError(
            f"'{text}' matches {len(leaving):,} by {len(entering):,} placements, and the limit is "
            f"{MAX_BORDER_PAIRS:,} pairs. Use a skin, or narrower globs"
        )
    pairs = find_touching_pairs(geometry, product(leaving, entering))
    if not pairs:
        raise InputError(f"no placement of '{globs[0]}' touches one of '{globs[1]}'")
    return pairs
