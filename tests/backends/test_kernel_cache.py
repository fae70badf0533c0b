"""The disk cache of compiled kernels, including its use by concurrent processes."""

import json
import shlex
from concurrent.futures import ThreadPoolExecutor

import pytest

from rayloupe.engine.backends import cpu, kernel_cache
from rayloupe.engine.backends.kernel_cache import get_cached_binary
from rayloupe.engine.core import source_digest
from rayloupe.engine.storage.files import TEMP_PREFIX, get_cache_directory
from support.gdml import create_single_solid_gdml, format_box
from support.subprocesses import run_rayloupe


def get_stub_binary(content, name="sample"):
    return get_cached_binary(name, ".bin", [content], lambda path: path.write_text(content))


@pytest.mark.parametrize(("edited", "is_included"), [("nested.h", True), ("other.h", False)])
def test_kernel_digest_covers_exactly_the_included_headers(
    edited, is_included, monkeypatch, tmp_path
):
    directory = tmp_path / "cuda"
    directory.mkdir()
    (directory / "kernel.cu").write_text('#include "direct.h"\n')
    (directory / "direct.h").write_text('#include "nested.h"\n')
    (directory / "nested.h").write_text('#include "direct.h"\n')
    monkeypatch.setattr(source_digest, "ROOT", tmp_path)
    compute_digest = source_digest.get_kernel_digest.__wrapped__
    original_digest = compute_digest("kernel.cu")
    (directory / edited).write_text("// edited")
    assert (compute_digest("kernel.cu") != original_digest) == is_included


def test_corrupt_binary_is_rebuilt():
    get_stub_binary("complete").write_text("comp")
    assert get_stub_binary("complete").read_text() == "complete"


@pytest.mark.slow
def test_concurrent_processes_compile_each_kernel_once(write_file, tmp_path):
    gdml_path = write_file(create_single_solid_gdml(format_box("s", 7)))
    log_path = tmp_path / "compiler.log"
    compiler = shlex.join(cpu.get_compiler_command())
    script = f'echo "$*" >>{shlex.quote(str(log_path))}; exec {compiler} "$@" -O0'
    variables = {
        "CXX": shlex.join(["sh", "-c", script, "sh"]),
        "RAYLOUPE_CACHE": tmp_path / "cache",
    }

    def run_info(_):
        return run_rayloupe("info", gdml_path, "--json", **variables)

    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(run_info, range(4)))
    assert [(result.returncode, result.stderr) for result in results] == [(0, "")] * 4
    assert {json.loads(result.stdout)["placed_volumes"] for result in results} == {2}
    binaries = list((tmp_path / "cache/kernels").glob("*.so"))
    assert log_path.read_text().count(" -shared ") == len(binaries) > 0
    assert len(list((tmp_path / "cache/geometry").iterdir())) == 1
    assert not list(tmp_path.rglob(f"{TEMP_PREFIX}*"))


def test_lock_timeout_falls_back_to_compiling(monkeypatch):
    def build_while_locked(path):
        path.write_text(get_stub_binary("code", "locked").read_text())

    monkeypatch.setattr(kernel_cache, "LOCK_TIMEOUT_SECONDS", 0.05)
    assert get_cached_binary("locked", ".bin", ["code"], build_while_locked).read_text() == "code"


def test_least_recently_used_binaries_are_evicted(tmp_path, monkeypatch):
    monkeypatch.setenv("RAYLOUPE_CACHE", str(tmp_path))
    monkeypatch.setattr(kernel_cache, "MAX_CACHE_FILES", 30)
    for index in range(40):
        assert get_stub_binary(str(index)).read_text() == str(index)
    assert len(list(get_cache_directory("kernels").iterdir())) <= 31
