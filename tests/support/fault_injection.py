"""A program that injects a kill or a full disk at each step of an operation that writes files.

python -m support.fault_injection kill|fill WRITER

It forks for each attempt, so it cannot run inside pytest. It reports a failure by an assertion.
"""

import io
import itertools
import json
import os
import resource
import shutil
import signal
import sys
import tempfile
import threading
import traceback
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from rayloupe import engine
from rayloupe.engine.backends.kernel_cache import get_cached_binary
from rayloupe.engine.core.source_digest import get_kernel_digest, get_source_digest
from rayloupe.engine.events.writers import save_event
from rayloupe.engine.storage import files, locks
from rayloupe.viewer.app.recent_files import add_recent_file
from rayloupe.viewer.cli import main
from support.events import create_track_event
from support.gdml import create_gdml, format_box, format_physvol, format_volume
from support.kernel_specs import list_kernel_sources

DISK_CALLS = {"open", "write", "tofile", "close", "__exit__", "mkdir", "rename", "replace"}
DISK_CALLS |= {"unlink", "rmdir", "fsync", "chmod", "encode_to_file"}
MAX_KILL_COUNT = 40
SIZE_LIMIT_COUNT = 10
OUTPUT_DIRECTORIES = ("out", "state", "cache")


def _create_command_writer(*arguments):
    """Return a writer that runs a command, with "{}" in `arguments` replaced by the version."""

    def write(version):
        main([str(argument).format(version) for argument in arguments])

    return write


def _write_event(version):
    hits = np.full((100 * version, 4, 4), version, np.float32)
    event = create_track_event(("TO AB", [(0, 0, 0, 0), (version, 0, 0, 1)]), hit=hits)
    save_event(event, "out/event", overwrite=True)


def _write_event_without_exchange(version):
    """Write an event without RENAME_EXCHANGE, as on NFS and Lustre."""
    files._exchange_paths = lambda *_: False
    _write_event(version)


def _write_geometry_cache(version):
    assert engine.load(f"{version}.gdml").placed_volumes == 2 + version


def _write_kernel_cache(version):
    code = bytes([version]) * 5000
    binary = get_cached_binary("k", ".bin", [str(version)], lambda path: path.write_bytes(code))
    assert binary.read_bytes() == code


def _write_large_geometry(version):
    engine.convert("demo:small" if version > 1 else "1.gdml", "out/saved")


def _write_grid(version):
    grid = engine.Grid(np.full((9, 9, 9), version), (0, 0, 0), (1, 1, 1))
    grid.save("out/grid", overwrite=True)


CPU = ("--backend", "cpu", "--threads", 1)
RENDER = ("render", "{}.gdml", *CPU, "--size", "60x40", "--no-overlaps")
OVERLAPS = ("overlaps", "{}.gdml", *CPU)
BOOKMARK_ADD = ("bookmark", "add", "1.gdml", "view {}", "--no-overlaps", *CPU)
# Each takes a version number from 1 to 3, which determines the content that it writes.
WRITERS = {
    "bookmarks": _create_command_writer(*BOOKMARK_ADD, "--bookmarks", "out/b.json"),
    "geometry": _create_command_writer("convert", "{}.gdml", "-o", "out/saved"),
    "large_geometry": _write_large_geometry,
    "png": _create_command_writer(*RENDER, "-o", "out/a.png"),
    "jpeg": _create_command_writer(*RENDER, "-o", "out/a.jpg"),
    "buffers": _create_command_writer(*RENDER, "-o", "out/a.png", "--buffers", "out/a.npz"),
    "rays": _create_command_writer("trace", "{}.gdml", "rays.npz", *CPU, "-o", "out/a.npz"),
    "html": _create_command_writer(*OVERLAPS, "--html", "out/a.html"),
    "event": _write_event,
    "event_without_exchange": _write_event_without_exchange,
    "grid": _write_grid,
    "recent": lambda version: add_recent_file(f"{version}.gdml"),
    "geometry_cache": _write_geometry_cache,
    "kernel_cache": _write_kernel_cache,
}
CACHE_WRITERS = ("geometry_cache", "kernel_cache")


