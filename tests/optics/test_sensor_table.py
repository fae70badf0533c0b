"""The sensor table and the hit map, from Python and the command line."""

import csv
import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

from rayloupe import engine
from rayloupe.engine.events import sensor_hits
from rayloupe.engine.optics import hit_map
from support.gdml import format_physvol
from support.optics import OpticalGeometryBuilder, create_point_torch
from support.rays import DATA

CHANNEL_TAGS = """<userinfo>
<auxiliary auxtype="RMG_detector" auxvalue="optical">
  <auxiliary auxtype="module0" auxvalue="17"/>
  <auxiliary auxtype="module1" auxvalue=":42,true,pair"/>
  <auxiliary auxtype="module2" auxvalue=":42,true,pair"/>
</auxiliary>
<auxiliary auxtype="RMG_detector" auxvalue="scintillator">
  <auxiliary auxtype="Hall_PV" auxvalue="0"/>
</auxiliary>
</userinfo>"""


def create_wall_gdml(columns=2, rotation=None):
    """Return a square wall of modules, whose front is at z = 100 in water, each with one sensor."""
    builder = OpticalGeometryBuilder()
    water = builder.add_material("Liquid", RINDEX=[(600, 4 / 3), (300, 4 / 3)])
    pitch = 400 / columns
    cathode = builder.add_surface(REFLECTIVITY=0, EFFICIENCY=1)
    pixel = builder.add_block("=Pixel", "G4_Fe", (pitch, pitch, 2), skin=cathode)
    module = builder.add_block("Module", water, (pitch, pitch, 6), format_physvol(pixel, (0, 0, 1)))
    offsets = pitch * (np.arange(columns) + 0.5) - 200
    positions = [(x, y, 100) for x in offsets.tolist() for y in offsets.tolist()]
    modules = [format_physvol(module, xyz, name=f"module{i}") for i, xyz in enumerate(positions)]
    gdml = builder.create_gdml(builder.add_block("Hall", water, 500, *modules), rotation=rotation)
    return gdml.replace("<setup", f"{CHANNEL_TAGS}<setup")


@pytest.fixture
def wall(load_gdml):
    return load_gdml(create_wall_gdml(rotation=(0.3, 0.5, 0)))


def test_table_matches_the_hits_of_each_sensor(simulate, wall, monkeypatch, recwarn):
    monkeypatch.setattr(sensor_hits, "HITS_PER_CHUNK", 100)
    event = simulate(wall, create_point_torch(3000, time=1e9))
    rows = engine.tabulate_sensors(wall, event).to_rows()
    assert [row["channel"] for row in rows] == [17, 42, 42, -1]
    for row in rows:
        times = event.hit_time[event.hit_sensor["index"] == row["index"]] - 1e9
        placed = wall.find(row["path"])
        assert (row["placement"], row["hits"]) == (placed.id, len(times))
        assert [row[axis] for axis in "xyz"] == pytest.approx(placed.matrix[:, 3])
        probability = len(times) / 3000
        error = np.sqrt(probability * (1 - probability) / 3000)
        assert (row["efficiency"], row["error"]) == pytest.approx((probability, error))
        actual = row["first_time"] - 1e9, row["mean_time"] - 1e9, row["time_spread"]
        assert actual == pytest.approx((times.min(), times.mean(), times.std()), abs=1e-5)


@pytest.mark.parametrize(
    "options",
    [{"hits": "merged", "merge_window": 0.01}, {"hits": "counts", "time_bins": (500, 0, 5)}],
)
def test_channels_agree_between_kinds_of_hits(simulate, wall, options):
    torch = create_point_torch(3000)
    expected = engine.tabulate_sensors(wall, simulate(wall, torch), by="channel")
    actual = engine.tabulate_sensors(wall, simulate(wall, torch, **options), by="channel")
    assert actual["sensor_count"].tolist() == [1, 1, 2]
    assert np.array_equal(actual["hits"], expected["hits"])
    for name in ("first_time", "mean_time", "time_spread"):
        assert actual[name] == pytest.approx(expected[name], abs=0.01)


def test_times_outside_the_bins_are_missing(simulate, wall):
    event = simulate(wall, create_point_torch(3000), hits="counts", time_bins=(6, 0, 0.6))
    row = engine.tabulate_sensors(wall, event).to_rows()[0]
    assert row["first_time"] < 0.6
    assert row["mean_time"] is row["time_spread"] is None


