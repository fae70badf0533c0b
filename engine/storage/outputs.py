"""Output protection: no output replaces an input, or deletes a file that rayloupe did not write.

An operation calls `check_outputs` before its work. An output that is a directory also has a
`DirectoryFormat`, which is the only way to replace one.
"""

import os
import secrets
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import permutations
from os import PathLike
from pathlib import Path

import numpy as np

from ..core.errors import InputError
from ..core.user_warnings import warn_user
from .files import replace_path, write_atomically

# Files with other suffixes in an input directory, such as a saved image, are not inputs.
DATA_SUFFIXES = (".npy", ".json", ".txt", ".parquet")


def _resolve_path(path: str | PathLike[str]) -> Path:
    return Path(os.path.realpath(Path(path).expanduser()))


def _get_inode(path: Path) -> tuple[int, int] | None:
    """Return the device and inode of a regular file or directory. A pipe is never replaced."""
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    return (status.st_dev, status.st_ino) if path.is_file() or path.is_dir() else None


def list_input_paths(value: object) -> Iterator[Path]:
    """Yield the existing files and directories of an input, as `check_outputs` defines it."""
    if isinstance(value, str | PathLike):
        path = Path(value).expanduser()
        if _get_inode(path):
            yield path
            if path.is_dir():
                yield from (file for file in path.rglob("*") if file.suffix in DATA_SUFFIXES)
    elif isinstance(value, np.ndarray):
        yield from list_input_paths(value.filename if isinstance(value, np.memmap) else value.base)
    else:
        for source_path in getattr(value, "source_paths", ()):
            yield from list_input_paths(source_path)


def _is_replaced_by(input_path: Path, output: Path) -> bool:
    inode = _get_inode(input_path)
    if not inode:
        return False
    resolved = _resolve_path(input_path)
    if _get_inode(output) in map(_get_inode, (resolved, *resolved.parents)):
        return True
    has_hard_links = resolved.is_file() and resolved.stat().st_nlink > 1
    return has_hard_links and inode in map(_get_inode, output.rglob("*"))


def check_outputs(*outputs: str | PathLike[str] | None, inputs: Iterable[object] = ()) -> None:
    """Raise InputError if an output would replace one of `inputs`, or another output.

    An input is a path, a memory-mapped array, or an object with `source_paths`, such as a
    Geometry. Other values, and outputs that are None, are ignored. Paths are compared by inode,
    so symbolic links, hard links and relative paths make no difference.
    """
    paths = [Path(output).expanduser() for output in outputs if output is not None]
    for first, second in permutations(paths, 2):
        inode = _get_inode(first)
        is_same_file = inode and inode == _get_inode(second)
        is_stream = first.exists() and not inode
        is_nested = _resolve_path(second).is_relative_to(_resolve_path(first))
        if is_same_file or (is_nested and not is_stream):
            raise InputError(f"{first}: this output would replace the other output {second}")
    if existing := list(filter(_get_inode, paths)):
        for input_path in (path for value in inputs for path in list_input_paths(value)):
            for output in existing:
                if _is_replaced_by(input_path, output):
                    raise InputError(
                        f"{output}: this output would replace the input {input_path}. "
                        "Choose another output path"
                    )


def create_foreign_content_error(path: Path, format_name: str, entry: object) -> InputError:
    """Return the error for an output `path` that contains `entry`, which is not rayloupe's."""
    return InputError(
        f"{path}: it exists, and holds something other than a rayloupe {format_name}: "
        f"replacing it would delete {entry}. Move that away, or choose another output path"
    )


@dataclass(frozen=True)
class DirectoryFormat:
    """A kind of output directory, such as an event."""

    name: str
    # The relative paths of the files that rayloupe wrote in a directory: none if it is foreign.
    list_owned_files: Callable[[Path], Collection[str]]

    def find_foreign_entries(self, directory: Path) -> Iterator[Path]:
        """Yield the relative path of each file, link or subdirectory that is not rayloupe's."""
        files = set(map(Path, self.list_owned_files(directory)))
        subdirectories = {parent for file in files for parent in file.parents}

        def search_directory(parent: Path) -> Iterator[Path]:
            for path in sorted(parent.iterdir()):
                relative = path.relative_to(directory)
                owned = subdirectories if path.is_dir() else files
                if path.is_symlink() or relative not in owned:
                    yield relative
                elif path.is_dir():
                    yield from search_directory(path)

        return search_directory(directory)

    def check_replaceable(self, directory: Path, *, overwrite: bool) -> None:
        """Raise InputError unless `directory` is absent, empty, or entirely rayloupe's."""
        if not directory.exists():
            return
        if not directory.is_dir():
            raise create_foreign_content_error(directory, self.name, "a file")
        if entry := next(self.find_foreign_entries(directory), None):
            raise create_foreign_content_error(directory, self.name, entry)
        self._check_overwrite(directory, overwrite=overwrite)

    def _check_overwrite(self, directory: Path, *, overwrite: bool) -> None:
        if directory.is_dir() and self.list_owned_files(directory) and not overwrite:
            raise InputError(
                f"{directory}: it already exists, and holds an earlier {self.name}. "
                "Give --overwrite to replace it"
            )

    def commit_directory(self, staging: Path, directory: Path, *, overwrite: bool) -> None:
        """Rename the complete `staging` to `directory`, leaving any old output at `staging`.

        Foreign entries that appeared in `directory` since `check_replaceable` stay in it, so that
        neither they nor the finished work are lost.
        """
        self._check_overwrite(directory, overwrite=overwrite)  # another run may have finished
        directory = _resolve_path(directory)
        replace_path(staging, directory)
        foreign_entries = list(self.find_foreign_entries(staging)) if staging.exists() else []
        messages = []
        for entry in foreign_entries:
            destination = directory / entry
            if os.path.lexists(destination):
                destination = destination.with_name(f"{entry.name}.kept-{secrets.token_hex(4)}")
                messages.append(f"{directory / entry} was renamed to {destination}")
            destination.parent.mkdir(parents=True, exist_ok=True)
            (staging / entry).rename(destination)
        for message in messages:
            warn_user(message)

    @contextmanager
    def write_directory(self, directory: Path, *, overwrite: bool) -> Iterator[Path]:
        """Yield an empty staging directory, which replaces `directory` on success."""
        self.check_replaceable(directory, overwrite=overwrite)

        def commit(staging: Path, _: Path) -> None:
            self.commit_directory(staging, directory, overwrite=overwrite)

        with write_atomically(directory, commit) as staging:
            staging.mkdir()
            yield staging
