"""A cache of values derived from an object, which are dropped when the object is collected."""

from collections.abc import Callable, Hashable
from threading import Lock
from typing import Any, TypeVar, cast
from weakref import WeakKeyDictionary

T = TypeVar("T")

_MISSING = object()


class _Entry:
    def __init__(self) -> None:
        self.value: Any = _MISSING
        self.creation_lock = Lock()


class WeakCache:
    """A thread-safe mapping from (owner, key) to a value. Owners are referenced weakly.

    Neither a key nor a value may reference its owner strongly, or the owner is never collected.
    Store the parts that are needed (such as `geometry.tables`), or a `weakref.ref` to the owner.
    """

    def __init__(self) -> None:
        self._entries: WeakKeyDictionary[object, dict[Hashable, _Entry]] = WeakKeyDictionary()

    def get(self, owner: object, key: Hashable, create: Callable[[], T]) -> T:
        """Return the value for (`owner`, `key`), calling `create` if there is none.

        Concurrent calls with one key share a single call to `create`; other keys are not blocked.
        `create` may use the cache. If it raises an exception, nothing is stored.
        """
        try:
            entry = self._entries[owner][key]
        except KeyError:
            entry = self._entries.setdefault(owner, {}).setdefault(key, _Entry())
        if entry.value is _MISSING:
            with entry.creation_lock:
                if entry.value is _MISSING:
                    entry.value = create()
        return cast(T, entry.value)

    def contains(self, owner: object, key: Hashable) -> bool:
        """Return whether `get` would return without calling or waiting for `create`."""
        entry = self._entries.get(owner, {}).get(key)
        return entry is not None and entry.value is not _MISSING

    def release(self, owner: object) -> None:
        """Drop every value of `owner`. Values that callers still reference remain valid."""
        self._entries.pop(owner, None)

    def clear(self) -> None:
        self._entries.clear()


# For derived data in host memory. Device resources belong in `Backend.cache`.
host_cache = WeakCache()
