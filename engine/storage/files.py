"""Atomic writes, temporary paths and cache directories."""

import ctypes
import errno
import os
import re
import secrets
import shutil
import socket
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, lru_cache
from pathlib import Path

import platformdirs
import psutil
import xxhash

TEMP_PREFIX = ".draft-"
ABANDONED_SECONDS = 7 * 24 * 3600  # after which another host's temporary path is removed
_TEMP_NAME = re.compile(re.escape(TEMP_PREFIX) + r"(?P<host>[0-9a-f]{8})-(?P<pid>[0-9]{1,9})-")
# A digest or a file signature. RAYLOUPE_CACHE may name a directory that also contains user files.
_CACHE_ENTRY = re.compile(r"[0-9a-f]{32}|[0-9]+(--?[0-9]+){4}|\w+-[0-9a-f]{32}\.[\w.]+")
_DISK_FULL_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_AT_FDCWD = -100
_RENAME_EXCHANGE = 2

_temp_root_lock = threading.Lock()


def remove_path(path: Path) -> None:
    """Delete a file or a directory tree, if it exists."""
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    elif os.path.lexists(path):  # on a read-only disk, unlink fails even for a missing file
        path.unlink(missing_ok=True)


def get_file_signature(path: Path) -> tuple[int, ...] | None:
    """Return a value that changes whenever the file does, or None if the file does not exist.

    It includes the change time, which a program cannot set.
    """
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


@cache
def get_host_id() -> str:
    """Return an id of this host and PID namespace, within which process ids are comparable."""
    namespace = Path("/proc/self/ns/pid")
    namespace_inode = namespace.stat().st_ino if namespace.exists() else 0
    return xxhash.xxh32_hexdigest(os.fsencode(f"{socket.gethostname()} {namespace_inode}"))


def _is_abandoned(path: Path) -> bool:
    writer = _TEMP_NAME.match(path.name)
    if not writer:
        return False
    if writer["host"] == get_host_id():
        return not psutil.pid_exists(int(writer["pid"]))
    modified_time = max(entry.stat().st_mtime for entry in (path, *path.rglob("*")))
    return time.time() - modified_time > ABANDONED_SECONDS


@lru_cache(64)  # once per directory, because a large one is slow to list
def _remove_abandoned_paths(directory: Path) -> None:
    for path in directory.glob(f"{TEMP_PREFIX}*"):
        with suppress(OSError):
            if _is_abandoned(path):
                remove_path(path)


def create_temp_path(directory: Path, suffix: str = "") -> Path:
    """Return an unused path in `directory` whose name identifies this process.

    Temporary paths that dead processes left in `directory` are removed.
    """
    _remove_abandoned_paths(directory)
    name = f"{TEMP_PREFIX}{get_host_id()}-{os.getpid()}-{secrets.token_hex(4)}{suffix}"
    return directory / name


@contextmanager
def create_temp_directory(parent: Path | None = None) -> Iterator[Path]:
    """Yield a temporary directory. If this process is killed, the next process removes it."""
    directory = create_temp_path(parent or Path(tempfile.gettempdir()))
    directory.mkdir(0o700)
    try:
        yield directory
    finally:
        remove_path(directory)


def _exchange_paths(first: Path, second: Path) -> bool:
    """Swap two paths atomically, and return whether it worked. It needs Linux and a local disk."""
    renameat2 = getattr(ctypes.CDLL(None), "renameat2", None)
    if renameat2 is None:
        return False
    return not renameat2(_AT_FDCWD, bytes(first), _AT_FDCWD, bytes(second), _RENAME_EXCHANGE)


def replace_path(temp_path: Path, path: Path) -> None:
    """Rename `temp_path` to `path`. If both are directories, the old one ends up at `temp_path`."""
    if not (temp_path.is_dir() and path.is_dir()):
        temp_path.replace(path)
    elif not _exchange_paths(temp_path, path):
        # A kill between the renames leaves the old directory under a visible, permanent name.
        previous = path.rename(path.with_name(f"{path.name[:60]}.previous-{secrets.token_hex(4)}"))
        try:
            temp_path.rename(path)
        finally:
            previous.rename(temp_path if path.exists() and not temp_path.exists() else path)


@contextmanager
def write_atomically(
    path: Path, commit: Callable[[Path, Path], None] = replace_path
) -> Iterator[Path]:
    """Yield a temporary path for a file or directory, which replaces `path` on success.

    `commit` performs the replacement, given the temporary path and the resolved `path`.
    """
    if path.exists() and not (path.is_file() or path.is_dir()):
        yield path  # a pipe or a device, such as /dev/stdout, is written and never replaced
        return
    path = Path(os.path.realpath(path))
    if not path.parent.is_dir():
        raise FileNotFoundError(errno.ENOENT, "No such directory", str(path.parent))
    temp_path = create_temp_path(path.parent, path.suffix)
    try:
        yield temp_path
        commit(temp_path, path)
    except OSError as error:
        is_disk_full = error.errno in _DISK_FULL_ERRNOS and not error.filename
        if is_disk_full or str(temp_path) in str(error.filename):  # report the user's path
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise
    finally:
        remove_path(temp_path)


@cache
def _get_temp_root() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix=create_temp_path(Path(tempfile.gettempdir())).name)


def get_process_temp_directory(purpose: str) -> Path:
    """Return a temporary directory named `purpose`, which is removed when the process exits."""
    with _temp_root_lock:  # functools.cache can call its function concurrently
        directory = Path(_get_temp_root().name, purpose)
    directory.mkdir(parents=True, exist_ok=True)
    return directory


def get_cache_directory(purpose: str) -> Path:
    """Return the cache subdirectory `purpose`, or a temporary one if it is not writable."""
    root = os.environ.get("RAYLOUPE_CACHE") or platformdirs.user_cache_dir("rayloupe")
    directory = Path(root, purpose)
    with suppress(OSError):
        directory.mkdir(parents=True, exist_ok=True)
    return directory if os.access(directory, os.W_OK) else get_process_temp_directory(purpose)


def trim_cache(directory: Path, max_entries: int, max_bytes: float = float("inf")) -> None:
    """Remove the least recently used entries that exceed `max_entries` or `max_bytes`."""
    entries = []
    for entry in list(os.scandir(directory)):  # pathlib is several times slower
        with suppress(FileNotFoundError):  # another process may be trimming too
            if _CACHE_ENTRY.fullmatch(entry.name):
                parts = list(os.scandir(entry)) if entry.is_dir() else []
                size = sum(part.stat().st_size for part in (entry, *parts))
                entries.append((entry.stat().st_mtime, size, entry.name))
    total_bytes = 0
    for rank, (_, size, name) in enumerate(sorted(entries, reverse=True)):
        if total_bytes + size > max_bytes or rank >= max_entries:
            remove_path(directory / name)
        else:
            total_bytes += size
