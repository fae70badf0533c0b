"""Selection between CUDA and OptiX for backend="auto"."""

import subprocess
from types import SimpleNamespace

import pytest

from rayloupe import engine
from rayloupe.engine.backends.selection import select_faster_backend
from rayloupe.engine.diagnostics import autotune

OPTIX = object()


def create_cuda_stub(hardware="RTX", driver_version=13000, architecture="89"):
    return SimpleNamespace(
        hardware=hardware,
        architecture=architecture,
        get_driver_version=lambda: driver_version,
        device=SimpleNamespace(id=0),
    )


def select_auto(cuda):
    return select_faster_backend(cuda, lambda: OPTIX)


@pytest.fixture
def worker_results(monkeypatch, tmp_path):
    """A queue with the (exit status, output) of each run of the autotuning worker."""
    monkeypatch.setenv("RAYLOUPE_CACHE", str(tmp_path))
    monkeypatch.setattr(autotune, "get_header_directory", lambda: tmp_path)
    monkeypatch.setattr(autotune, "load_function_table", list)
    results = []

    def run_worker(command, **_):
        status, output = results.pop(0)
        return subprocess.CompletedProcess(command, status, output, output)

    monkeypatch.setattr(autotune.subprocess, "run", run_worker)
    return results


def test_each_gpu_and_driver_is_timed_once(worker_results):
    worker_results += [(0, "2.5\n"), (0, "0.5\n"), (0, "1.05\n")]
    gpus = [create_cuda_stub(), create_cuda_stub("other"), create_cuda_stub(driver_version=13010)]
    for _ in range(2):
        assert [select_auto(cuda) for cuda in gpus] == [OPTIX, *gpus[1:]]
    assert not worker_results


def test_corrupt_result_file_is_regenerated(worker_results):
    worker_results.append((0, "2.5\n"))
    autotune.get_autotune_path(create_cuda_stub()).write_bytes(b'{"backend": \xff')
    assert select_auto(create_cuda_stub()) is OPTIX


def test_worker_failure_selects_cuda_and_reports_cause(worker_results):
    worker_results.append((1, "Traceback\nan illegal address\n"))
    result = autotune.get_autotune_result(create_cuda_stub())
    assert result == autotune.AutotuneResult("cuda", "timing OptiX failed: an illegal address")


def test_gpu_without_rt_cores_is_not_timed(worker_results):
    cuda = create_cuda_stub("H100", architecture="90")
    assert select_auto(cuda) is cuda


@pytest.mark.parametrize("function", ["get_header_directory", "load_function_table"])
def test_missing_optix_selects_cuda_and_caches_nothing(worker_results, monkeypatch, function):
    def raise_missing_requirement():
        raise engine.MissingRequirementError("not installed")

    monkeypatch.setattr(autotune, function, raise_missing_requirement)
    cuda = create_cuda_stub()
    assert select_auto(cuda) is cuda
    assert not autotune.get_autotune_path(cuda).exists()


@pytest.mark.parametrize("backend", ["optix"], indirect=True)
def test_worker_reports_speedup(backend):
    assert "times CUDA's speed" in autotune.run_autotune(backend.device.id).reason
