"""Resuming an interrupted run."""

import errno
import json
import os
import resource
import shutil
import subprocess
import sys

import numpy as np
import pytest

from rayloupe import engine
from rayloupe.engine.transport import checkpoint, resumable_output, sinks
from rayloupe.engine.transport.resumable_output import get_staging_directory
from support.optics import create_point_torch
from support.rays import DATA
from support.simulation_cases import read_event_files

SHORT_RUN = {"torch": create_point_torch(6000), "slice": 1000, "histories": True, "backend": "cpu"}


@pytest.fixture(autouse=True)
def _save_checkpoint_after_each_chunk(monkeypatch):
    """Save a checkpoint after every chunk, before the next chunk starts."""
    finish_chunk = sinks.CheckpointedSink._finish_chunk

    def finish_chunk_and_flush(sink, *arguments):
        finish_chunk(sink, *arguments)
        sink.writer.flush()

    monkeypatch.setattr(sinks, "CHECKPOINT_INTERVAL_FACTOR", 0)
    monkeypatch.setattr(sinks.CheckpointedSink, "_finish_chunk", finish_chunk_and_flush)


@pytest.fixture
def output(tmp_path):
    return tmp_path / "event"


@pytest.fixture
def simulate_to_output(small_detector, output):
    return lambda **options: engine.simulate(small_detector, output=output, **options)


@pytest.fixture
def interrupt_run(simulate_to_output):
    """Return a function that interrupts a run after `photon_count`, and returns the exception."""

    def run_until(photon_count=3000, **options):
        def on_progress(started_count, _total_count):
            if started_count > photon_count:
                raise KeyboardInterrupt

        with pytest.raises(KeyboardInterrupt) as caught:
            simulate_to_output(progress=on_progress, **options)
        return caught.value

    return run_until


@pytest.fixture
def expected_files(small_detector, tmp_path_factory):
    """Return the files of an uninterrupted SHORT_RUN."""
    directory = tmp_path_factory.mktemp("expected")
    engine.simulate(small_detector, **SHORT_RUN, output=directory)
    return read_event_files(directory)


@pytest.fixture
def run_command(run_cli, write_file, output):
    """Return a function that runs the command with the inputs of SHORT_RUN, and further flags."""
    torch = write_file(json.dumps(SHORT_RUN["torch"]), "torch.json")
    command = "simulate", "demo:small", "--torch", torch, "--histories", "--backend", "cpu"
    return lambda *flags: run_cli(*command, "-o", output, *flags)


@pytest.mark.slow
def test_completed_chunks_are_not_repeated(
    small_detector, case_options, backend, interrupt_run, simulate_to_output, output, tmp_path
):
    options = case_options | {"backend": backend}
    error = interrupt_run(**options, slice=1000)
    assert error.__notes__[0].startswith("3,000 of 12,")
    assert not output.exists()

    interrupt_run(7000, **options, slice=2000, resume=True)
    started_counts = []
    event = simulate_to_output(
        **options, resume=True, progress=lambda count, _: started_counts.append(count)
    )
    assert min(started_counts) > event.summary["resumed_at"] == 7000
    assert list(tmp_path.iterdir()) == [output]
    engine.simulate(small_detector, **options, output=tmp_path / "expected")
    assert read_event_files(output) == read_event_files(tmp_path / "expected")


def test_counts_are_checkpointed_without_a_slice_size(interrupt_run, simulate_to_output):
    options = {"torch": create_point_torch(30_000), "hits": "counts", "backend": "cpu"}
    interrupt_run(20_000, **options, threads=1)
    assert simulate_to_output(**options, threads=1, resume=True).summary["resumed_at"] > 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("changed_options", "message"),
    [
        ({"seed": 1}, r"seed \(it had 0\)"),
        ({"count": 7000}, r"count \(it had 6000\)"),
        ({"torch": create_point_torch(6000, wavelength=421)}, "source"),
        ({"event_number": 1}, "event number"),
        ({"sensors": "*cathode*"}, "sensors"),
        ({"hits": "counts"}, "hits"),
        ({"histories": False}, "histories"),
        ({"record": 1}, "record"),
        ({"score": "absorbed"}, "scores"),
        ({"max_steps": 999}, "max steps"),
        ({"wls_delay": "delta"}, "WLS delay"),
        ({"backend": "cuda", "devices": [0]}, r"back end \(it had cpu\)"),
    ],
)
def test_changed_input_is_rejected_and_checkpoint_remains(
    interrupt_run, simulate_to_output, changed_options, message
):
    interrupt_run(**SHORT_RUN)
    with pytest.raises(engine.InputError, match=f"differs in its .*{message}"):
        simulate_to_output(**SHORT_RUN | changed_options, resume=True, overwrite=True)
    assert simulate_to_output(**SHORT_RUN, resume=True).summary["resumed_at"] == 3000


