"""The interface between the loader and the reader of one geometry format."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ..geometry.model import Model
from .source_files import SourceFiles


@dataclass(frozen=True)
class ReadOptions:
    """The arguments of `load` that a reader may use. They are part of the cache key."""

    setup: str | None = None  # name of the GDML <setup> element to read
    constants: tuple[tuple[str, str], ...] = ()  # names of GDML constants, with new expressions


def _get_same_path(path: Path) -> Path:
    return path


@dataclass(frozen=True)
class Reader:
    """A geometry format.

    Attributes:
        name: The format's name, which appears in error messages and in the cache key.
        can_read: Returns whether a path, which need not exist, has this format.
        read: Returns the model of `sources.main_path`, or raises InputError. It must open every
            other file through `sources`, so that a change to that file invalidates the cache.
        find_main_file: Maps an accepted path to `sources.main_path`. A format that is stored as a
            directory returns one file in it.
        restore_version_1: If the translation has changed since release 0.2.0, maps the current
            model of the files to that release's, whose digest is in checkpoints of format 1.
    """

    name: str
    can_read: Callable[[Path], bool]
    read: Callable[[SourceFiles, ReadOptions], Model]
    find_main_file: Callable[[Path], Path] = _get_same_path
    restore_version_1: Callable[[SourceFiles, Model], Model] | None = None
