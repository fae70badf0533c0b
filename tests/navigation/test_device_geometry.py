"""The lifetime of a geometry's device resources."""

import gc
import pickle
import weakref

import pytest

from rayloupe import engine
from rayloupe.engine.geometry.selection import VolumeSelection
from rayloupe.engine.navigation.device_geometry import get_device_geometry
from support.gdml import create_single_solid_gdml, format_box

GDML = create_single_solid_gdml(format_box("s", 10))


@pytest.fixture
def without_cycle_collector():
    gc.disable()
    yield
    gc.enable()


def test_device_geometry_is_cached_per_precision(load_gdml, backend):
    geometry = load_gdml(GDML)
    backend = engine.select_backend(backend)
    device = get_device_geometry(geometry, backend, "double")
    assert get_device_geometry(geometry, backend, "double") is device
    assert get_device_geometry(geometry, backend, "float") is not device


def test_deleting_geometry_releases_cached_resources(load_gdml, backend, without_cycle_collector):
    geometry = load_gdml(GDML)
    backend = engine.select_backend(backend)
    engine.trace(geometry, (0, 0, 0), (1, 0, 0), backend=backend)
    references = [
        weakref.ref(geometry),
        weakref.ref(get_device_geometry(geometry, backend, "double")),
        weakref.ref(VolumeSelection.from_globs(geometry, ["World_PV/*"]).graph),
    ]
    del geometry
    assert [reference() for reference in references] == [None] * 3


def test_geometry_can_be_pickled_after_tracing(load_gdml, backend):
    geometry = load_gdml(GDML)
    engine.trace(geometry, (0, 0, 0), (1, 0, 0), backend=backend)
    copy = pickle.loads(pickle.dumps(geometry))
    assert engine.trace(copy, (0, 0, 0), (1, 0, 0), backend=backend).distance.tolist() == [5]
