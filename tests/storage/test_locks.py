"""Locking on file systems where flock fails."""

import errno
import fcntl
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from rayloupe import engine
from rayloupe.bookmarks import Bookmark, BookmarkFile
from rayloupe.engine.backends.kernel_cache import get_cached_binary
from rayloupe.engine.storage import locks
from rayloupe.engine.transport.resumable_output import get_staging_directory
from support.optics import create_point_torch

GEOMETRY = Path(__file__).with_name("sensor.gdml")
OPTIONS = {"torch": create_point_torch(300), "slice": 100, "backend": "cpu", "threads": 1}
ERROR_NUMBERS = [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, 524]
LOCK_HOLDER_PROGRAM = """
import sys
from pathlib import Path
from rayloupe.engine.storage import locks

if sys.argv[2] == "remote":
    locks.get_host_id = lambda: "00000000"
locks.HEARTBEAT_SECONDS = 0.02
with locks.hold_lock(Path(sys.argv[1]), 0):
    print(flush=True)
    sys.stdin.read()
"""


@pytest.fixture
def break_flock(monkeypatch):
    def break_flock(error_number=errno.ENOLCK):
        def fail(*_):
            raise OSError(error_number, os.strerror(error_number))

        monkeypatch.setattr(fcntl, "flock", fail)

    monkeypatch.setattr(locks, "HEARTBEAT_SECONDS", 0.02)
    return break_flock


@pytest.mark.parametrize("error_number", ERROR_NUMBERS)
def test_events_bookmarks_and_kernels_are_written(break_flock, error_number, tmp_path, monkeypatch):
    break_flock(error_number)
    assert engine.simulate(GEOMETRY, **OPTIONS, output=tmp_path / "event").summary["photons"] == 300
    assert [path.name for path in tmp_path.iterdir()] == ["event"]
    BookmarkFile(tmp_path / "bookmarks.json").add(Bookmark("top", engine.View()))
    assert [bookmark.name for bookmark in BookmarkFile(tmp_path / "bookmarks.json").read()] == [
        "top"
    ]
    monkeypatch.setenv("RAYLOUPE_CACHE", str(tmp_path / "cache"))
    binary = get_cached_binary(
        "stub", ".so", [str(error_number)], lambda path: path.write_text("code")
    )
    assert binary.is_relative_to(tmp_path / "cache") and binary.read_text() == "code"


def test_lease_alone_gives_mutual_exclusion(break_flock, tmp_path):
    break_flock()
    counter = tmp_path / "counter"
    counter.write_text("0")

    def increment_counter(_):
        with locks.hold_lock(tmp_path / "lock", timeout=60):
            counter.write_text(str(int(counter.read_text()) + 1))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(increment_counter, range(60)))
    assert counter.read_text() == "60"


@pytest.mark.slow
@pytest.mark.parametrize("host", ["local", "remote"])
def test_live_writer_is_detected_and_killed_writer_is_not(break_flock, host, tmp_path, monkeypatch):
    break_flock()
    event = tmp_path / "event"
    staging = get_staging_directory(event)
    staging.mkdir()
    command = [sys.executable, "-c", LOCK_HOLDER_PROGRAM, staging / "lock", host]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        with pytest.raises(engine.InputError, match="another run is writing"):
            engine.simulate(GEOMETRY, **OPTIONS, output=event, resume=True)
        holder.send_signal(signal.SIGKILL)
    monkeypatch.setattr(locks, "LEASE_SECONDS", 0.1 if host == "remote" else float("inf"))
    assert engine.simulate(GEOMETRY, **OPTIONS, output=event, resume=True).summary["photons"] == 300


def test_writer_whose_lease_expired_does_not_commit(tmp_path):
    event = tmp_path / "event"
    staging = get_staging_directory(event)

    def expire_lease(*_):
        for lease in (staging / "lock.leases").iterdir():
            lease.unlink()

    with pytest.raises(engine.InputError, match="lock is gone"):
        engine.simulate(GEOMETRY, **OPTIONS, output=event, progress=expire_lease)
    assert (staging / "event").is_dir() and not event.exists()


HDF5_PROGRAM = """
import ctypes, errno, os, sys
import numpy as np
from rayloupe import engine

for error_number in sys.argv[2:]:
    os.environ["FLOCK_ERRNO"] = error_number
    assert ctypes.CDLL(None).flock(0, 2) == -1
    engine.Grid(np.ones((1, 2, 3)), (0, 0, 0), (1, 1, 1)).save(sys.argv[1], overwrite=True)
    print(engine.load_grid(sys.argv[1]).values.sum())
"""
FLOCK_STUB = """
#include <errno.h>
#include <stdlib.h>
extern "C" int flock(int, int) { errno = atoi(getenv("FLOCK_ERRNO")); return -1; }
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="it needs LD_PRELOAD")
def test_hdf5_grids_are_written_and_read(write_file, tmp_path):
    library = tmp_path / "flock.so"
    source = write_file(FLOCK_STUB, "flock.cpp")
    subprocess.run(["c++", "-shared", "-fPIC", source, "-o", library], check=True)
    command = [sys.executable, "-c", HDF5_PROGRAM, tmp_path / "grid.h5", *map(str, ERROR_NUMBERS)]
    output = subprocess.check_output(command, env=os.environ | {"LD_PRELOAD": str(library)})
    assert output.split() == [b"6.0"] * len(ERROR_NUMBERS)
