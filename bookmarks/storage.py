"""Cached reads and locked, atomic writes of a bookmark file.

Entries are edited as JSON, which preserves fields that this release does not know.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec

from ..engine import InputError
from ..engine.storage.files import get_file_signature, write_atomically
from ..engine.storage.locks import LockTimeoutError, hold_lock
from .bookmark import Bookmark
from .documents import Json, format_json, parse_document, to_json_value

HEADER = {"format": "rayloupe-bookmarks", "version": 1}
MAX_BYTES = 256 << 20
LOCK_TIMEOUT_SECONDS = 30.0


@dataclass(frozen=True)
class _BookmarkDocument:
    bookmarks: tuple[Bookmark, ...]

    def __post_init__(self) -> None:
        names = set()
        for bookmark in self.bookmarks:
            if bookmark.name in names:
                raise InputError(f"two bookmarks are named '{bookmark.name}'")
            names.add(bookmark.name)


def is_writable(path: Path) -> bool:
    """Return whether `path` can be created or atomically replaced."""
    is_directory_writable = os.access(path.resolve().parent, os.W_OK)
    return is_directory_writable and (not path.exists() or os.access(path, os.W_OK))


def _resolve_event_path(bookmark_path: Path, relative_path: str) -> str:
    return os.path.normpath(bookmark_path.resolve().parent / relative_path)


def _load_document(path: Path) -> tuple[Json, _BookmarkDocument]:
    if not path.exists():
        return HEADER | {"bookmarks": []}, _BookmarkDocument(())
    if not path.is_file() or path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path}: bookmarks must be a file of at most {MAX_BYTES >> 20} MB")
    return parse_document(path.read_bytes(), _BookmarkDocument, HEADER, path)


def _load_bookmarks(path: Path) -> tuple[Bookmark, ...]:
    _, document = _load_document(path)
    return tuple(
        replace(bookmark, event=bookmark.event and _resolve_event_path(path, bookmark.event))
        for bookmark in document.bookmarks
    )


class BookmarkStorage:
    """The file `path`. Until it exists, reads come from `inherited_path`, which is not written."""

    def __init__(self, path: Path, inherited_path: Path | None) -> None:
        self.path = path
        self._inherited_path = inherited_path
        self._cached_signature: object = None
        self._cached_result: tuple[Bookmark, ...] | str = ()  # a string is an error message

    @property
    def source_path(self) -> Path:
        if self._inherited_path and not self.path.exists():
            return self._inherited_path
        return self.path

    def read(self) -> tuple[Bookmark, ...]:
        source_path = self.source_path
        if not source_path.exists():
            return ()
        signature = get_file_signature(source_path)
        if signature != self._cached_signature:
            try:
                self._cached_result = _load_bookmarks(source_path)
            except InputError as error:
                self._cached_result = str(error)
            self._cached_signature = signature
        if isinstance(self._cached_result, str):
            raise InputError(self._cached_result)
        return self._cached_result

    def encode_entry(self, **fields: Any) -> Json:
        """Return fields of a Bookmark as JSON, with `event` relative to this file's directory."""
        if fields.get("event"):
            fields["event"] = os.path.relpath(fields["event"], self.path.resolve().parent)
        entry: Json = to_json_value(fields)
        return entry

    @contextmanager
    def edit_entries(self) -> Iterator[list[Json]]:
        """Lock the file, yield its current entries for in-place editing, and save them."""
        with self._hold_lock():
            source_path = self.source_path
            document, _ = _load_document(source_path)
            for entry in document["bookmarks"]:
                if source_path != self.path and entry.get("event"):
                    event_path = _resolve_event_path(source_path, entry["event"])
                    entry |= self.encode_entry(event=event_path)
            yield document["bookmarks"]
            self._save_document(document)

    @contextmanager
    def _hold_lock(self) -> Iterator[None]:
        if self._inherited_path:
            self.path.parent.mkdir(parents=True, exist_ok=True)
        real_path = self.path.resolve()
        if not real_path.parent.is_dir():
            raise InputError(f"{self.path}: no such directory")
        if not is_writable(real_path):
            raise InputError(f"{self.path}: the file is read-only. Use another bookmark file")
        lock_path = real_path.with_name(f".{real_path.name}.lock")
        try:
            with hold_lock(lock_path, LOCK_TIMEOUT_SECONDS):
                yield
        except LockTimeoutError as error:
            raise InputError(f"{self.path}: another program holds {lock_path.name}") from error

    def _save_document(self, document: Json) -> None:
        for entry in document["bookmarks"]:
            if "thumbnail" in entry:
                entry["thumbnail"] = entry.pop("thumbnail")  # the long base64 line goes last
        data = f"{format_json(document)}\n".encode()
        if len(data) > MAX_BYTES:
            raise InputError(f"{self.path}: the file would exceed {MAX_BYTES >> 20} MB")
        try:
            msgspec.convert(document, _BookmarkDocument)
        except msgspec.ValidationError as error:
            raise InputError(f"{self.path}: the change cannot be saved: {error}") from error
        with write_atomically(self.path) as temporary_path, temporary_path.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
            if self.path.exists():
                shutil.copymode(self.path, temporary_path)
        self._cached_signature = None
