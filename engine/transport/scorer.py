"""The interface of a scorer, and a buffer for its sums."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from ..backends import Backend, KernelArguments
from ..core.arrays import Array
from ..execution.workload import Arrays


class Scorer(ABC):
    """Owns the device memory of one kind of output.

    A scorer produces rows, which are concatenated in the order of the primaries, or tallies, which
    are summed. Neither may depend on how the primaries are divided into batches.
    """

    field_name: ClassVar[str]  # of its struct, within the `scorers` field of the kernel parameters

    @abstractmethod
    def create_arguments(self) -> KernelArguments:
        """Return its kernel struct. Called after `begin_batch`, and after any buffer was full."""

    def limit_batch(self, batch: range) -> range:
        """Return the longest prefix of `batch` whose output fits in its buffers."""
        return batch

    def begin_batch(self, batch: range) -> None:  # noqa: B027
        """Prepare for the primaries in `batch`."""

    def ensure_capacity(self) -> bool:
        """Enlarge or empty a full buffer between two launches, and return whether one was full."""
        return False

    def end_batch(self) -> Arrays:
        """Return the rows of the completed batch, by array name."""
        return {}

    def end_chunk(self) -> Arrays:
        """Return any rows that it has retained over all batches of the completed chunk."""
        return {}

    def take_tallies(self) -> Arrays:
        """Return the integer sums since the previous call, by name, and reset them."""
        return {}


class TallyBuffer:
    """An array of uint64 sums on a back end.

    Attributes:
        array: The device array. `take` may replace it.
    """

    def __init__(self, backend: Backend, shape: tuple[int, ...]) -> None:
        self._backend = backend
        self.array = backend.zeros(shape, np.uint64)

    def take(self) -> Array:
        """Return the sums as a host array, and reset them to zero."""
        sums = self._backend.to_host(self.array)
        if sums is self.array:  # a CPU back end does not copy
            self.array = self._backend.zeros(sums.shape, np.uint64)
        else:
            self.array.fill(0)
        return sums
