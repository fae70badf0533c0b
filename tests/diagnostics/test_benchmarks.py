"""The benchmarks run and report their results. No test depends on speed."""

import json
import math
import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pytest
from PIL import Image

from rayloupe import engine
from rayloupe.engine.diagnostics.benchmarks import context, opticks, requests, timing
from rayloupe.engine.diagnostics.benchmarks.geant4 import get_matching_views, run_geant4_request
from rayloupe.viewer.benchmarks import GROUPS
from support.gdml import create_gdml, format_box, format_physvol, format_volume
from support.optics import OpticalGeometryBuilder, create_beam_torch, create_point_torch
from support.requirements import skip_or_fail

REFERENCE_SCENE_GROUPS = {"opticks.frames", "opticks.photons"}


@pytest.fixture
def tank(write_file):
    builder = OpticalGeometryBuilder()
    write_file(json.dumps(create_point_torch()), "tank.source.json")
    return write_file(
        builder.create_detector_gdml(builder.add_material("Water", RINDEX=1.33), 300), "tank.gdml"
    )


@pytest.fixture
def geant4():
    if not find_spec("geant4_pybind"):
        skip_or_fail("install the [geant4] extra")


@pytest.mark.slow
def test_every_group_reports_timings(run_cli, tank, display):
    status, output, _ = run_cli(
        "bench", tank, "--tiny", "--json", "--backend", "cpu", "--no-geant4"
    )
    rows = json.loads(output)["timings"]
    assert status == 0
    assert {row["group"] for row in rows} == {
        group.name for group in GROUPS
    } - REFERENCE_SCENE_GROUPS
    assert {row["unit"] for row in rows} >= {"ms", "million rays/s", "million/s", "frames/s"}
    assert all(row["geometry"] == "tank.gdml" and 0 < row["value"] < math.inf for row in rows)
    assert {row["rival"] for row in rows} == {"", "one thread"}


@pytest.mark.slow
def test_window_benchmark_runs_on_demo(run_cli, display, backend):
    flags = "--tiny", "--only", "window", "--backend", backend.name
    status, output, _ = run_cli("bench", "demo:small", *flags)
    assert status == 0
    assert all(task in output for task in ("orbiting", "with trails", "click to picture"))


def test_only_selects_groups_by_name(tank, backend):
    timings = engine.bench([tank], only=["trace", "frames"], tiny=True, backend=backend)
    assert list(dict.fromkeys(result.group for result in timings)) == ["frames", "trace"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--only", "frames,speed"], "named 'speed'"),
        (["--data", "nowhere"], "no gdml/atf2"),
        (["demo:small", "missing.gdml"], "no such file"),
    ],
)
def test_invalid_arguments_are_rejected(run_cli, arguments, cause):
    status, output, errors = run_cli("bench", "--json", *arguments)
    assert (status, output) == (2, "") and cause in errors


def test_reference_scenes_are_found(reference_data):
    scenes = context.select_scenes((), reference_data)
    assert len(scenes.detectors) == 2 + 11 and len(scenes.with_torch) == 2 + 10
    assert {*opticks.VIEWS, *opticks.REFERENCE_SOURCES} - {context.J22} <= {
        scene.stem for scene in scenes.for_opticks
    }


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_opticks_scenes_detect_expected_fractions(reference_data, backend):
    files = [reference_data / "gdml" / name for name in ("epic_drich.gdml.gz", "epic_pfrich.gdml")]
    groups = ["opticks.frames", "opticks.photons"]
    timings = engine.bench(files, only=groups, tiny=True, backend=backend)
    detected = [result.value for result in timings if result.unit == "%"]
    # Geant4 detects 83.9% and none. In the pfRICH nearly all reach the aerogel.
    assert detected == pytest.approx([83.9, 0, 100], abs=5)
    # Timings are compared only at the size at which Opticks was measured.
    assert {result.unit for result in timings if not result.rival} == {"ms", "s", "million/s"}


@pytest.mark.parametrize(
    ("unit", "reference", "expected"),
    [("ms", 8, 4), ("million/s", 8, 0.25), ("%", 8, None), ("s", None, None)],
)
def test_speedup_depends_on_unit(unit, reference, expected):
    assert timing.Timing("", "", 2, unit).with_reference("x", reference).speedup == expected


