"""The distributed executor, with stub workers that are slow, hang or fail."""

import threading
from contextlib import closing

import numpy as np
import pytest

from rayloupe import engine
from rayloupe.engine.execution import distributed
from rayloupe.engine.execution.chunk_queue import MAX_PENDING_BYTES
from rayloupe.engine.execution.worker import Worker, WorkerInfo, WorkerLostError, WorkerPool
from rayloupe.engine.execution.workload import ChunkResult, Workload, WorkRequest

ITEM_COUNT = 1000
CHUNK_SIZE = 10


class StubWorkload(Workload):
    count = ITEM_COUNT

    def create_runner(self, geometry, backend):
        raise NotImplementedError

    def get_max_chunk_size(self, first):
        return CHUNK_SIZE


class StubWorker(Worker):
    """Returns the item indices as rows, and their sum as a tally. `on_chunk` may block or raise."""

    def __init__(self, on_chunk=lambda chunk: None, backend="cpu", result_bytes=0):
        self.on_chunk = on_chunk
        self.backend = backend
        self.result_bytes = result_bytes
        self.computed_chunks = []
        self.fetched_chunks = []

    def start(self, backend):
        return WorkerInfo(self.backend, "stub hardware", CHUNK_SIZE, ["stub warning"])

    def compute_chunk(self, chunk, inputs):
        self.on_chunk(chunk)
        self.computed_chunks.append(chunk)

        def fetch_result():
            self.fetched_chunks.append(chunk)
            return ChunkResult([{"item": np.array(chunk)}], {"sum": np.array([sum(chunk)])}, 0)

        return self.result_bytes, fetch_result


class StubPool(WorkerPool):
    name = "the stub pool"

    def __init__(self, **workers):
        self.workers = workers
        self.closed = threading.Event()

    def list_workers(self):
        return list(self.workers)

    def create_worker(self, name):
        return self.workers[name]

    def close(self):
        self.closed.set()


def open_executor(pool):
    request = WorkRequest(StubWorkload(), geometry=None)
    return closing(distributed.DistributedExecutor(request, pool, "auto", worker_timeout=0))


def run_workload(pool, on_result=lambda end: None):
    """Check that every item arrives once and in order, and return the warnings."""
    items = []
    with open_executor(pool) as executor, pytest.warns(UserWarning) as caught:
        for end, batches in executor.iterate_chunks():
            items += [item for batch in batches for item in batch["item"].tolist()]
            on_result(end)
    assert items == list(range(ITEM_COUNT))
    assert executor.get_tallies()["sum"] == sum(items)
    return [str(warning.message) for warning in caught]


def create_waiting_worker(start_event, backend="cpu"):
    return StubWorker(lambda chunk: start_event.wait(), backend)


def create_blocking_worker(started_event, release_event):
    def block(chunk):
        started_event.set()
        release_event.wait()

    return StubWorker(block)


def create_failing_worker(error, failed_event=None):
    def fail(chunk):
        if failed_event:
            failed_event.set()
        raise error

    return StubWorker(fail)


def test_fast_worker_does_not_wait_for_slow_worker():
    slow_started = threading.Event()
    last_chunk_started = threading.Event()

    def on_fast_chunk(chunk):
        slow_started.wait()
        if chunk.stop == ITEM_COUNT:
            last_chunk_started.set()

    slow = create_blocking_worker(slow_started, last_chunk_started)
    fast = StubWorker(on_fast_chunk)
    assert run_workload(StubPool(slow=slow, fast=fast)) == ["stub warning"]
    assert (len(slow.computed_chunks), len(fast.computed_chunks)) == (1, 99)


def test_chunk_of_hung_worker_is_duplicated(monkeypatch):
    monkeypatch.setattr(distributed, "LEASE_TIMEOUT_FACTOR", 0)
    hung_started = threading.Event()
    pool = StubPool()
    pool.workers["hung"] = create_blocking_worker(hung_started, pool.closed)
    pool.workers["healthy"] = create_waiting_worker(hung_started)
    run_workload(pool)
    assert len(pool.workers["healthy"].fetched_chunks) == 100


def test_pending_results_are_bounded():
    worker = StubWorker(result_bytes=MAX_PENDING_BYTES // 3 + 1)

    def check_pending_count(end):
        assert len(worker.fetched_chunks) == end // CHUNK_SIZE >= len(worker.computed_chunks) - 3

    run_workload(StubPool(worker=worker), check_pending_count)


def test_failing_worker_is_excluded_with_a_warning():
    failed = threading.Event()
    broken = create_failing_worker(engine.MissingRequirementError("no memory"), failed)
    messages = run_workload(StubPool(broken=broken, healthy=create_waiting_worker(failed)))
    assert "the worker at broken is excluded: no memory" in messages


@pytest.mark.slow
@pytest.mark.parametrize(
    ("errors", "message"),
    [
        ([WorkerLostError()], "4 workers died on the same slice"),
        ([ZeroDivisionError("stub error")] * 2, "no worker can run the workload.*stub error"),
        ([engine.InputError("invalid input")], "^invalid input$"),
        ([], "the stub pool has had no usable worker"),
    ],
)
def test_run_without_a_working_worker_fails(errors, message):
    workers = {f"worker{i}": create_failing_worker(error) for i, error in enumerate(errors)}
    with (
        open_executor(StubPool(**workers)) as executor,
        pytest.raises(engine.RayloupeError, match=message),
    ):
        list(executor.iterate_chunks())


def test_mixed_back_ends_are_rejected():
    pool = StubPool()
    pool.workers = {name: create_waiting_worker(pool.closed, name) for name in ("cpu", "cuda")}
    with (
        open_executor(pool) as executor,
        pytest.raises(engine.InputError, match="Select one with --backend"),
    ):
        list(executor.iterate_chunks())
