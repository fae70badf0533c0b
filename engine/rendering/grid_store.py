"""The owner of the grids that views refer to, and of their channels and device copies."""

import threading
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from weakref import WeakKeyDictionary

from ..core.arrays import Array
from ..core.errors import InputError
from ..grids.grid import Grid
from ..grids.loader import GridLike, load_grid
from ..storage.files import get_file_signature
from .grid_channel import GridChannel, GridLayer
from .grid_reference import Corners, GridReference, InMemoryGrid, is_saved_grid

MAX_CACHED_FILES = 2  # not counting retained ones


class _Entry:
    """One version of a grid, with its most recently used boxes and channels.

    The caches are closures, so that they form no reference cycle with the entry.
    """

    def __init__(self, source: GridLike, signature: object = None) -> None:
        @lru_cache(2)
        def get_grid(box: Corners | None) -> Grid:
            grid = load_grid(source, box=box)
            # A file may be overwritten while it is displayed, so it must not stay memory-mapped.
            return replace(grid, values=grid.values.copy()) if signature else grid

        @lru_cache(2)
        def get_channel(box: Corners | None, sensor: int | None, layer: GridLayer) -> GridChannel:
            return GridChannel.from_grid(get_grid(box), sensor, layer)

        self.signature = signature  # of the file; None for a grid in memory
        self.get_grid = get_grid
        self.get_channel = get_channel


class GridStore:
    """Maps values of `View.grid` to data. It is thread-safe.

    An entry is freed by `release`, and otherwise:

    - an InMemoryGrid's when that value is collected;
    - a file's when it is the least recently used beyond MAX_CACHED_FILES, unless it is retained;
    - one from `set_grid` never.
    """

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._in_memory_entries = WeakKeyDictionary[InMemoryGrid, _Entry]()
        self._named_entries: dict[str, _Entry] = {}  # least recently used first
        self._retained_names: set[str] = set()

    def set_grid(self, name: str, grid: Grid | Array) -> None:
        """Make every view whose `grid` is the unsaved `name` show `grid`, until it is released."""
        with self._lock:
            self.retain(name)
            self._insert_entry(name, _Entry(grid))

    def retain(self, reference: GridReference) -> None:
        """Keep a file's last valid contents until `release`, even if it is deleted or corrupted."""
        if isinstance(reference, str):
            with self._lock:
                self._retained_names.add(reference)

    def release(self, reference: GridReference) -> None:
        """Free the host and device memory that the store holds for `reference`, if any."""
        with self._lock:
            if isinstance(reference, InMemoryGrid):
                self._in_memory_entries.pop(reference, None)
            else:
                self._retained_names.discard(reference)
                self._named_entries.pop(reference, None)

    def exists(self, reference: GridReference) -> bool:
        """Return whether the file or the unsaved grid of `reference` exists."""
        if is_saved_grid(reference):
            return get_file_signature(Path(reference)) is not None
        with self._lock:
            return isinstance(reference, InMemoryGrid) or reference in self._named_entries

    def is_stale(self, reference: GridReference) -> bool:
        """Return whether `reference` has not been read, or its file has changed since."""
        if isinstance(reference, InMemoryGrid):
            return False
        with self._lock:
            entry = self._named_entries.get(reference)
        if entry is None:
            return True
        if not is_saved_grid(reference):
            return False
        signature = get_file_signature(Path(reference))
        if signature is None:
            return reference not in self._retained_names
        return signature != entry.signature

    def load_channel(
        self, reference: GridReference, box: Corners | None, sensor: int | None, layer: GridLayer
    ) -> GridChannel:
        """Return a channel as `get_channel` does, but read the file again if it has changed.

        If that raises InputError, the previous contents stay in the store.
        """
        if not (is_saved_grid(reference) and self.is_stale(reference)):
            return self.get_channel(reference, box, sensor, layer)
        entry = _create_file_entry(reference)
        channel = entry.get_channel(box, sensor, layer)
        self._insert_entry(reference, entry)
        return channel

    def get_channel(
        self, reference: GridReference, box: Corners | None, sensor: int | None, layer: GridLayer
    ) -> GridChannel:
        """Return the channel that a view's `grid_box`, `grid_sensor` and `grid_layer` select."""
        return self._get_entry(reference).get_channel(box, sensor, layer)

    def get_grid(self, reference: GridReference, box: Corners | None) -> Grid:
        """Return the grid, moved to the corners `box` (mm) unless that is None."""
        return self._get_entry(reference).get_grid(box)

    def _get_entry(self, reference: GridReference) -> _Entry:
        with self._lock:
            if isinstance(reference, InMemoryGrid):
                if reference not in self._in_memory_entries:
                    self._in_memory_entries[reference] = _Entry(reference.data)
                return self._in_memory_entries[reference]
            entry = self._named_entries.get(reference) or _create_file_entry(reference)
            self._insert_entry(reference, entry)
            return entry

    def _insert_entry(self, name: str, entry: _Entry) -> None:
        """Store `entry` as the most recently used, and evict files beyond MAX_CACHED_FILES."""
        with self._lock:
            self._named_entries.pop(name, None)
            self._named_entries[name] = entry
            evictable = [key for key in self._named_entries if key not in self._retained_names]
            for key in evictable[:-MAX_CACHED_FILES]:
                del self._named_entries[key]


def _create_file_entry(path: str) -> _Entry:
    """Return an entry that reads the file on first use."""
    if not is_saved_grid(path):
        raise InputError(f"the view's grid '{path}' was never saved")
    return _Entry(path, get_file_signature(Path(path)))


grid_store = GridStore()  # shared by all renderers of the process
