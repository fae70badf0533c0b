"""The on-disk cache of translated geometries, keyed by the content of their source files."""

import os
from collections.abc import Callable
from contextlib import suppress

import xxhash

from ..core.errors import InputError
from ..core.source_digest import get_source_digest
from ..geometry.geometry import Geometry
from ..storage.files import get_cache_directory, trim_cache, write_atomically
from .saved_geometry import read_manifest, read_saved_geometry, write_saved_geometry
from .source_files import SourceFiles

MAX_BYTES = 4 << 30
MAX_ENTRIES = 200


def load_cached(
    name: str, sources: SourceFiles, key: str, build_geometry: Callable[[], Geometry]
) -> Geometry:
    """Return the cached geometry for `key`, or call `build_geometry` and cache its result.

    `key` identifies the main file and the load options. The entry's manifest has the digests of the
    included files, which are copied into `sources` on a cache hit.
    """
    versioned_key = f"{get_source_digest()} {key}".encode(errors="surrogateescape")
    entry = get_cache_directory("geometry") / xxhash.xxh3_128_hexdigest(versioned_key)
    with suppress(InputError, OSError):  # a missing or damaged entry is rebuilt
        manifest = read_manifest(entry)
        if sources.has_digests(manifest.sources):
            os.utime(entry)
            geometry = read_saved_geometry(entry, manifest, name)
            sources.digests |= manifest.sources
            return geometry
    geometry = build_geometry()
    with suppress(OSError):  # a failed write only makes the next load slower
        with write_atomically(entry) as staging_directory:
            staging_directory.mkdir()
            write_saved_geometry(geometry, staging_directory, sources.digests)
        trim_cache(entry.parent, MAX_ENTRIES, MAX_BYTES)
    return geometry
