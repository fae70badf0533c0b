"""The default location of a geometry's bookmark file."""

import os
from os import PathLike
from pathlib import Path
from typing import TypeAlias

import platformdirs
import xxhash

from ..engine import Geometry, InputError
from ..engine.readers.demo import DEMO_SCALES
from ..engine.readers.loader import GeometryLike
from .file import BookmarkFile
from .storage import is_writable

FileLike: TypeAlias = BookmarkFile | str | PathLike[str]

SUFFIX = ".bookmarks.json"


def bookmarks_for(geometry: GeometryLike, file: FileLike | None = None) -> BookmarkFile:
    """Return the bookmark file of a geometry.

    The default file is next to the geometry. If that is not writable, a file in the user's data
    directory is used: it starts as a copy of the read-only file, and has priority once it exists.

    Args:
        geometry: A Geometry, or its path or demo name.
        file: File to use instead of the default.

    Returns:
        The bookmark file, which need not exist yet.
    """
    if file is not None:
        return file if isinstance(file, BookmarkFile) else BookmarkFile(file)
    name = geometry.name if isinstance(geometry, Geometry) else os.fspath(geometry)
    user_directory = platformdirs.user_data_path("rayloupe") / "bookmarks"
    if name in DEMO_SCALES:
        user_path = user_directory / (name.replace(":", "-") + SUFFIX)
        return BookmarkFile(user_path, inherited=user_path)

    geometry_path = Path(os.path.normpath(Path(name).expanduser().absolute()))
    if not isinstance(geometry, Geometry) and not geometry_path.exists():
        raise InputError(f"{name}: no such file or directory")
    adjacent_path = geometry_path.parent.resolve() / (geometry_path.name + SUFFIX)
    path_digest = xxhash.xxh3_64_hexdigest(os.fsencode(adjacent_path))
    user_path = user_directory / f"{geometry_path.name}-{path_digest}{SUFFIX}"
    if is_writable(adjacent_path) and not user_path.exists():
        return BookmarkFile(adjacent_path)
    return BookmarkFile(user_path, inherited=adjacent_path)
