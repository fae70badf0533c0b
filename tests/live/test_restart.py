"""Handling of existing results by a restarted `serve --watch`."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from rayloupe import engine
from rayloupe.engine.live.directory_server import DirectoryServer
from support.live_events import create_point_gensteps, has_same_hits
from support.rays import DATA


@pytest.fixture
def source(tmp_path):
    directory = tmp_path / "in/1"
    directory.mkdir(parents=True)
    np.save(directory / "genstep.npy", create_point_gensteps())
    (directory / "summary.json").write_text('{"seed": 1, "event": 0}')
    return directory


@pytest.fixture
def output(tmp_path):
    return tmp_path / "out/1"


@pytest.fixture
def restart(source, output):
    def restart_server(geometry, **options):
        """Return the number of events simulated."""
        server = DirectoryServer(geometry, source.parent, output.parent, report=print, **options)
        server._process_event(source, 0)
        return server.answered

    return restart_server


@pytest.mark.parametrize(
    ("summary", "options"),
    [
        ({"seed": 2}, {}),
        ({"event": 3}, {}),
        ({"wls_delay": "delta"}, {}),
        ({}, {"wls_delay": "delta"}),
        ({}, {"max_steps": 2}),
        ({}, {"sensors": ["Plate"]}),
        ({}, {"reemission": True}),
    ],
)
def test_result_is_recomputed_only_after_a_change(tank, source, output, restart, summary, options):
    assert (restart(tank), restart(tank)) == (1, 0)
    settings = {"seed": 1, "event": 0} | summary
    (source / "summary.json").write_text(json.dumps(settings))
    assert (restart(tank, **options), restart(tank, **options)) == (1, 0)
    settings["event_number"] = settings.pop("event")
    expected = engine.simulate(tank, gensteps=create_point_gensteps(), **settings, **options)
    actual = engine.load_event(output)
    assert has_same_hits(actual, expected)
    assert actual.sensor_paths == expected.sensor_paths


def test_result_of_another_geometry_is_recomputed(tank, write_file, output, restart):
    text = Path(tank.name).read_text()
    assert (restart(tank), restart(write_file(text, "copy.gdml"))) == (1, 0)
    changed = write_file(text.replace("1.33", "1.21"), "changed.gdml")
    assert restart(changed) == 1
    assert has_same_hits(
        engine.load_event(output),
        engine.simulate(changed, gensteps=create_point_gensteps(), seed=1),
    )


def test_result_of_release_0_2_0_is_recomputed(source, output, restart):
    shutil.copytree(DATA / "live/result_v1", output)
    shutil.copy(output / "genstep.npy", source)
    geometry = DATA / "live/tank.gdml"
    assert (restart(geometry), restart(geometry)) == (1, 0)
    assert engine.load_event(output).summary["seed"] == 1


@pytest.mark.parametrize("loss", ["gensteps", "origins", "tracks", "user file"])
def test_result_is_not_replaced_if_data_would_be_lost(tank, source, output, restart, loss):
    if loss == "tracks":
        engine.simulate(tank, gensteps=create_point_gensteps(), record=5, output=output)
    else:
        restart(tank)
    if loss == "gensteps":
        np.save(source / "genstep.npy", create_point_gensteps(7))
    elif loss == "origins":
        np.save(source / "genstep_origin.npy", np.full((1, 4), 1e-60))
    elif loss == "user file":
        (output / "notes.txt").write_text("notes")
    contents = {path: path.read_bytes() for path in output.iterdir()}
    with pytest.raises(engine.InputError, match=r"(?i)move (it|that) away"):
        restart(tank, max_steps=5)
    assert {path: path.read_bytes() for path in output.iterdir()} == contents


def test_output_cannot_replace_the_watched_directory(tank, source, tmp_path):
    source = source.rename(source.with_name("in"))
    with pytest.raises(engine.InputError, match="would replace the input"):
        DirectoryServer(tank, source.parent, tmp_path)._process_event(source, 0)


def test_float64_origins_reach_the_result(tank, source, output, restart):
    gensteps = create_point_gensteps()
    origin = np.array([[0, 0, 0, 1e12 + 0.125]])
    gensteps[:, 1] = origin
    np.save(source / "genstep.npy", gensteps)
    np.save(source / "genstep_origin.npy", origin)
    restart(tank)
    expected = engine.simulate(tank, gensteps=create_point_gensteps(), seed=1).hit_time
    result = engine.load_event(output)
    assert result.hit_time - origin[0, 3] == pytest.approx(expected, abs=1e-3)
    assert result.genstep_origin.tolist() == origin.tolist()