@pytest.mark.slow
def test_geant4_groups_have_reference_values(geant4, tank):
    timings = engine.bench([tank], only=["geant4"], tiny=True)
    assert len({result.group for result in timings}) == 4
    assert all(result.rival.startswith("Geant4") and result.rival_value > 0 for result in timings)


def test_geometry_that_geant4_cannot_read_has_no_reference_value(geant4, write_file):
    vertices = ("0 0 0", "0 1 0", "1 0 0", "0 0 1")
    faces = "f 1 2 3\nf 1 4 2\nf 1 3 4\nf 2 4 3\n"
    mesh = write_file("".join(f"v {vertex}\n" for vertex in vertices) + faces, "a.obj")
    with pytest.warns(UserWarning, match="Geant4 is not timed on a.obj"):
        (result,) = engine.bench([mesh], only=["geant4.load"], tiny=True)
    assert result.rival_value is None


@pytest.mark.slow
def test_geant4_ray_tracer_image_matches(geant4, write_file, tmp_path):
    solids = [format_box("bar", 400, 60, 60), format_box("hall", 900)]
    bars = [
        format_physvol("Bar", (0, 200, 0), (0, 0.5, 0.3)),
        format_physvol("Bar", (100, -100, 200), (0, 0, 1.5)),
    ]
    volumes = [format_volume("Bar", "bar"), format_volume("Hall", "hall", *bars, material="G4_AIR")]
    geometry = engine.load(write_file(create_gdml(solids, volumes, [format_physvol("Hall")])))
    view, fields = get_matching_views(geometry, (160, 90))
    output = tmp_path / "geant4.jpeg"
    run_geant4_request(
        geometry,
        requests.ImageRequest,
        stopwatch=timing.Stopwatch(0),
        output=str(output),
        **fields,
    )
    expected = np.asarray(Image.open(output).convert("L")) < 170
    actual = engine.render(geometry, view, samples=1, backend="cpu").volume >= 0
    assert (actual & expected).sum() > 0.7 * (actual | expected).sum() > 200


TRACK_END_PROGRAM = """
import json, sys, msgspec, geant4_pybind as g4
from rayloupe.engine.diagnostics.benchmarks import geant4_worker as worker
ends = []
class TrackEndRecorder(g4.G4UserTrackingAction):
    def PostUserTrackingAction(self, track):
        position = track.GetPosition()
        ends.append((position.x, position.y, position.z, 1239.84198e-6 / track.GetKineticEnergy()))
manager = worker.create_run_manager(worker.Detector(sys.argv[1]), g4.G4RunManagerType.SerialOnly)
manager.SetUserAction(TrackEndRecorder())
worker.configure_source(msgspec.json.decode(sys.argv[2], type=worker.Torch))
manager.BeamOn(200)
print("ends", json.dumps(ends), flush=True)
"""


@pytest.mark.slow
def test_geant4_source_matches_torch(geant4, write_file, tmp_path, monkeypatch):
    builder = OpticalGeometryBuilder()
    absorber = builder.add_material("Absorber", RINDEX=1.33, ABSLENGTH=50)
    gdml = write_file(builder.create_detector_gdml(absorber, 5000))
    torch = create_beam_torch(
        position=(100, 0, 0), direction=(0, 2, 0), radius=20, wavelength=(300, 600)
    )
    write_file("", "ENSDFSTATE.dat")
    for variable in ("GEANT4_DATA_DIR", "G4ENSDFSTATEDATA"):
        monkeypatch.setenv(variable, str(tmp_path))
    command = [sys.executable, "-P", "-c", TRACK_END_PROGRAM, gdml, json.dumps(torch)]
    stdout = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    x, y, z, wavelength = np.array(json.loads(stdout.partition("ends ")[2].splitlines()[0])).T
    assert len(y) == 20_000
    assert y.mean() == pytest.approx(50, rel=0.03)
    assert wavelength.mean() == pytest.approx(450, abs=3)
    assert ((x - 100) ** 2 + z**2).mean() == pytest.approx(20**2 / 2, rel=0.15)
