"""Checkpoints with a workload and an output format that are not those of events."""

import json
import time

import numpy as np
import pytest

from rayloupe.engine.execution.config import ExecutionConfig
from rayloupe.engine.execution.workload import Workload, WorkloadRunner, WorkRequest
from rayloupe.engine.storage.array_writers import OutputDirectory, StagedDirectoryWriter
from rayloupe.engine.storage.outputs import DirectoryFormat
from rayloupe.engine.transport.checkpoint_recovery import RunDescription
from rayloupe.engine.transport.resumable_output import open_resumable_output

TABLE_FORMAT = DirectoryFormat("table", lambda _: ["square.npy", "summary.json"])


class SquareRunner(WorkloadRunner):
    min_chunk_size = 10
    item_sum = 0

    def run_chunk(self, chunk, inputs, progress):
        progress(chunk.start)
        self.item_sum += sum(chunk)
        yield {"square": np.array(chunk) ** 2}

    def take_tallies(self):
        tallies = {"sum": np.array([self.item_sum])}
        self.item_sum = 0
        return tallies


class SquareWorkload(Workload):
    count = 30

    def create_runner(self, geometry, backend):
        return SquareRunner()

    def get_max_chunk_size(self, first):
        return 10


class TableWriter(StagedDirectoryWriter):
    def _write_final_files(self):
        (self.staging_directory / "summary.json").write_text(json.dumps(self.summary))


def write_table(path, geometry, progress=None):
    output = OutputDirectory(path, TABLE_FORMAT, overwrite=False)
    run = RunDescription(
        inputs={"geometry": "stub"}, geometry=geometry, backend="cpu", item_name="squares"
    )
    with open_resumable_output(output, TableWriter, run, time.perf_counter(), resume=True) as sink:
        request = WorkRequest(SquareWorkload(), geometry, progress=progress)
        _, tallies = sink.execute_request(request, ExecutionConfig(backend="cpu"), {})
        sink.writer.summary = {"sum": int(tallies["sum"][0]), "resumed_at": sink.first_index}


def test_any_workload_can_be_resumed(small_detector, tmp_path):
    def interrupt_second_chunk(started_count, _total_count):
        if started_count == 10:
            raise KeyboardInterrupt

    output = tmp_path / "table"
    with pytest.raises(KeyboardInterrupt) as caught:
        write_table(output, small_detector, interrupt_second_chunk)
    assert caught.value.__notes__[0].startswith("10 of 30 squares are saved")

    write_table(output, small_detector)
    summary = json.loads((output / "summary.json").read_text())
    assert (summary["sum"], summary["resumed_at"]) == (sum(range(30)), 10)
    assert np.load(output / "square.npy").tolist() == [item**2 for item in range(30)]
