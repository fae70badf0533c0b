"""Whether a glob matches anything. A MatchGraph gives the same answer, but visits every volume."""

from contextlib import suppress

from ..core.errors import InputError
from .geometry import Geometry
from .globs import SUBTREE_SUFFIX, Glob, get_literal_prefix
from .name_index import get_name_indices


def _has_path_match(geometry: Geometry, glob: Glob) -> bool:
    """Run the glob's automaton depth first, visiting each volume once in each state."""
    names = get_name_indices(geometry)["placement"]
    placement_volumes = geometry.model.placements["volume"]
    world = len(geometry.volumes) - 1
    outside = -1  # in place of a volume whose only daughter is the world
    # A path may begin with the name of the world, or of one of its daughters.
    pending = [(world, 0), (outside, 0)]
    visited = set(pending)
    while pending:
        mother, start = pending.pop()
        volume = geometry.volumes[mother]
        if not volume.count and mother != outside:
            continue
        records = slice(volume.first, volume.first + volume.count)
        for position, pattern in glob.get_transitions(start, names.has_inner_slash):
            mask = names.match(pattern, False, slice(-1, None) if mother == outside else records)
            if mask is None:
                continue
            if position in glob.accepting:
                return True
            daughters = [world] if mother == outside else placement_volumes[records][mask].tolist()
            states = {(daughter, position) for daughter in daughters} - visited
            visited |= states
            pending += states
    return False


def _is_existing_path(geometry: Geometry, path: str) -> bool:
    """Look up a path with no wildcard, which takes the same time for any number of siblings."""
    if (
        "/" in path
        and ":" not in path
        and all(path.split("/"))
        and get_literal_prefix(path) == path
    ):
        with suppress(InputError):
            geometry.parse_path(path)
            return True
    return False


def has_match(geometry: Geometry, pattern: str) -> bool:
    """Return whether the glob `pattern` matches any placed volume."""
    if _is_existing_path(geometry, pattern.removesuffix(SUBTREE_SUFFIX)):
        return True
    glob = Glob(pattern)
    for scope, names in get_name_indices(geometry).items():
        if glob.scope in ("", scope) and names.match(f"{glob.pattern}/", False) is not None:
            return True
    return glob.is_path and _has_path_match(geometry, glob)