def _run_in_child(write, version, prepare=lambda: None):
    """Return the exit status of `write(version)`, negative for a signal, and its standard error."""
    read_descriptor, write_descriptor = os.pipe()
    child_pid = os.fork()
    if not child_pid:
        sys.stdout, sys.stderr = io.StringIO(), io.StringIO()
        status = 0
        try:
            prepare()
            write(version)
        except SystemExit as exit:
            status = 0 if exit.code == 1 else exit.code  # `overlaps` exits with 1 if it finds any
        except (OSError, engine.RayloupeError) as error:
            status = 2
            print(error, file=sys.stderr)
        except BaseException:
            status = 3
            traceback.print_exc()
        files._get_temp_root.cache_clear()  # removes the directory, as a normal exit would
        os.write(write_descriptor, sys.stderr.getvalue().encode())
        os._exit(status)
    os.close(write_descriptor)
    with os.fdopen(read_descriptor) as pipe:
        stderr = pipe.read()
    return os.waitstatus_to_exitcode(os.waitpid(child_pid, 0)[1]), stderr


def _read_content(path):
    """Return a comparable value for a file or directory, without timestamps."""
    if path.is_dir():
        return {entry.name: _read_content(entry) for entry in path.iterdir()}
    if path.suffix == ".npz":
        return {name: array.tobytes() for name, array in np.load(path).items()}
    if path.name == "b.json":
        bookmarks = json.loads(path.read_text())["bookmarks"]
        return [(bookmark["name"], bookmark["view"]) for bookmark in bookmarks]
    return path.read_bytes()


def _read_outputs():
    paths = [*Path("out").glob("[!.]*"), *Path("state").glob("*/[!.]*")]
    return {path: _read_content(path) for path in paths}


def _list_temp_paths():
    return list(Path().rglob(f"{files.TEMP_PREFIX}*"))


def _install_disk_hook(action):
    """Call `action` before and after each of DISK_CALLS, from the first temporary path onwards."""
    create_temp_path = files.create_temp_path

    def profile(_frame, event, function):
        if not (event.startswith("c_") and function.__name__ in DISK_CALLS):
            return
        # Heartbeats and lock releases depend on timing, so they would make the step count vary.
        is_heartbeat = threading.current_thread().name == locks.HEARTBEAT_THREAD
        is_lock = type(getattr(function, "__self__", None)).__module__ == "_thread"
        if not (is_heartbeat or is_lock):
            action()

    def create_temp_path_with_hook(*arguments):
        threading.setprofile(profile)
        sys.setprofile(profile)
        return create_temp_path(*arguments)

    files.create_temp_path = create_temp_path_with_hook


def _install_kill_hook(step):
    remaining_steps = itertools.count(step, -1)

    def count_down():
        if not next(remaining_steps):
            os.kill(os.getpid(), signal.SIGKILL)

    _install_disk_hook(count_down)


def _write_inputs():
    for version in (1, 2, 3):
        placements = [
            format_physvol("Box", (3 * index, 0, 0), name=f"p{index}")
            for index in range(version + 1)
        ]
        gdml = create_gdml([format_box("s", 9 + version)], [format_volume("Box", "s")], placements)
        Path(f"{version}.gdml").write_text(gdml)
    np.savez("rays.npz", origin=np.zeros((99, 3)), direction=np.ones((99, 3)))


