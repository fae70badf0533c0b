"""The interface of a source of primaries."""

from abc import ABC, abstractmethod
from typing import Any

from ..backends import KernelArguments


class Source(ABC):
    """Supplies the data from which a transport kernel generates primaries."""

    def limit_batch(self, batch: range) -> range:
        """Return the longest prefix of `batch` that the source can supply at once."""
        return batch

    def begin_batch(self, batch: range) -> None:  # noqa: B027
        """Prepare the primaries with the indices `batch`, before `create_arguments` is called."""

    @abstractmethod
    def create_arguments(self, inputs: Any) -> KernelArguments:
        """Return the `sources` field of the kernel's parameters for the next batch.

        Args:
            inputs: An array with a row for each primary of the batch, or None.
        """
