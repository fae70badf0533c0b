"""Simulating on several GPUs of one machine."""

import pytest

from rayloupe import engine
from rayloupe.engine.backends.cpu import CpuBackend
from rayloupe.engine.execution import gpu_pool
from support.optics import create_point_torch
from support.simulation_cases import read_event_files


@pytest.fixture
def two_devices(backend, monkeypatch):
    """Return options that list one GPU twice. For the CPU back end, two threads replace it."""
    if isinstance(backend, CpuBackend):
        monkeypatch.setattr(gpu_pool, "create_gpu_backend", lambda *_: CpuBackend(1))
    return {"devices": [0, 0], "backend": backend.name}


@pytest.mark.slow
def test_files_match_a_local_run(small_detector, case_options, backend, two_devices, tmp_path):
    engine.simulate(small_detector, **case_options, backend=backend, output=tmp_path / "local")
    engine.simulate(
        small_detector, **case_options, **two_devices, slice=999, output=tmp_path / "distributed"
    )
    assert read_event_files(tmp_path / "distributed") == read_event_files(tmp_path / "local")


@pytest.mark.slow
def test_arrays_in_memory_match_a_local_run(small_detector, backend, two_devices):
    options = {"torch": create_point_torch(40_000), "record": 1500}
    actual = engine.simulate(small_detector, **options, **two_devices, slice=100)
    expected = engine.simulate(small_detector, **options, backend=backend)
    for name in ("hit", "hit_sensor", "record", "seq", "genstep"):
        assert getattr(actual, name).tobytes() == getattr(expected, name).tobytes()


def test_missing_device_is_reported(small_detector):
    with pytest.raises(engine.RayloupeError, match=r"999|CUDA is not available"):
        engine.simulate(small_detector, torch=create_point_torch(10), devices=[999])
