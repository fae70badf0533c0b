import json
import subprocess
import sys
import time
from contextlib import closing

import pytest

from rayloupe.engine.core.source_digest import get_source_digest
from support.simulation_fixtures import case_options, small_detector

__all__ = ["case_options", "small_detector"]

LOOPBACK_FLAGS = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class DaskCluster:
    """A scheduler and its workers on the loopback interface, as processes that a test can kill."""

    def __init__(self, directory):
        self.distributed = pytest.importorskip("distributed")
        self.directory = directory
        self.scheduler_file = directory / "scheduler.json"
        self.workers = []
        self.scheduler = self._start_process("scheduler", "--port", "0")
        self.address = self._wait_for_address()
        self.client = self.distributed.Client(self.address, set_as_default=False)

    def scale(self, worker_count):
        self.workers = [worker for worker in self.workers if worker.poll() is None]
        for _ in range(worker_count - len(self.workers)):
            self.workers.append(self._start_process("worker", "--no-nanny", "--nthreads", "1"))
        self.client.wait_for_workers(worker_count, timeout=120)
        self.client.run(get_source_digest)  # imports rayloupe on each worker before the test
        return self

    def close(self):
        self.client.close()
        for process in (*self.workers, self.scheduler):
            process.kill()
            process.wait()

    def _start_process(self, role, *flags):
        command = [sys.executable, "-m", "dask", role, "--scheduler-file", self.scheduler_file]
        return subprocess.Popen(
            [*command, *LOOPBACK_FLAGS, *flags], cwd=self.directory, stderr=subprocess.DEVNULL
        )

    def _wait_for_address(self):
        path = self.scheduler_file
        while not (path.exists() and path.read_text().rstrip().endswith("}")):
            assert self.scheduler.poll() is None
            time.sleep(0.05)
        return json.loads(path.read_text())["address"]


@pytest.fixture(scope="module")
def module_cluster(tmp_path_factory):
    with closing(DaskCluster(tmp_path_factory.mktemp("dask"))) as cluster:
        yield cluster


@pytest.fixture
def cluster(module_cluster):
    """Return a cluster with two workers, replacing any that an earlier test killed."""
    return module_cluster.scale(2)


@pytest.fixture
def empty_cluster(tmp_path_factory):
    with closing(DaskCluster(tmp_path_factory.mktemp("dask"))) as cluster:
        yield cluster
