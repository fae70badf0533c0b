"""An interrupted write leaves the old output or the complete new one, and no temporary files."""

import os
import time
from pathlib import Path

import pytest

from rayloupe.engine.storage import files
from support.fault_injection import WRITERS
from support.subprocesses import run_python

SINGLE_FILE_WRITERS = {
    "jpeg",
    "buffers",
    "rays",
    "html",
    "recent",
}  # written in the same way as "png"


@pytest.mark.slow
@pytest.mark.parametrize(
    "writer", sorted(WRITERS.keys() - SINGLE_FILE_WRITERS - {"large_geometry"})
)
def test_kill_at_any_step_loses_no_data(writer, tmp_path):
    result = run_python("-m", "support.fault_injection", "kill", writer, cwd=tmp_path)
    assert result.returncode == 0, result.stderr


@pytest.mark.slow
@pytest.mark.parametrize("writer", WRITERS)
def test_full_disk_prints_one_error_and_loses_no_data(writer, tmp_path):
    result = run_python("-m", "support.fault_injection", "fill", writer, cwd=tmp_path)
    assert result.returncode == 0, result.stderr


def test_only_abandoned_temp_paths_are_removed(tmp_path):
    live_process_name = files.create_temp_path(tmp_path / "elsewhere").name
    recent_name = ".draft-00000000-1-recent"
    retained_names = {".draft-notes", recent_name, live_process_name}
    for name in (*retained_names, ".draft-00000000-1-stale"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "part").touch()
    old_time = time.time() - 2 * files.ABANDONED_SECONDS
    for path in tmp_path.rglob("*"):
        if path != tmp_path / recent_name / "part":
            os.utime(path, (old_time, old_time))
    files.create_temp_path(tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == retained_names


def test_old_directory_is_restored_if_rename_fails(tmp_path, monkeypatch):
    directory = tmp_path / "event"
    directory.mkdir()
    (directory / "old").touch()
    rename = Path.rename

    def rename_unless_temporary(path, target):
        if path.name.startswith(files.TEMP_PREFIX):
            raise OSError(122, "Disk quota exceeded", str(path))
        return rename(path, target)

    monkeypatch.setattr(files, "_exchange_paths", lambda *_: False)
    monkeypatch.setattr(Path, "rename", rename_unless_temporary)
    with (
        pytest.raises(OSError, match=r"quota exceeded: '.*event'"),
        files.write_atomically(directory) as temp_path,
    ):
        temp_path.mkdir()
    assert list(tmp_path.rglob("*")) == [directory, directory / "old"]
