"""The executor for workers that differ in speed and may join or leave during a run.

One thread per worker submits one chunk at a time. A result stays on its worker until it is the next
in item order, so this process holds only one result at a time, however many workers there are.
"""

import logging
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from threading import Condition, Thread

from ..core.errors import InputError, MissingRequirementError, format_user_error
from ..core.user_warnings import warn_user
from .chunk_queue import ChunkQueue, Lease
from .chunk_sizer import ChunkSizer
from .worker import WorkerInfo, WorkerLostError, WorkerPool
from .workload import Arrays, ChunkResult, Executor, WorkRequest

POLL_INTERVAL_SECONDS = 0.2
# An idle worker duplicates the head chunk once that has been pending for this many chunk durations.
LEASE_TIMEOUT_FACTOR = 5
MAX_WORKER_LOSSES = 4  # on one chunk, which is then assumed to be the cause
SHUTDOWN_TIMEOUT_SECONDS = 5
TALLY_BYTES_PER_SECOND = 1e8  # a conservative rate at which this process receives and sums tallies

log = logging.getLogger("rayloupe")


@dataclass(eq=False)
class _WorkerState:
    """The executor's record of one worker. A worker that reconnects gets a new record."""

    name: str
    hardware: str = ""
    sizer: ChunkSizer | None = None  # set once the worker has started
    item_count: int = 0
    seconds: float = 0.0