def test_changed_geometry_is_rejected_and_converted_geometry_resumes(
    small_detector, interrupt_run, output, tmp_path
):
    interrupt_run(**SHORT_RUN)
    tessellated = engine.load(small_detector, tessellate=["*cathode*"])
    with pytest.raises(engine.InputError, match="differs in its geometry"):
        engine.simulate(tessellated, **SHORT_RUN, output=output, resume=True)
    engine.convert(small_detector, tmp_path / "saved")
    event = engine.simulate(tmp_path / "saved", **SHORT_RUN, output=output, resume=True)
    assert event.summary["resumed_at"] == 3000


def test_command_discards_a_short_interrupted_run(interrupt_run, run_command):
    interrupt_run(**SHORT_RUN)
    status, _, stderr = run_command()
    assert status == 0
    assert "starting again, without the 3,000 of 6,000" in stderr


def test_command_requires_a_flag_after_a_long_interrupted_run(
    interrupt_run, run_command, monkeypatch
):
    interrupt_run(**SHORT_RUN)
    monkeypatch.setattr(resumable_output, "MIN_PROTECTED_SECONDS", 0)
    status, _, stderr = run_command()
    assert status == 2
    assert "Use --resume to finish it, or --overwrite" in stderr
    assert "resuming after 3,000 of 6,000" in run_command("--resume")[2]


def test_command_resumes_a_finished_event_only_with_the_same_inputs(interrupt_run, run_command):
    interrupt_run(**SHORT_RUN)
    run_command("--resume")
    status, _, stderr = run_command("--resume")
    assert status == 0
    assert "already finished" in stderr
    status, _, stderr = run_command("--resume", "--seed", 1)
    assert status == 2
    assert "holds an earlier event" in stderr


def test_overwrite_without_resume_starts_again(interrupt_run, run_command, monkeypatch):
    monkeypatch.setattr(resumable_output, "MIN_PROTECTED_SECONDS", 0)
    run_command()
    interrupt_run(**SHORT_RUN, seed=2, overwrite=True)
    assert "resumed_at" not in json.loads(run_command("--overwrite", "--json")[1])


def test_resume_without_a_checkpoint_starts_a_new_run(simulate_to_output, output, expected_files):
    simulate_to_output(**SHORT_RUN, resume=True)
    assert read_event_files(output) == expected_files


def test_resume_requires_an_output(small_detector):
    with pytest.raises(engine.InputError, match="resume=True requires an output directory"):
        engine.simulate(small_detector, **SHORT_RUN, resume=True)


def test_concurrent_run_with_the_same_output_is_rejected(
    simulate_to_output, output, expected_files
):
    def start_second_run(*_):
        with pytest.raises(engine.InputError, match="another run is writing"):
            simulate_to_output(**SHORT_RUN, overwrite=True)

    simulate_to_output(**SHORT_RUN, progress=start_second_run)
    assert read_event_files(output) == expected_files


def test_run_resumes_after_a_full_disk(run_command, output, expected_files):
    """A file size limit makes a write fail part way, as a full disk does."""
    original_limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    max_file_bytes = len(expected_files["hit.npy"]) * 3 // 4
    resource.setrlimit(resource.RLIMIT_FSIZE, (max_file_bytes, original_limits[1]))
    try:
        status, _, stderr = run_command("--slice", 1000)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, original_limits)
    assert (status, stderr.count("\n")) == (2, 1)
    assert os.strerror(errno.EFBIG) in stderr
    assert "4,000 of 6,000 photons are saved" in stderr
    assert run_command("--slice", 1000, "--resume")[0] == 0
    assert read_event_files(output) == expected_files


def test_rows_lost_in_a_crash_fall_back_to_the_synced_checkpoint(
    interrupt_run, simulate_to_output, output, expected_files, monkeypatch
):
    hit_path = get_staging_directory(output) / "event/hit.npy"
    with monkeypatch.context() as patch:
        patch.setattr(sinks, "SYNC_INTERVAL_SECONDS", -1)
        interrupt_run(2000, **SHORT_RUN)
    synced_size = hit_path.stat().st_size
    interrupt_run(5000, **SHORT_RUN, resume=True)
    content = hit_path.read_bytes()
    hit_path.write_bytes(content[:synced_size].ljust(len(content), b"\0"))
    assert simulate_to_output(**SHORT_RUN, resume=True).summary["resumed_at"] == 2000
    assert read_event_files(output) == expected_files


