import gzip
import json
import re
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest

from rayloupe import engine
from rayloupe.engine import geant4
from rayloupe.engine.hybrid.protocol import ParticleGun
from rayloupe.engine.live.server import Server
from support.optics import OpticalGeometryBuilder
from support.tanks import CASES, MIN_P_VALUE, WATER, compute_p_values

EVENT_COUNT = 200
MUON_FLAGS = ("--particle", "mu-", "--energy", "1 GeV")


def find_workers():
    return [
        child
        for child in psutil.Process().children()
        if "hybrid.worker" in " ".join(child.cmdline())
    ]


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_hits_match_geant4_photon_tracking(with_geant4, load_gdml, backend, case):
    gdml, gun = CASES[case]
    event = geant4(load_gdml(gdml), **gun, events=EVENT_COUNT, backend=backend)
    assert {fate for fate, count in event.summary["fates"].items() if count} == {"AB", "SD"}
    p_values = compute_p_values(event, EVENT_COUNT, case)
    assert min(p_values.values()) > MIN_P_VALUE, p_values

    # The comparison must detect a small delay, a 4 nm wavelength shift and an 8% loss of hits.
    is_retained = np.random.default_rng(0).random(len(event.hit)) > 0.08
    perturbed_arrays = {"hit": event.hit[is_retained], "hit_sensor": event.hit_sensor[is_retained]}
    perturbed_arrays["hit"][:, [0, 2], 3] += (0.1 if "scint" in case else 0.02, 4)
    p_values = compute_p_values(engine.Event.from_arrays(perturbed_arrays, {}), EVENT_COUNT, case)
    assert max(p_values["hits"], p_values["time"], p_values["wavelength"]) < MIN_P_VALUE, p_values


@pytest.mark.slow
def test_simulate_reproduces_command_output(with_geant4, run_cli, water, tmp_path):
    options = "--events", 3, "--event-number", 5, "--seed", 9, "--record", 7, "--histories"
    directory = tmp_path / "out/event"
    status, stdout, _ = run_cli(
        "geant4", water, *MUON_FLAGS, *options, "--parquet", "-o", directory, "--json"
    )
    event = engine.load_event(directory)
    assert (status, json.loads(stdout)) == (0, event.summary)
    assert [path.name for path in directory.parent.iterdir()] == ["event"]
    assert len(event.record) == 7 and event.summary["histories"]
    expected = engine.simulate(water, gensteps=event.genstep, seed=9, event_number=5)
    assert expected.hit.tobytes() == event.hit.tobytes()
    assert expected.hit_time.tobytes() == event.hit_time.tobytes()
    assert (event.genstep_origin != np.asarray(event.genstep)[:, 1]).any()
    assert event.sensor_paths == expected.sensor_paths != {}
    assert event.summary["wls_delay"] == "delta"
    assert np.ptp(event.record_index) > event.summary["photons"] / 4

    counts = event.summary["geant4"]
    event_of_photon = np.repeat([5, 6, 7], counts["photons"])
    assert (event.hit_sensor["event"] == event_of_photon[event.hit.view("u4")[:, 3, 2]]).all()

    # An event does not depend on the other events of its run.
    single_event = geant4(water, particle="mu-", energy=1000, event_number=7, seed=9, hits="counts")
    assert single_event.genstep.tobytes() == event.genstep[-counts["gensteps"][-1] :].tobytes()
    assert single_event.sensor["hits"].sum() == single_event.summary["fates"]["SD"] > 0


@pytest.mark.slow
def test_send_gives_the_hits_of_local_simulation(with_geant4, run_cli, water, tmp_path):
    with Server(engine.load(water), "tcp://127.0.0.1:*") as server:
        options = "--events", 2, "--seed", 3, "--send", server.address, "-o", tmp_path / "event"
        assert run_cli("geant4", water, *MUON_FLAGS, *options)[0] == 0
    event = engine.load_event(tmp_path / "event")
    second_gensteps = event.genstep[event.summary["geant4"]["gensteps"][0] :]
    expected = engine.simulate(water, gensteps=second_gensteps, seed=3, event_number=1)
    assert expected.hit.tobytes() == event.hit[event.hit_sensor["event"] == 1].tobytes() != b""
    assert expected.hit_time.tobytes() == event.hit_time[event.hit_sensor["event"] == 1].tobytes()
    assert event.sensor_paths == expected.sensor_paths


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:there is no sensor")
def test_compressed_gdml_with_entity_and_two_setups_is_read(with_geant4, write_file):
    materials = re.search("<materials>.*</materials>", WATER, re.DOTALL)[0]
    write_file(materials, "parts/my materials.xml")
    text = (
        WATER.replace(materials, "&materials;")
        .replace(
            "<gdml>", '<!DOCTYPE gdml [<!ENTITY materials SYSTEM "parts/my materials.xml">]><gdml>'
        )
        .replace("</gdml>", '<setup name="Bare" version="1"><world ref="Tank"/></setup></gdml>')
    )
    path = write_file(gzip.compress(text.replace("\n", "\r\n").encode("utf-8-sig")), "tank.gdml.gz")
    with pytest.raises(engine.InputError, match="not inside the world"):
        geant4(engine.load(path, setup="Bare"), particle="e-", energy=1, position=(0, 0, 200))
    with pytest.warns(UserWarning, match="no photons were generated"):
        event = geant4(path, particle="geantino", energy=1, position=(0, 0, 200))
    assert event.summary["photons"] == len(event.genstep) == len(event.hit) == 0