def test_hits_without_sensor_records_are_located(simulate, wall):
    event = simulate(wall, create_point_torch(1000))
    located = engine.tabulate_sensors(wall, replace(event, hit_sensor=np.zeros(0)))
    assert np.array_equal(located["hits"], engine.tabulate_sensors(wall, event)["hits"])


def test_event_records_its_sensor_globs(simulate, wall):
    event = simulate(wall, create_point_torch(1000), sensors=["Module"])
    assert engine.tabulate_sensors(wall, event)["hits"].sum() == len(event.hit) > 0
    with pytest.raises(engine.InputError, match="not a sensor of"):
        engine.tabulate_sensors(wall, replace(event, summary={}))


@pytest.mark.parametrize(("rotation", "projection"), [(None, "z"), ((0.7, 0.4, 0), "plane")])
def test_cerenkov_cone_is_a_ring(simulate, load_gdml, rotation, projection):
    geometry = load_gdml(create_wall_gdml(20, rotation))
    axis = geometry.find("Hall_PV").matrix[:, 2]
    track = engine.Track(tuple(-0.5 * axis), tuple(0.5 * axis))
    gensteps = engine.track_gensteps(geometry, track, count=1000, backend="cpu")
    for hits, tolerance in (("full", 1.5), ("merged", 15)):
        result = engine.map_hits(geometry, simulate(geometry, gensteps=gensteps, hits=hits))
        assert (result.projection, result.counts.sum()) == (projection, 1000)
        radius = 100 * np.tan(np.arccos(3 / 4))
        assert np.hypot(*result.points.T) == pytest.approx(radius, abs=tolerance)


def test_dense_event_keeps_every_hit_in_fewer_cells(simulate, small_detector, monkeypatch):
    monkeypatch.setattr(hit_map, "MAX_CELLS", 50)
    event = simulate(small_detector, create_point_torch(3000))
    result = engine.map_hits(small_detector, event)
    assert (result.projection, result.counts.sum()) == ("sphere", len(event.hit))
    assert len(result.points) <= 50


@pytest.mark.slow
def test_commands_print_and_write_tables(run_cli, write_file, tmp_path):
    gdml = write_file(create_wall_gdml())
    torch = write_file(json.dumps(create_point_torch(500)), "torch.json")
    curve = write_file("\ufefftheta [rad];CE [%]\r\n0;100\r\n1,5;100\r\n", "curve.csv")
    event = tmp_path / "event"
    options = "--losses", "--hits", "merged", "--collection-efficiency", f"?Pixel={curve}"
    status, output, _ = run_cli("simulate", gdml, "--torch", torch, *options, "-o", event)
    assert (status, "=Pixel" in output) == (0, True)
    hit_count = engine.load_event(event).hit_count

    rows = json.loads(run_cli("losses", event, "--by", "fate", "--json")[1])["losses"]
    assert {row["fate"]: row["count"] for row in rows} == {"SD": hit_count, "SA": 500 - hit_count}
    run_cli("losses", event, "-o", tmp_path / "losses.csv")
    assert "SD,'=Pixel," in (tmp_path / "losses.csv").read_text()

    outputs = "-o", tmp_path / "sensors.csv", "--hit-map", tmp_path / "map.png"
    assert run_cli("sensors", gdml, event, *outputs)[0] == 0
    rows = csv.DictReader((tmp_path / "sensors.csv").read_text().splitlines())
    assert sum(int(row["hits"]) for row in rows) == hit_count
    assert (tmp_path / "map.png").read_bytes().startswith(b"\x89PNG")
    assert len(run_cli("sensors", gdml)[1].splitlines()) == 5
    assert run_cli("losses", event, "-o", event / "summary.json")[0] == 2


def test_stored_event_with_tallies_opens(tmp_path):
    shutil.unpack_archive(DATA / "formats/event_v2_tallies.zip", tmp_path)
    event = engine.load_event(tmp_path)
    assert event.losses["count"].sum() == len(event.photon) == 100
    assert event.hits["count"].sum() == event.summary["fates"]["SD"]
    assert event.merged_hit.dtype.names == ("time", "count", "placement", "index", "flag_mask")
