"""The source files of one geometry, and the content digests that validate its cache entry."""

import gzip
import hashlib
import io
import os
import zlib
from contextlib import suppress
from pathlib import Path

import xxhash

from ..core.errors import InputError
from ..storage.files import get_cache_directory, get_file_signature, trim_cache, write_atomically

MAX_TEXT_BYTES = 1 << 30  # of one file, after decompression
BLOCK_BYTES = 1 << 22
MIN_CACHED_DIGEST_BYTES = 64 << 20
MAX_CACHED_DIGESTS = 200
DIGEST_LENGTH = 32
ABSENT = "absent"  # the digest of a file that does not exist
WORKING_DIRECTORY_PREFIX = "<cwd>/"  # of a key in SourceFiles.digests whose value is a label


def _hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()


def compute_file_digest(path: Path) -> str:
    """Return the digest of the file's content, or ABSENT if `path` is not a file.

    The digest of a large file is cached until its file signature changes.
    """
    if not os.path.isfile(path):  # noqa: PTH113 (pathlib's raises for a name that is too long)
        return ABSENT
    if path.stat().st_size < MIN_CACHED_DIGEST_BYTES:
        return _hash_file(path)
    signature = get_file_signature(path)
    entry = get_cache_directory("digests") / "-".join(map(str, signature or [ABSENT]))
    with suppress(OSError):
        digest = entry.read_text(errors="replace")
        if len(digest) == DIGEST_LENGTH:
            return digest
    digest = _hash_file(path)
    if get_file_signature(path) == signature:
        with suppress(OSError), write_atomically(entry) as temp_path:
            temp_path.write_text(digest)
            trim_cache(entry.parent, MAX_CACHED_DIGESTS)
    return digest


class SourceFiles:
    """Records the digest of each file that a reader opens or searches for."""

    def __init__(self, main_path: Path) -> None:
        self.main_path = main_path
        self.digests: dict[str, str] = {}  # by label; ABSENT for a failed lookup

    def get_label(self, path: Path) -> str:
        """Return the name of `path` in messages: its path relative to the main file's directory."""
        return os.path.relpath(path, self.main_path.parent)

    def register_file(self, path: Path) -> Path:
        """Record the current digest of `path`, and return `path`."""
        self.digests[self.get_label(path)] = compute_file_digest(path)
        return path

    def find_first_existing(self, candidates: list[Path]) -> Path:
        """Return the first of `candidates` that is a file, or `candidates[0]` if none is."""
        for path in candidates:
            with suppress(OSError):  # `read` reports the cause
                if path.is_file():
                    return path
            self.register_file(path)
        return candidates[0]

    def _locate_in_working_directory(self, name: str) -> str:
        """Return the label of the file that `find_in_working_directory` finds, or ABSENT."""
        main_directory = self.main_path.parent
        path = os.path.realpath(name)
        if compute_file_digest(Path(path)) == ABSENT:
            return ABSENT
        if path == os.path.realpath(main_directory / name):
            return ABSENT
        return os.path.relpath(path, os.path.realpath(main_directory))

    def find_in_working_directory(self, name: str) -> Path | None:
        """Return the file `name` in the working directory.

        The result is None if it does not exist, or if the same `name` relative to the main file's
        directory is the same file.
        """
        label = self._locate_in_working_directory(name)
        self.digests[WORKING_DIRECTORY_PREFIX + name] = label
        return None if label == ABSENT else self.main_path.parent / label

    def _repeat_lookup(self, key: str) -> str:
        if key.startswith(WORKING_DIRECTORY_PREFIX):
            return self._locate_in_working_directory(key.removeprefix(WORKING_DIRECTORY_PREFIX))
        return compute_file_digest(self.main_path.parent / key)

    def has_digests(self, digests: dict[str, str]) -> bool:
        """Return whether every lookup recorded in an earlier `digests` has the same result now."""
        return all(self._repeat_lookup(key) == value for key, value in digests.items())

    @property
    def paths(self) -> tuple[Path, ...]:
        """The absolute paths of the main file and of the other files that were read."""
        labels = [
            key
            for key, value in self.digests.items()
            if value != ABSENT and not key.startswith(WORKING_DIRECTORY_PREFIX)
        ]
        directory = self.main_path.absolute().parent
        paths = (directory / label for label in (self.main_path.name, *labels))
        return tuple(dict.fromkeys(paths))

    def read(self, path: Path) -> bytes:
        """Register `path` and return its content, decompressed if its suffix is .gz."""
        label = self.get_label(path)
        try:
            if not path.is_file():
                raise InputError(f"{label}: no such file")
            digest = compute_file_digest(path)
            open_file = gzip.open if path.suffix.lower() == ".gz" else open
            with open_file(path, "rb") as file:
                # A single read would reserve MAX_TEXT_BYTES, which may exceed a job's `ulimit -v`.
                text = io.BytesIO()
                while text.tell() <= MAX_TEXT_BYTES and text.write(file.read(BLOCK_BYTES)):
                    pass
        except (OSError, EOFError, zlib.error) as error:
            cause = getattr(error, "strerror", None) or error
            raise InputError(f"{label}: cannot be read: {cause}") from error
        if text.tell() > MAX_TEXT_BYTES:
            raise InputError(f"{label}: the text exceeds the limit of {MAX_TEXT_BYTES >> 30} GiB")
        self.digests[label] = digest
        return text.getvalue()