class DistributedExecutor(Executor):
    """Runs `request` on the workers of `pool`, and takes ownership of `pool`.

    `backend` is a back end's name, or "auto". The run fails after `worker_timeout` seconds without
    a usable worker.
    """

    def __init__(
        self, request: WorkRequest, pool: WorkerPool, backend: str, worker_timeout: float
    ) -> None:
        super().__init__(request)
        self._pool = pool
        self._requested_backend = backend
        self._worker_timeout = worker_timeout
        self._condition = Condition()  # guards all of the following attributes
        self._queue = ChunkQueue(0, 0)
        self._active_workers: dict[str, _WorkerState] = {}
        self._contributors: dict[_WorkerState, None] = {}  # an ordered set
        self._threads: list[Thread] = []
        self._exclusion_causes: dict[str, str] = {}  # by worker name
        self._unreported_losses: list[str] = []
        # Keyed by the start of the chunk in progress or, if there was none, by the worker's name.
        self._loss_counts = Counter[int | str]()
        self._is_warning_issued: dict[str, bool] = {}
        self._fatal_error: Exception | None = None
        self._last_poll_time = time.monotonic() - POLL_INTERVAL_SECONDS
        self._seconds_without_workers = 0.0

    def iterate_chunks(self, first: int = 0) -> Iterator[tuple[int, Iterable[Arrays]]]:
        item_count = self.request.workload.count
        self._queue = ChunkQueue(first, item_count)
        while True:
            self._poll_pool()
            result = self._receive_head_result()
            if result:
                self.add_tallies(result.tallies)
                self._issue_warnings()
                yield self._queue.position, result.rows
            self.request.report_progress(self._queue.position)
            if result and self._queue.position == item_count:
                return

    def get_worker_counts(self) -> list[tuple[str, int]]:
        return [(state.hardware, state.item_count) for state in self._contributors]

    def close(self) -> None:
        with self._condition:
            self._active_workers.clear()
            self._condition.notify_all()
        self._pool.close()
        deadline = time.monotonic() + SHUTDOWN_TIMEOUT_SECONDS
        for thread in self._threads:
            thread.join(deadline - time.monotonic())

    def _receive_head_result(self) -> ChunkResult | None:
        """Return the head chunk's result, or request it, wait briefly and return None."""
        with self._condition:
            if self._fatal_error:
                raise self._fatal_error
            for lease in self._queue.head_leases:
                state = lease.worker
                assert isinstance(state, _WorkerState)
                if result := lease.result:
                    self._record_contribution(state, len(lease.chunk), result.seconds)
                    self._queue.complete_head()
                    self._condition.notify_all()
                    return result
                if lease.fetch_result and not lease.is_fetch_requested:
                    lease.is_fetch_requested = True
                    lease.start_time = time.monotonic()
                    self._start_thread(state, partial(self._fetch_into, lease, lease.fetch_result))
            self._condition.wait(POLL_INTERVAL_SECONDS)
            return None

    def _record_contribution(self, state: _WorkerState, item_count: int, seconds: float) -> None:
        state.item_count += item_count
        state.seconds += seconds
        self._contributors[state] = None
        self._seconds_without_workers = 0
        self.seconds = max(self.seconds, state.seconds)
        self.hardware = "; ".join(sorted({worker.hardware for worker in self._contributors}))

    def _issue_warnings(self) -> None:
        """Issue the queued warnings. They wait for a result, so a failed run gives one message."""
        while self._unreported_losses:
            log.info("lost the worker at %s", self._unreported_losses.pop(0))
        for message, is_issued in self._is_warning_issued.copy().items():
            if not is_issued:
                self._is_warning_issued[message] = True
                warn_user(message)

    def _poll_pool(self) -> None:
        """Start new workers, remove departed ones, and raise if no usable worker remains."""
        interval = time.monotonic() - self._last_poll_time
        if interval < POLL_INTERVAL_SECONDS:
            return
        self._last_poll_time += interval
        names = self._pool.list_workers()
        with self._condition:
            for name in self._active_workers.keys() - names:
                self._remove_worker(self._active_workers[name], WorkerLostError("it left the pool"))
            for name in names:
                if name not in self._active_workers and name not in self._exclusion_causes:
                    state = self._active_workers[name] = _WorkerState(name)
                    self._start_thread(state, partial(self._drive_worker, state))
            if not (self._active_workers or self._fatal_error):
                self._seconds_without_workers += interval
                self._check_worker_timeout(names)

    def _check_worker_timeout(self, excluded_names: Collection[str]) -> None:
        causes = [f"{name}: {self._exclusion_causes[name]}" for name in excluded_names]
        if causes and not self._contributors:
            raise MissingRequirementError(f"no worker can run the workload. {causes[0]}")
        if self._seconds_without_workers > self._worker_timeout:
            detail = f". {causes[0]}" if causes else ""
            raise MissingRequirementError(
                f"{self._pool.name} has had no usable worker for {self._worker_timeout:g} s. "
                f"Start workers, or increase --wait{detail}"
            )

    def _start_thread(self, state: _WorkerState, task: Callable[[], None]) -> None:
        """Run `task` in a new thread, and remove the worker if it raises."""

        def run_task() -> None:
            try:
                task()
            except Exception as error:
                with self._condition:
                    self._remove_worker(state, error)

        self._threads = [thread for thread in self._threads if thread.is_alive()]
        thread = Thread(target=run_task, name="rayloupe", daemon=True)
        self._threads.append(thread)
        thread.start()

    def _is_active(self, state: _WorkerState) -> bool:
        return self._active_workers.get(state.name) is state

    def _remove_worker(self, state: _WorkerState, error: Exception) -> None:
        """Requeue the worker's chunks. Depending on `error`, fail, exclude it or let it rejoin."""
        if not self._is_active(state):
            return
        del self._active_workers[state.name]
        leases = self._queue.release_leases(state)
        running_chunks = [lease.chunk for lease in leases if not lease.fetch_result]
        self._condition.notify_all()
        if isinstance(error, InputError):
            self._fatal_error = error
            return
        if isinstance(error, WorkerLostError):
            self._unreported_losses.append(state.name)
            loss_key = running_chunks[0].start if running_chunks else state.name
            self._loss_counts[loss_key] += 1
            if self._loss_counts[loss_key] < MAX_WORKER_LOSSES:
                return
            if running_chunks:
                self._fatal_error = MissingRequirementError(
                    f"{MAX_WORKER_LOSSES} workers died on the same slice. See their logs: "
                    "they may need more memory, or a smaller --slice"
                )
                return
        cause = format_user_error(error) or repr(error)
        self._exclusion_causes[state.name] = cause
        self._is_warning_issued[f"the worker at {state.name} is excluded: {cause}"] = False

    def _drive_worker(self, state: _WorkerState) -> None:
        """Start the worker, then submit chunks to it until it is removed."""
        worker = self._pool.create_worker(state.name)
        sizer = self._register_worker(state, worker.start(self._requested_backend))
        while lease := self._wait_for_lease(state, sizer):
            inputs = self.request.get_chunk_inputs(lease.chunk)
            result_bytes, fetch_result = worker.compute_chunk(lease.chunk, inputs)
            with self._condition:
                sizer.record_timing(len(lease.chunk), time.monotonic() - lease.start_time)
                lease.result_bytes = result_bytes
                lease.fetch_result = fetch_result
                self._condition.notify_all()

    def _register_worker(self, state: _WorkerState, info: WorkerInfo) -> ChunkSizer:
        with self._condition:
            if self.backend not in ("", info.backend):
                raise InputError(
                    f"the workers selected different back ends, {self.backend} and {info.backend}, "
                    "whose results would differ. Select one with --backend"
                )
            # Workers that join later are asked for this back end.
            self.backend = self._requested_backend = info.backend
            self._is_warning_issued = dict.fromkeys(info.warnings, False) | self._is_warning_issued
            state.hardware = info.hardware
            state.sizer = ChunkSizer(info.min_chunk_size)
            return state.sizer

    def _wait_for_lease(self, state: _WorkerState, sizer: ChunkSizer) -> Lease | None:
        """Block until the worker gets a lease. Return None once it is no longer active."""
        with self._condition:
            while self._is_active(state):
                tally_bytes = len(self._active_workers) * self.request.workload.tally_bytes
                sizer.min_seconds = tally_bytes / TALLY_BYTES_PER_SECOND
                get_chunk_size = partial(self._get_chunk_size, sizer, self._queue.unleased_count)
                timeout = LEASE_TIMEOUT_FACTOR * sizer.target_seconds
                if lease := self._queue.acquire_lease(state, get_chunk_size, timeout):
                    return lease
                self._condition.wait(POLL_INTERVAL_SECONDS)
        return None

    def _get_chunk_size(self, sizer: ChunkSizer, unleased_count: int, first: int) -> int:
        total_rate = sum(
            state.sizer.items_per_second for state in self._active_workers.values() if state.sizer
        )
        # At most half of this worker's proportion of the remaining items, so all finish together.
        max_size = unleased_count * sizer.items_per_second / (2 * total_rate) if total_rate else 0
        return min(sizer.get_chunk_size(max_size), self.request.workload.get_max_chunk_size(first))

    def _fetch_into(self, lease: Lease, fetch_result: Callable[[], ChunkResult]) -> None:
        result = fetch_result()
        with self._condition:
            lease.result = result
            self._condition.notify_all()