class FaultInjector:
    """Interrupts a writer while it replaces version 1 of its output with version 2."""

    def __init__(self, name):
        self.name = name
        self.write = WRITERS[name]
        _write_inputs()
        Path("tmp").mkdir()
        os.environ["XDG_STATE_HOME"] = str(Path("state").absolute())
        os.environ["TMPDIR"] = str(Path("tmp").absolute())
        tempfile.tempdir = None
        engine.load("1.gdml", cache=False)  # so that no child needs to run the compiler
        # Each of the many children would otherwise repeat this work.
        get_source_digest()
        for source in list_kernel_sources():
            get_kernel_digest(source)
        Image.init()
        files._get_temp_root.cache_clear()
        if name in CACHE_WRITERS:
            os.environ["RAYLOUPE_CACHE"] = str(Path("cache").absolute())
        self.create_snapshot()
        self.old_outputs = _read_outputs()
        self.assert_write_succeeds(2)
        self.new_outputs = _read_outputs()
        assert name in CACHE_WRITERS or self.old_outputs != self.new_outputs

    def create_snapshot(self):
        Path("out").mkdir()
        self.assert_write_succeeds(1)
        for directory in filter(os.path.exists, OUTPUT_DIRECTORIES):
            shutil.copytree(directory, Path("backup", directory))

    def restore_snapshot(self):
        for directory in OUTPUT_DIRECTORIES:
            shutil.rmtree(directory, ignore_errors=True)
            if Path("backup", directory).exists():
                shutil.copytree(Path("backup", directory), directory)

    def assert_write_succeeds(self, version):
        status, stderr = _run_in_child(self.write, version)
        assert status == 0, stderr

    def assert_outputs_are_old_or_new(self):
        outputs = _read_outputs()
        for path, old_content in self.old_outputs.items():
            renamed = [other for other in outputs if other.name.startswith(f"{path.name}.previous")]
            content = outputs.get(path, outputs[renamed[0]] if renamed else None)
            assert content in (old_content, self.new_outputs[path]), path

    def assert_next_write_recovers(self):
        if self.name != "bookmarks" or _read_outputs() == self.old_outputs:
            self.assert_write_succeeds(2)
        outputs = _read_outputs()
        assert all(outputs[path] == content for path, content in self.new_outputs.items())
        if self.name in CACHE_WRITERS:
            self.assert_write_succeeds(3)  # only a process that writes removes temporary paths
        assert not _list_temp_paths()

    def count_steps(self):
        self.restore_snapshot()
        path = Path("steps").absolute()
        with path.open("wb", buffering=0) as file:
            _run_in_child(self.write, 2, partial(_install_disk_hook, lambda: file.write(b".")))
        return path.stat().st_size

    def inject_kills(self):
        step_count = self.count_steps()
        assert step_count >= 4
        stride = step_count // MAX_KILL_COUNT + 1
        final_steps = range(max(step_count - 12, 0), step_count)
        for step in sorted({*range(0, step_count, stride), *final_steps}):
            self.restore_snapshot()
            status, _ = _run_in_child(self.write, 2, partial(_install_kill_hook, step))
            assert status == -signal.SIGKILL, step
            self.assert_outputs_are_old_or_new()
            self.assert_next_write_recovers()

    def inject_full_disk(self):
        paths = [path for name in OUTPUT_DIRECTORIES for path in Path(name).rglob("*")]
        max_limit = max(path.stat().st_size for path in paths if path.is_file()) - 1
        limits = np.geomspace(1, max_limit, SIZE_LIMIT_COUNT).astype(int).tolist()
        for limit in sorted({0, max_limit, *limits}):
            self.restore_snapshot()
            set_limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (limit, limit))
            status, stderr = _run_in_child(self.write, 2, set_limit)
            if status:
                assert status == 2 and stderr.count("\n") == 1, (limit, stderr)
                assert "File too large" in stderr or "No usable temporary" in stderr, stderr
            elif self.name != "recent":
                assert _read_outputs() == self.new_outputs, limit
            self.assert_outputs_are_old_or_new()
            assert not _list_temp_paths()
            self.assert_next_write_recovers()


if __name__ == "__main__":
    fault, writer_name = sys.argv[1:]
    injector = FaultInjector(writer_name)
    {"kill": injector.inject_kills, "fill": injector.inject_full_disk}[fault]()