@pytest.mark.slow
def test_cancellation_kills_geant4_and_removes_output(with_geant4, water, tmp_path):
    def cancel(stage, completed, total):
        assert (stage, total, len(find_workers())) == ("events", 10**6, 1)
        if completed == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        geant4(water, particle="e-", energy=5, events=1e6, progress=cancel, output=tmp_path / "a/b")
    assert find_workers() == list((tmp_path / "a").iterdir()) == []
    assert "geant4_pybind" not in sys.modules


def test_geant4_crash_is_reported(with_geant4, water):
    def kill_workers(*_):
        for worker in find_workers():
            worker.kill()

    with pytest.raises(engine.RayloupeError, match="Geant4 exited with status -9"):
        geant4(water, particle="e-", energy=5, progress=kill_workers)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--particle", "muon"), "no particle named 'muon'"),
        (("--physics", "Best"), "no physics list named 'Best'"),
        (("--energy", "10 kg"), "energy must be above 0"),
        (("--energy", "1e9 GeV"), "at most 100 TeV"),
        (("--direction", "0,0,0"), "must not be zero"),
        (("--position", "nan,0,0"), "three finite numbers"),
        (("--events", "0"), "events must be"),
        (("--max-steps", "0"), "max steps must be"),
        (("--send", "ipc://nowhere", "--record", "5"), "only the server can set record"),
    ],
)
def test_invalid_option_exits_with_status_2(
    with_geant4, run_cli, water, tmp_path, options, message
):
    status, stdout, error = run_cli(
        "geant4", water, *MUON_FLAGS, *options, "-o", tmp_path / "event"
    )
    assert (status, stdout, error.count("\n")) == (2, "", 1) and message in error
    assert list(tmp_path.iterdir()) == [water]


@pytest.mark.slow
def test_geant4_exception_is_reported(with_geant4, run_cli, write_file, tmp_path):
    path = write_file(WATER.replace('ref="G4_O"', 'ref="Unobtainium"'))
    status, _, error = run_cli("geant4", path, *MUON_FLAGS, "-o", tmp_path / "event")
    assert status == 2 and "Geant4 stopped" in error and "Unobtainium" in error


def test_converted_geometry_is_rejected(with_geant4, water, tmp_path):
    engine.convert(water, tmp_path / "saved")
    with pytest.raises(engine.InputError, match="Geant4 needs a GDML file"):
        geant4(tmp_path / "saved", particle="e-", energy=1)


def test_missing_data_sets_are_reported_and_not_downloaded(
    without_data_sets, run_cli, water, tmp_path
):
    (tmp_path / "data/G4EMLOW8.8").mkdir(parents=True)
    status, _, error = run_cli(
        "geant4", water, *MUON_FLAGS, "--data", tmp_path / "data", "-o", tmp_path / "e"
    )
    assert (status, error.count("\n")) == (2, 1)
    assert "geant4-data-ensdfstate" in error and "emlow" not in error.lower()
    assert not (tmp_path / "home/.geant4_pybind").exists()


def test_missing_extra_is_reported(run_cli, water, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "geant4_pybind", None)
    status, _, error = run_cli("geant4", water, *MUON_FLAGS, "-o", tmp_path / "event")
    assert status == 2 and "[geant4] extra" in error


@pytest.mark.parametrize("text", ["10 GeV", "10GeV", " 1e7*keV ", "0.01 TeV", "10000", 1e4])
def test_energy_units_are_parsed(text):
    assert ParticleGun.from_arguments("e-", text, (0, 0, 0), (0, 3, 4)) == ParticleGun(
        "e-", 1e4, (0, 0, 0), (0, 0.6, 0.8)
    )


@pytest.mark.slow
def test_manual_example_runs(with_geant4):
    manual = (Path(__file__).parents[2] / "docs/geant4.md").read_text()
    exec(re.search(r"```py\n(.*?assert.*?)```", manual, re.DOTALL)[1], {})


@pytest.mark.slow
@pytest.mark.parametrize("output", [None, "event"])
def test_result_includes_scores(with_geant4, water, tmp_path, output):
    options = {"score": ["detected"], "score_voxels": 4, "output": output and tmp_path / output}
    event = geant4(water, particle="mu-", energy="1 GeV", **options)
    assert event.scores["detected"].values.sum() == len(event.hit) > 0


@pytest.mark.parametrize("keyword", ["max_step", "torch"])
def test_unknown_keyword_is_rejected(water, keyword):
    with pytest.raises(engine.InputError, match=f"no parameter '{keyword}'"):
        geant4(water, particle="e-", energy=1, **{keyword: None})


@pytest.mark.slow
def test_overrides_change_the_light_that_geant4_generates(with_geant4, write_file):
    def create_tank(rindex, size):
        builder = OpticalGeometryBuilder()
        builder.defines.append(f'<constant name="size" value="{size}"/>')
        liquid = builder.add_material("Liquid", RINDEX=[(600, rindex), (300, rindex)], ABSLENGTH=50)
        text = builder.create_detector_gdml(liquid, 77).replace('"77"', '"size"')
        return write_file(text.replace('"79"', '"size+2"'), f"tank{size}.gdml")

    gun = {"particle": "mu-", "energy": "1 GeV"}
    overrides = ["size=40", "Liquid.RINDEX=1.5"]
    actual = geant4(create_tank(1.1, 100), overrides=overrides, **gun)
    expected = geant4(create_tank(1.5, 40), **gun)
    assert len(actual.hit) > 100
    assert actual.hit.tobytes() == expected.hit.tobytes()
    assert actual.summary["overrides"] == overrides
