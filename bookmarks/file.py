"""BookmarkFile: undoable edits to a file that other processes may be editing concurrently."""

import dataclasses
import difflib
import itertools
from collections.abc import Callable, Collection
from os import PathLike
from pathlib import Path
from typing import Any

from ..engine import InputError
from .bookmark import Bookmark
from .documents import Json
from .storage import BookmarkStorage

# Reverts one edit in the current entries, in place, and returns a message for each conflict.
UndoAction = Callable[[list[Json]], list[str]]


def _get_names(entries: list[Json]) -> list[str]:
    return [entry["name"] for entry in entries]


def _make_unique_name(name: str, used_names: Collection[str]) -> str:
    numbered_names = (f"{name} {number}" for number in itertools.count(2))
    candidates = itertools.chain([name], numbered_names)
    return next(candidate for candidate in candidates if candidate not in used_names)


def _create_undo_action(added: list[Json], removed: dict[int, Json]) -> UndoAction:
    """Return an action that deletes `added` and reinserts `removed` at their indices.

    It preserves entries that another process has added or modified since.
    """

    def undo(entries: list[Json]) -> list[str]:
        added_by_name = {entry["name"]: entry for entry in added}
        entries[:] = [entry for entry in entries if entry != added_by_name.get(entry["name"])]
        names = set(_get_names(entries))
        conflicts = [
            f"'{name}' was changed elsewhere, so it was not removed"
            for name in added_by_name
            if name in names
        ]
        for index, entry in sorted(removed.items()):
            name = _make_unique_name(entry["name"], names)
            names.add(name)
            entries.insert(index, entry | {"name": name})
            if name != entry["name"]:
                conflicts.append(f"'{entry['name']}' was restored as '{name}'")
        return conflicts

    return undo


def _format_names(names: Collection[str]) -> str:
    return f"'{next(iter(names))}'" if len(names) == 1 else f"{len(names)} bookmarks"


class BookmarkFile:
    """A file of bookmarks. Each edit applies to its current contents and is saved immediately.

    Args:
        path: The JSON file. It is created by the first edit.
        inherited: A read-only file that supplies the bookmarks until `path` exists.
    """

    def __init__(self, path: str | PathLike[str], *, inherited: Path | None = None) -> None:
        self.path = Path(path).expanduser().absolute()
        self._storage = BookmarkStorage(self.path, inherited)
        self._undo_stack: list[tuple[str, UndoAction]] = []  # with a description of each edit

    @property
    def source_path(self) -> Path:
        """The file that is read: `path`, or `inherited` until `path` exists."""
        return self._storage.source_path

    def read(self) -> tuple[Bookmark, ...]:
        """Return the bookmarks in order. The file is parsed again only if it has changed."""
        return self._storage.read()

    def get(self, name: str) -> Bookmark:
        """Return the bookmark named `name`, or raise InputError."""
        bookmarks = self.read()
        return bookmarks[self._find_index([bookmark.name for bookmark in bookmarks], name)]

    def get_unused_name(self, name: str) -> str:
        """Return `name`, with a number appended if it is in use."""
        return _make_unique_name(name, {bookmark.name for bookmark in self.read()})

    def add(self, *bookmarks: Bookmark, replace: bool = False) -> None:
        """Append bookmarks, all or none.

        Args:
            *bookmarks: Bookmarks with distinct names.
            replace: Whether a bookmark replaces an existing one of the same name, at its index.
        """
        added = [self._encode_bookmark(bookmark) for bookmark in bookmarks]
        added_names = _get_names(added)
        if len(set(added_names)) < len(added):
            raise InputError(f"bookmarks must have different names, not {added_names}")
        replaced = {}
        with self._storage.edit_entries() as entries:
            indices = {name: index for index, name in enumerate(_get_names(entries))}
            for entry in added:
                index = indices.get(entry["name"])
                if index is None:
                    entries.append(entry)
                elif replace:
                    replaced[index] = entries[index]
                    entries[index] = entry
                else:
                    raise self._create_duplicate_error(entry["name"])
        undo = _create_undo_action(added, replaced)
        self._undo_stack.append((f"adding {_format_names(added_names)}", undo))

    def edit(self, name: str, /, **fields: Any) -> None:
        """Change some fields of a bookmark.

        Args:
            name: Current name of the bookmark.
            **fields: New values of fields of Bookmark. Other fields are preserved.
        """
        dataclasses.replace(self.get(name), **fields)  # validates the fields
        with self._storage.edit_entries() as entries:
            names = _get_names(entries)
            index = self._find_index(names, name)
            old_entry = entries[index]
            new_entry = old_entry | self._storage.encode_entry(**fields)
            if new_entry["name"] != name and new_entry["name"] in names:
                raise self._create_duplicate_error(new_entry["name"])
            entries[index] = new_entry
        undo = _create_undo_action([new_entry], {index: old_entry})
        self._undo_stack.append((f"changing '{name}'", undo))

    def rename(self, name: str, new_name: str) -> None:
        """Rename the bookmark `name` to `new_name`, which must not be in use."""
        self.edit(name, name=new_name)

    def move(self, name: str, index: int) -> None:
        """Move the bookmark `name` to the zero-based `index`, clamped to the valid range."""

        def move_entry(entries: list[Json], new_index: int) -> int:
            old_index = self._find_index(_get_names(entries), name)
            entries.insert(max(new_index, 0), entries.pop(old_index))
            return old_index

        def undo(entries: list[Json]) -> list[str]:
            if name not in _get_names(entries):
                return [f"'{name}' was renamed or removed elsewhere"]
            move_entry(entries, original_index)
            return []

        with self._storage.edit_entries() as entries:
            original_index = move_entry(entries, index)
        self._undo_stack.append((f"moving '{name}'", undo))

    def remove(self, *names: str) -> None:
        """Remove the bookmarks with these `names`, all or none."""
        with self._storage.edit_entries() as entries:
            existing_names = _get_names(entries)
            indices = [self._find_index(existing_names, name) for name in names]
            removed = {index: entries[index] for index in indices}
            entries[:] = [entry for index, entry in enumerate(entries) if index not in removed]
        undo = _create_undo_action([], removed)
        self._undo_stack.append((f"removing {_format_names(names)}", undo))

    @property
    def can_undo(self) -> bool:
        """Whether an edit through this object can be undone."""
        return bool(self._undo_stack)

    def undo(self) -> str:
        """Revert the last edit through this object, and return a message that describes it."""
        if not self._undo_stack:
            raise InputError("there is no change of bookmarks to undo")
        description, undo = self._undo_stack[-1]
        with self._storage.edit_entries() as entries:
            conflicts = undo(entries)
        self._undo_stack.pop()
        return "; ".join([f"Undid {description}", *conflicts])

    def _encode_bookmark(self, bookmark: Bookmark) -> Json:
        nonempty_fields = {name: value for name, value in vars(bookmark).items() if value}
        return self._storage.encode_entry(**nonempty_fields)

    def _find_index(self, names: list[str], name: str) -> int:
        if name not in names:
            similar_names = difflib.get_close_matches(name, names, n=5, cutoff=0)
            hint = f"nearest names: {', '.join(similar_names)}" if names else "there are none"
            raise InputError(f"{self.path}: no bookmark is named '{name}' ({hint})")
        return names.index(name)

    def _create_duplicate_error(self, name: str) -> InputError:
        return InputError(f"{self.path}: there is already a bookmark named '{name}'")
