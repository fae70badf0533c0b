"""DeviceCache, and the lifetime of a geometry's device resources."""

import gc
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest

from rayloupe import engine
from rayloupe.engine.backends import DeviceCache
from rayloupe.engine.navigation.device_geometry import get_device_geometry
from support.kernel_cases import create_minimal_gdml
from support.optics import create_point_torch

TIMEOUT_SECONDS = 60
OPERATIONS = {
    "trace": lambda g, backend: engine.trace(g, (0, 0, 0), (1, 0, 0), backend=backend),
    "render": lambda g, backend: engine.render(g, size=(8, 8), hide="Walls", backend=backend),
    "overlaps": lambda g, backend: engine.overlaps(g, backend=backend),
    "simulate": lambda g, backend: engine.simulate(g, torch=create_point_torch(9), backend=backend),
    "light_map": lambda g, backend: engine.light_map(g, voxels=2, photons=2, backend=backend),
}


class Stub:
    """An owner or a value that can be referenced weakly."""


def test_value_is_created_once_per_owner_and_key():
    cache = DeviceCache()
    first_owner, second_owner = Stub(), Stub()
    value = cache.get(first_owner, "a", Stub)
    assert cache.get(first_owner, "a", Stub) is value
    assert cache.get(first_owner, "b", Stub) is not value
    assert cache.get(second_owner, "a", Stub) is not value


def test_release_drops_only_that_owner():
    cache = DeviceCache()
    first_owner, second_owner = Stub(), Stub()
    reference = weakref.ref(cache.get(first_owner, "a", Stub))
    cache.get(second_owner, "a", Stub)
    cache.release(first_owner)
    assert reference() is None
    assert cache.contains(second_owner, "a")


def test_failed_creation_is_retried():
    cache, owner = DeviceCache(), Stub()
    with pytest.raises(ZeroDivisionError):
        cache.get(owner, "a", lambda: 1 / 0)
    assert not cache.contains(owner, "a")
    assert cache.get(owner, "a", lambda: 7) == 7


def test_slow_creation_blocks_only_its_key():
    cache, owner = DeviceCache(), Stub()
    started, may_finish = threading.Event(), threading.Event()

    def create_slowly():
        started.set()
        assert may_finish.wait(TIMEOUT_SECONDS)
        return "first"

    with ThreadPoolExecutor(2) as pool:
        first = pool.submit(cache.get, owner, "a", create_slowly)
        assert started.wait(TIMEOUT_SECONDS)
        second = pool.submit(cache.get, owner, "a", lambda: "second")
        assert cache.get(owner, "b", lambda: "other") == "other"
        may_finish.set()
    assert first.result() == second.result() == "first"


@pytest.mark.slow
@pytest.mark.parametrize("name", OPERATIONS)
def test_geometry_and_its_device_resources_are_collected_after_use(name, load_gdml, backend):
    geometry = load_gdml(create_minimal_gdml())
    OPERATIONS[name](geometry, backend)
    geometry_reference = weakref.ref(geometry)
    device_reference = weakref.ref(get_device_geometry(geometry, backend, "double"))
    del geometry
    gc.collect()
    assert geometry_reference() is None
    assert device_reference() is None
