"""The disk cache of compiled kernels, which processes share."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import xxhash

from ..storage.files import (
    get_cache_directory,
    get_process_temp_directory,
    trim_cache,
    write_atomically,
)
from ..storage.locks import hold_lock

SOURCE_DIRECTORY = Path(__file__).parents[2] / "cuda"
LOCK_TIMEOUT_SECONDS = 120.0  # for another process that is compiling the same kernel
MAX_CACHE_FILES = 3000

log = logging.getLogger("rayloupe")


def get_cached_binary(
    name: str, suffix: str, key: Iterable[str], build: Callable[[Path], None]
) -> Path:
    """Return the path of a binary, calling `build` with an output path if it is not cached.

    `key` must identify everything that the binary depends on, including its source.
    """
    digest = xxhash.xxh3_128_hexdigest("\0".join(key).encode())
    binary = get_cache_directory("kernels") / f"{name}-{digest}{suffix}"
    if _is_intact(binary):
        return binary
    with _try_lock(binary):
        if _is_intact(binary):
            return binary
        private_binary = get_process_temp_directory("binaries") / binary.name
        if not private_binary.exists():
            if os.isatty(2):
                log.info("compiling the %s kernel; the result will be cached", name)
            with write_atomically(private_binary) as temp_path:
                build(temp_path)
        try:
            _store_binary(private_binary, binary)
        except OSError:  # if the cache is full, the next process simply compiles again
            return private_binary
        private_binary.unlink(missing_ok=True)
    return binary


@contextmanager
def _try_lock(binary: Path) -> Iterator[None]:
    """Lock `binary` if possible. The lock only avoids duplicate work, so errors are ignored."""
    with ExitStack() as stack:
        with suppress(OSError):
            stack.enter_context(hold_lock(binary.with_suffix(".lock"), LOCK_TIMEOUT_SECONDS))
        yield


def _is_intact(binary: Path) -> bool:
    """Return whether `binary` matches its checksum. Loading a corrupt one would crash."""
    checksum_path = binary.with_suffix(".xxh")
    try:
        is_intact = checksum_path.read_bytes() == xxhash.xxh3_128_digest(binary.read_bytes())
    except OSError:
        return False
    for path in (binary, checksum_path):
        with suppress(OSError):  # it may belong to another user
            os.utime(path)  # marks it as recently used, for trim_cache
    return is_intact


def _store_binary(private_binary: Path, binary: Path) -> None:
    code = private_binary.read_bytes()
    with write_atomically(binary) as temp_path:
        temp_path.write_bytes(code)
    with write_atomically(binary.with_suffix(".xxh")) as temp_path:
        temp_path.write_bytes(xxhash.xxh3_128_digest(code))
    trim_cache(binary.parent, MAX_CACHE_FILES)
