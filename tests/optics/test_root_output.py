"""ROOT files of events, scans and light maps, which are read back with uproot."""

import numpy as np
import pytest

from rayloupe import engine
from rayloupe.engine import InputError
from support.gdml import format_physvol
from support.optics import OpticalGeometryBuilder, create_point_torch

uproot = pytest.importorskip("uproot")
pytestmark = pytest.mark.slow

SENSOR_POSITIONS = [(0, 0, -40), (30, 0, 40), (-30, 0, 40), (0, 30, 40)]
MAP_OPTIONS = {
    "box": (-30, -20, -10, 30, 20, 10),
    "voxels": (3, 2, 4),
    "photons": 300,
    "wavelength": 420,
    "overrides": "sensors=Pmt",
}


@pytest.fixture
def geometry(load_gdml):
    builder = OpticalGeometryBuilder()
    water = builder.add_material("Liquid", RINDEX=1.3)
    builder.add_block("Pmt", water, 15)
    physvols = [format_physvol("Pmt", position) for position in SENSOR_POSITIONS]
    return load_gdml(builder.create_gdml(builder.add_block("Tank", water, 100, *physvols)))


def read_visibilities(file):
    """Fill a (voxel, channel) table as LArSoft's PhotonLibrary::LoadLibraryFromFile does."""
    tree = file["PhotonLibraryData"]
    assert tree.classname == "TTree"
    assert tree.typenames() == {"Voxel": "int32_t", "OpChannel": "int32_t", "Visibility": "float"}
    entries = tree.arrays(library="np")
    table = np.zeros((file["NVoxels"].value, entries["OpChannel"].max() + 1), np.float32)
    table[entries["Voxel"], entries["OpChannel"]] = entries["Visibility"]
    return table


@pytest.mark.parametrize(
    ("options", "channel_sensors"),
    [
        ({}, [3, 1, 2, 0]),
        ({"channel_order": "-x,-z,-y"}, [1, 3, 0, 2]),
        ({"channel_order": "index"}, [0, 1, 2, 3]),
    ],
)
def test_photon_library_has_the_layout_of_larsoft(geometry, tmp_path, options, channel_sensors):
    path = tmp_path / "library.root"
    light_map = engine.light_map(geometry, output=path, **MAP_OPTIONS, **options)
    with uproot.open(path) as file:
        table = read_visibilities(file)
        low, high, counts = (
            np.array([file[key + axis].value for axis in "XYZ"]) for key in ("Min", "Max", "NDiv")
        )
        assert (file["MinX"].classname, file["NDivX"].classname) == (
            "TParameter<double>",
            "TParameter<int>",
        )
        assert file["channels"]["sensor_index"].array().tolist() == channel_sensors
    assert table.any(axis=0).all()
    for point_cm in np.random.default_rng(0).uniform(low, high, (20, 3)):
        i, j, k = ((point_cm - low) / (high - low) * counts).astype(int)
        voxel = i + counts[0] * (j + counts[1] * k)  # sim::PhotonVoxelDef::GetVoxelID
        expected = light_map.pattern(10 * point_cm)[0][channel_sensors]
        np.testing.assert_allclose(table[voxel], expected, rtol=1e-6)
    assert np.array_equal(engine.load_grid(path).values, light_map.values)


def test_photon_library_keeps_a_last_channel_without_hits(geometry, tmp_path):
    options = MAP_OPTIONS | {"box": (25, -5, 35, 35, 5, 45), "voxels": 1, "photons": 1}
    engine.light_map(geometry, **options).save(tmp_path / "library.root")
    with uproot.open(tmp_path / "library.root") as file:
        assert read_visibilities(file).shape == (1, 4)


def test_event_and_scan_are_written_as_trees(geometry, tmp_path):
    options = {"torch": create_point_torch(500), "overrides": "sensors=Pmt"}
    event = engine.simulate(geometry, losses=True, output=tmp_path / "run.root", **options)
    assert engine.load_event(tmp_path / "run.event").hit.tobytes() == event.hit.tobytes()
    tables = {"hits": event.hits, "losses": event.losses}
    tables["sensors"] = engine.tabulate_sensors(geometry, event)
    with uproot.open(tmp_path / "run.root") as file:
        for name, table in tables.items():
            assert file[name].num_entries == len(table) > 0
            for branch, column in file[name].arrays(library="np").items():
                expected = ["" if cell is None else cell for cell in table[branch].tolist()]
                np.testing.assert_equal(column.tolist(), expected)
    result = engine.scan(geometry, "Liquid.ABSLENGTH=10,99", output=tmp_path / "s.root", **options)
    with uproot.open(tmp_path / "s.root") as file:
        assert file["scan"].arrays(library="pd").equals(result.to_pandas())


def test_root_output_replaces_only_its_own_content(geometry, tmp_path):
    path = tmp_path / "library.root"
    engine.light_map(geometry, output=path, **MAP_OPTIONS)
    with pytest.raises(InputError, match="--overwrite"):
        engine.light_map(geometry, output=path, **MAP_OPTIONS)
    engine.light_map(geometry, output=path, overwrite=True, **MAP_OPTIONS)
    with uproot.update(path) as file:
        file["notes"] = "added by the user"
    with pytest.raises(InputError, match="would delete notes"):
        engine.light_map(geometry, output=path, overwrite=True, **MAP_OPTIONS)
    with pytest.raises(InputError, match="needs per_sensor"):
        engine.light_map(geometry, output=tmp_path / "totals.root", per_sensor=False, **MAP_OPTIONS)
