"""The batch loop, which connects a source and scorers to a scheduled transport kernel."""

import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol

from ..backends import KernelArguments
from ..execution.workload import Arrays
from .scorer import Scorer
from .source import Source

MAX_BATCH_SIZE = 1 << 30  # kernels have 32-bit indices within a batch


class BatchTransport(Protocol):
    def __call__(
        self,
        params: KernelArguments,
        batch: range,
        ensure_capacity: Callable[[], bool],
        progress: Callable[[int], None],
    ) -> None:
        """Transport the primaries in `batch`, and all of their secondaries.

        Args:
            params: The kernels' parameters, with the source and the scorers.
            batch: The indices of the primaries.
            ensure_capacity: To call after each launch. Returns whether an output buffer was full.
            progress: To call after each launch, with the index of the next primary to start.
        """


class TransportLoop:
    """Transports primaries in batches.

    Attributes:
        transport_seconds: The total time spent in the launch loops.
    """

    def __init__(
        self,
        transport: BatchTransport,
        params: KernelArguments,
        source: Source,
        scorers: Sequence[Scorer],
    ) -> None:
        """Each launch uses a copy of `params` with `queue`, `sources` and `scorers` filled in."""
        self._transport = transport
        self._params = params
        self._source = source
        self._scorers = scorers
        self.transport_seconds = 0.0

    def iterate_batches(
        self, chunk: range, inputs: Any, max_batch_size: int, progress: Callable[[int], None]
    ) -> Iterator[Arrays]:
        """Yield the rows of consecutive batches, by array name. A value may be an AsyncHostCopy.

        Args:
            chunk: The indices of the primaries.
            inputs: An array with a row for each primary in `chunk`, or None.
            max_batch_size: The maximum number of primaries in a batch.
            progress: Called after each launch with the index of the next primary to start.
        """
        offset = 0
        while offset < len(chunk):
            batch = chunk[offset : offset + min(max_batch_size, MAX_BATCH_SIZE)]
            batch = self._source.limit_batch(batch)
            for scorer in self._scorers:
                batch = scorer.limit_batch(batch)
            batch_inputs = None if inputs is None else inputs[offset : offset + len(batch)]
            yield self.run_batch(batch, batch_inputs, progress)
            offset += len(batch)
        for scorer in self._scorers:
            if rows := scorer.end_chunk():
                yield rows

    def run_batch(self, batch: range, inputs: Any, progress: Callable[[int], None]) -> Arrays:
        """Transport one batch and return its rows. See `iterate_batches` for the arguments."""
        self._source.begin_batch(batch)
        params = self._params.copy(sources=self._source.create_arguments(inputs))
        params["queue"].update(first_primary=batch.start, end_primary=batch.stop)
        scorer_params = params["scorers"]
        for scorer in self._scorers:
            scorer.begin_batch(batch)
            scorer_params[scorer.field_name] = scorer.create_arguments()

        def ensure_capacity() -> bool:
            full_scorers = [scorer for scorer in self._scorers if scorer.ensure_capacity()]
            for scorer in full_scorers:
                scorer_params[scorer.field_name] = scorer.create_arguments()
            return bool(full_scorers)

        start_time = time.perf_counter()
        self._transport(params, batch, ensure_capacity, progress)
        self.transport_seconds += time.perf_counter() - start_time
        rows: Arrays = {}
        for scorer in self._scorers:
            rows |= scorer.end_batch()
        return rows

    def take_tallies(self) -> Arrays:
        """Return every scorer's integer sums since the previous call, and reset them."""
        tallies: Arrays = {}
        for scorer in self._scorers:
            tallies |= scorer.take_tallies()
        return tallies
