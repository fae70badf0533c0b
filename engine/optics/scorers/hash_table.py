"""The host side of the hash table in cuda/optics/hash_table.h."""

from ...backends import KernelArguments, RawPointer
from ...backends.structs import get_dtypes
from ...core.arrays import Array
from ...transport.track_scheduler import TrackScheduler

GROWTH_FACTOR = 4


class HashTable:
    """A device table of the struct `entry_name`. `entry_count` is a power of two.

    Attributes:
        entries: The device array.
    """

    def __init__(self, scheduler: TrackScheduler, entry_name: str, entry_count: int) -> None:
        self._backend = scheduler.backend
        self._dtype = get_dtypes("double")[entry_name]
        self._counter = scheduler.allocate_counter()
        self.entries = self._backend.zeros((entry_count,), self._dtype)

    def __len__(self) -> int:
        return len(self.entries)

    @property
    def is_full(self) -> bool:
        """Whether the latest launch may have been unable to add an entry."""
        return 2 * self._counter.value >= len(self)

    def create_arguments(self) -> KernelArguments:
        return KernelArguments(
            "HashTable",
            entries=RawPointer(self.entries),
            used_count=self._counter.array,
            entry_count=len(self),
        )

    def read_entries(self) -> Array:
        return self._backend.to_host(self.entries, self._dtype)

    def read_used_count(self) -> int:
        return int(self._backend.to_host(self._counter.array)[0])

    def reset(self, entry_count: int) -> None:
        """Replace `entries` with `entry_count` empty ones."""
        del self.entries  # so that its memory can be reused
        self.entries = self._backend.zeros((entry_count,), self._dtype)
        self._counter.reset()
