"""Each sensor's index and path in every output, and the stored versions of an event."""

import pickle
import shutil

import numpy as np
import pytest

from rayloupe import engine
from rayloupe.engine.events import sensor_paths
from rayloupe.engine.optics.light_maps import writers
from rayloupe.engine.optics.upgrade import upgrade_arrays
from rayloupe.engine.readers.demo.markup import format_element
from support.gdml import format_physvol
from support.optics import OpticalGeometryBuilder, create_beam_torch, create_point_torch
from support.rays import DATA

MAP_OPTIONS = {"wavelength": 420, "voxels": 2, "photons": 200}


@pytest.fixture
def geometry(load_gdml):
    """Return two modules of three sensors, all with copy number 0 and the same name."""
    builder = OpticalGeometryBuilder()
    air = builder.add_material("Air", RINDEX=1)
    sensdet_tag = format_element("auxiliary", auxtype="SensDet", auxvalue="light")
    tile = builder.add_block("Tile", "G4_Si", 10, sensdet_tag)
    tiles = (format_physvol(tile, (x, 0, 0)) for x in (-20, 0, 20))
    module = builder.add_block("Module", air, (60, 20, 20), *tiles)
    modules = (format_physvol(module, (0, 0, z)) for z in (-20, 20))
    return load_gdml(builder.create_gdml(builder.add_block("Hall", air, 100, *modules)))


def check_paths(geometry, paths, indices, placements):
    assert [geometry.find(paths[index]).id for index in indices] == placements.tolist()


def test_hits_identify_their_sensors(simulate, geometry, tmp_path):
    in_memory = simulate(geometry, create_point_torch(3000))
    stored = simulate(geometry, create_point_torch(3000), output=tmp_path / "event")
    unpickled = pickle.loads(pickle.dumps(simulate(geometry, create_point_torch(3000))))
    for event in (in_memory, stored, unpickled):
        sensors = event.hit_sensor
        assert set(sensors["copy"]) == {0}
        assert sorted(event.sensor_paths) == np.unique(sensors["index"]).tolist() == list(range(6))
        check_paths(geometry, event.sensor_paths, sensors["index"], sensors["placement"])


def test_counted_hits_have_the_same_sensor_indices_and_paths(simulate, geometry, tmp_path):
    stored = simulate(geometry, create_point_torch(3000), output=tmp_path / "event")
    counted = simulate(
        geometry, create_point_torch(3000), hits="counts", output=tmp_path / "counts"
    )
    assert counted.sensor["index"].tolist() == list(range(6))
    assert np.array_equal(counted.sensor["hits"], np.bincount(stored.hit_sensor["index"]))
    assert counted.sensor_paths == stored.sensor_paths


def test_parquet_has_sensor_index_path_and_float64_times(simulate, geometry, tmp_path):
    parquet = pytest.importorskip("pyarrow.parquet")
    event = simulate(geometry, create_point_torch(1000), output=tmp_path / "event", parquet=True)
    table = parquet.read_table(tmp_path / "event/hit.parquet").to_pydict()
    assert table["time"] == event.hit_time.tolist()
    assert table["sensor_index"] == event.hit_sensor["index"].tolist()
    assert table["sensor_path"] == [event.sensor_paths[i] for i in table["sensor_index"]]


@pytest.mark.parametrize("name", [None, "map", "map.npy", "map.h5"])
def test_light_maps_have_paths(geometry, backend, tmp_path, name):
    if name == "map.h5":
        pytest.importorskip("h5py")
    output = name and tmp_path / name
    result = engine.light_map(geometry, output=output, backend=backend, **MAP_OPTIONS)
    check_paths(geometry, result.sensor_paths, range(6), result.sensors["placement"])


def test_only_hit_sensors_have_paths_when_there_are_many(simulate, geometry, backend, monkeypatch):
    for module in (sensor_paths, writers):
        monkeypatch.setattr(module, "MAX_LISTED_SENSORS", 5)
    assert list(simulate(geometry, create_beam_torch(5), hits="counts").sensor_paths) == [4]
    for per_sensor, expected_count in ((True, 6), (False, 0)):
        result = engine.light_map(geometry, per_sensor=per_sensor, backend=backend, **MAP_OPTIONS)
        assert len(result.sensor_paths) == expected_count


@pytest.mark.parametrize("name", ["map", "map.h5"])
def test_map_with_many_sensors_stores_a_tree_with_the_same_sensors(
    geometry, backend, monkeypatch, tmp_path, name
):
    expected = engine.light_map(geometry, backend=backend, **MAP_OPTIONS)
    monkeypatch.setattr(writers, "MAX_LISTED_SENSORS", 5)
    actual = engine.light_map(geometry, output=tmp_path / name, backend=backend, **MAP_OPTIONS)
    assert "sensors" not in actual.arrays
    assert (actual.sensor_count, actual.sensors.tolist()) == (6, expected.sensors.tolist())


def test_format_1_hits_are_upgraded_with_kernel_sensor_indices(simulate, geometry):
    event = simulate(geometry, create_point_torch(1000))
    version_1_arrays = {
        "hit": event.hit,
        "hit_sensor": event.hit_sensor[["event", "copy", "placement"]],
    }
    (upgraded,) = upgrade_arrays(version_1_arrays, geometry, ())
    assert np.array_equal(upgraded["hit_sensor"], event.hit_sensor)


def test_event_format_1_has_derived_arrays(tmp_path):
    shutil.unpack_archive(DATA / "formats/event_v1.zip", tmp_path)
    event = engine.load_event(tmp_path)
    assert event.hit_time.dtype == event.genstep_origin.dtype == np.float64
    assert np.array_equal(event.hit_time, event.hit[:, 0, 3])
    assert np.array_equal(event.genstep_origin, event.genstep[:, 1])
    assert (event.record_index.tolist(), event.sensor_paths) == ([0, 1, 2], {})


def test_event_format_2_opens(tmp_path):
    shutil.unpack_archive(DATA / "formats/event_v2.zip", tmp_path)
    event = engine.load_event(tmp_path)
    assert event.summary["format"] == 2
    assert event.genstep_origin.tolist() == [[0.1, 0, 0, 1e12]]
    assert len(np.unique(event.hit_time)) == len(event.hit) == event.summary["fates"]["SD"] > 1
    assert np.array_equal(event.record_index, event.record.view(np.uint32)[:, 0, 3, 2])
    assert event.record_time[:, 0].tolist() == [1e12] * 3
    assert sorted(event.sensor_paths) == np.unique(event.hit_sensor["index"]).tolist()