@pytest.mark.slow
@pytest.mark.parametrize("name", ["event/hit.npy", "event/genstep.npy", "checkpoint.npz"])
@pytest.mark.parametrize("size", [0, 20, 150])
def test_truncated_file_is_detected(
    interrupt_run, simulate_to_output, output, expected_files, name, size
):
    interrupt_run(**SHORT_RUN)
    os.truncate(get_staging_directory(output) / name, size)
    with pytest.raises(engine.InputError, match="cannot be resumed; --overwrite"):
        simulate_to_output(**SHORT_RUN, resume=True)
    simulate_to_output(**SHORT_RUN, overwrite=True)
    assert read_event_files(output) == expected_files


# For each N, forks a run that kills itself just before its Nth change to the file system.
KILL_SCRIPT = """
import itertools, json, os, shutil, signal, sys
from rayloupe import engine
from rayloupe.engine.transport import sinks

WRITE_EVENTS = ("os.rename", "os.remove", "os.rmdir", "os.mkdir", "os.truncate")
old_event, root, options = sys.argv[1], sys.argv[2], json.loads(sys.argv[3])
sinks.CHECKPOINT_INTERVAL_FACTOR = 0
geometry = engine.load("demo:small")
engine.simulate(geometry, **options, output=f"{root}-warmup")
for kill_index in itertools.count():
    output = f"{root}/{kill_index}/event"
    shutil.copytree(old_event, output)
    child_pid = os.fork()
    if child_pid == 0:
        write_indices = itertools.count()

        def kill_before_write(name, arguments):
            is_write = name in WRITE_EVENTS or (name == "open" and arguments[2] & os.O_ACCMODE)
            if is_write and next(write_indices) == kill_index:
                os.kill(os.getpid(), signal.SIGKILL)

        sys.addaudithook(kill_before_write)
        engine.simulate(geometry, **options, output=output, overwrite=True)
        os._exit(0)
    _, status = os.waitpid(child_pid, 0)
    if status != signal.SIGKILL:
        sys.exit(os.waitstatus_to_exitcode(status))
"""


@pytest.mark.slow
def test_kill_before_any_write_leaves_a_valid_resumable_output(small_detector, tmp_path):
    options = {"torch": create_point_torch(200), "slice": 100, "backend": "cpu", "threads": 1}
    engine.simulate(small_detector, **options, output=tmp_path / "new")
    engine.simulate(small_detector, **options, seed=9, output=tmp_path / "old")
    new_files = read_event_files(tmp_path / "new")
    old_files = read_event_files(tmp_path / "old")
    root = tmp_path / "killed"
    command = [sys.executable, "-c", KILL_SCRIPT, tmp_path / "old", root, json.dumps(options)]
    subprocess.run(command, check=True)

    resume_indices = set()
    for directory in root.iterdir():
        output = directory / "event"
        assert read_event_files(output) in (old_files, new_files)
        event = engine.simulate(
            small_detector, **options, output=output, overwrite=True, resume=True
        )
        resume_indices.add(event.summary.get("resumed_at", 0))
        assert read_event_files(output) == new_files
        assert list(directory.iterdir()) == [output]
    assert {0, 100} <= resume_indices


def test_checkpoint_format_1_resumes_and_a_newer_format_is_rejected(tmp_path, output, monkeypatch):
    shutil.unpack_archive(DATA / "formats/checkpoint_v1.zip", tmp_path)
    stored_hits = np.load(get_staging_directory(output) / "event/hit.npy")
    options = {"torch": create_point_torch(300), "histories": True, "record": 2, "resume": True}

    message = "format version 1 is from a newer rayloupe"
    with monkeypatch.context() as patch, pytest.raises(engine.InputError, match=message):
        patch.setattr(checkpoint, "VERSION", 0)
        engine.simulate(tmp_path / "geometry", **options, output=output)
    event = engine.simulate(tmp_path / "geometry", **options, output=output)
    assert event.hit[: len(stored_hits)].tobytes() == stored_hits.tobytes() != b""
    assert event.summary["resumed_at"] == 200
    assert sum(event.summary["histories"].values()) == event.summary["photons"] == 300
