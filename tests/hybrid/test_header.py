"""Tests of rayloupe.h through the example application."""

import re
import shutil
import subprocess
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import zmq
from filelock import FileLock

from rayloupe import engine
from rayloupe.engine.hybrid.installation import HEADER, get_data_environment
from rayloupe.engine.live.access import make_keys
from rayloupe.engine.live.server import Server
from rayloupe.engine.storage.files import get_cache_directory
from support.optics import OpticalGeometryBuilder
from support.rays import DATA
from support.requirements import skip_or_fail
from support.scintillators import PEAKED_RINDEX, create_mixed_tank, create_tank
from support.tanks import CASES, MIN_P_VALUE, compute_p_values

EXAMPLE_DIRECTORY = Path(__file__).parents[2] / "examples/geant4"
EVENT_COUNT = 200


@pytest.fixture(scope="session")
def run_example(geant4_prefix):
    if not shutil.which("cmake"):
        skip_or_fail("the example needs CMake")
    # CMake refuses a build directory that was configured from another checkout.
    build = get_cache_directory(f"example-{zlib.crc32(bytes(EXAMPLE_DIRECTORY)):08x}")
    paths = f"-DCMAKE_PREFIX_PATH={geant4_prefix}", f"-DRAYLOUPE_INCLUDE_DIR={HEADER.parent}"
    lib = geant4_prefix / "lib"  # its libstdc++ may be newer than the compiler's
    libraries = f"-DCMAKE_EXE_LINKER_FLAGS=-L{lib} -Wl,-rpath,{lib}"
    with FileLock(build / "lock"):
        subprocess.run(
            ["cmake", "-S", EXAMPLE_DIRECTORY, "-B", build, *paths, libraries], check=True
        )
        subprocess.run(["cmake", "--build", build], check=True)

    def run_executable(*arguments):
        process = subprocess.run(
            [build / "example", *arguments],
            env=get_data_environment(geant4_prefix),
            cwd=build,
            capture_output=True,
            text=True,
            timeout=300,
        )
        return process.returncode, process.stdout + process.stderr

    return run_executable


def describe_hits(event):
    first = event.hit_time.argmin()
    time, index = event.hit_time[first], event.hit_sensor["index"][first]
    return f"{len(event.hit)} hits, the first at {time:.6f} ns in sensor {index}"


def test_include_dir_contains_header(run_cli):
    status, output, _ = run_cli("geant4", "--include-dir")
    assert status == 0 and Path(output.strip(), "rayloupe.h").is_file()


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_hits_match_geant4_photon_tracking(run_example, write_file, tmp_path, case):
    gdml, gun = CASES[case]
    macro = f"""/run/numberOfThreads 3
        /process/optical/scintillation/setFiniteRiseTime true
        /run/initialize
        /gun/particle {gun["particle"]}
        /gun/energy {gun["energy"]} MeV
        /gun/position {" ".join(map(str, gun["position"]))} mm
        /gun/direction {" ".join(map(str, gun["direction"]))}
        /run/beamOn {EVENT_COUNT}
    """
    status, output = run_example(
        write_file(gdml), write_file(macro, "run.mac"), "write", tmp_path / "events"
    )
    assert status == 0, output
    geometry = engine.load(tmp_path / "test.gdml")
    events = [
        engine.simulate(geometry, gensteps=tmp_path / f"events/{i}/genstep.npy", event_number=i)
        for i in range(EVENT_COUNT)
    ]
    assert {
        fate for event in events for fate, count in event.summary["fates"].items() if count
    } == {"AB", "SD"}
    arrays = {
        name: np.concatenate([getattr(event, name) for event in events])
        for name in ("hit", "hit_sensor")
    }
    p_values = compute_p_values(engine.Event.from_arrays(arrays, {}), EVENT_COUNT, case)
    assert min(p_values.values()) > MIN_P_VALUE, p_values


@pytest.mark.slow
def test_server_and_files_give_identical_hits(run_example, water, tmp_path):
    macro = EXAMPLE_DIRECTORY / "muons.mac"
    geometry = engine.load(water)
    keys = tmp_path / "keys"
    make_keys(keys)
    with Server(geometry, "tcp://127.0.0.1:*", keys=keys) as server:
        status, output = run_example(water, macro, "send", server.address, keys)
    assert status == 0, output
    replies = dict(re.findall(r"event (\d): (.*)", output))
    assert len(replies) == 4

    assert run_example(water, macro, "write", tmp_path / "steps")[0] == 0
    for number, reply in replies.items():
        gensteps = engine.load_event(tmp_path / "steps" / number).genstep
        directory = tmp_path / number
        event = engine.simulate(
            geometry, gensteps=gensteps, event_number=int(number), output=directory
        )
        assert reply == describe_hits(event) == run_example(directory)[1].strip()


@pytest.mark.slow
def test_rejection_throws_in_application(run_example, water, load_gdml):
    builder = OpticalGeometryBuilder()
    displaced_geometry = load_gdml(
        builder.create_detector_gdml(
            builder.add_material("Air", RINDEX=1), 10, position=(0, 900, 0)
        )
    )
    with Server(displaced_geometry, "tcp://127.0.0.1:*") as server:
        status, output = run_example(water, EXAMPLE_DIRECTORY / "muons.mac", "send", server.address)
    assert status != 0 and "the server rejected" in output


@pytest.mark.slow
def test_server_disconnection_throws_in_application(run_example, water):
    with (
        zmq.Context() as context,
        context.socket(zmq.ROUTER) as socket,
        ThreadPoolExecutor() as pool,
    ):
        address = f"tcp://127.0.0.1:{socket.bind_to_random_port('tcp://127.0.0.1')}"
        future = pool.submit(run_example, water, EXAMPLE_DIRECTORY / "muons.mac", "send", address)
        assert socket.poll(120_000)
        socket.close()
    status, output = future.result()
    assert status != 0 and "the server disconnected" in output


@pytest.mark.slow
def test_existing_event_is_not_replaced(run_example, water, write_file, tmp_path):
    existing_path = write_file("existing", "steps/0/genstep.npy")
    status, output = run_example(
        water, EXAMPLE_DIRECTORY / "muons.mac", "write", tmp_path / "steps"
    )
    assert status != 0 and "cannot be written" in output
    assert existing_path.read_text() == "existing"


def create_macro(particle, energy, *commands, event_count=1, time=0):
    gun = f"/gun/particle {particle}", f"/gun/energy {energy} MeV", f"/gun/time {time} ns"
    start = "/run/numberOfThreads 1", *commands, "/run/initialize", "/gun/direction 0 0 1"
    return "\n".join([*start, *gun, f"/run/beamOn {event_count}\n"])


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*RINDEX")
@pytest.mark.parametrize(
    ("gdml", "particle", "energy"),
    [
        (create_mixed_tank(), "proton", 100),
        (create_mixed_tank(), "alpha", 8),
        (create_tank(RINDEX=PEAKED_RINDEX), "mu-", 1000),
    ],
    ids=["mixed materials", "alpha table", "peaked RINDEX"],
)
def test_header_and_collector_agree(
    run_example, with_geant4, write_file, tmp_path, gdml, particle, energy
):
    path = write_file(gdml)
    macro = write_file(create_macro(particle, energy, event_count=5), "run.mac")
    status, output = run_example(path, macro, "write", tmp_path / "events")
    assert status == 0, output
    actual = np.concatenate([np.load(file) for file in tmp_path.glob("events/*/genstep.npy")])
    options = {"events": 5, "hits": "counts", "max_steps": 2}
    expected = engine.geant4(path, particle=particle, energy=energy, **options).genstep

    def compute_statistics(gensteps):
        """Return the photon count, and the means of the type and of words 17 and 20."""
        bits, words = gensteps.view("u4").reshape(-1, 24), gensteps.reshape(-1, 24)
        columns = bits[:, 0], words[:, 17], words[:, 20]
        return [bits[:, 3].sum(), *np.average(columns, axis=1, weights=bits[:, 3])]

    assert compute_statistics(actual) == pytest.approx(compute_statistics(expected), rel=0.08)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:hit times reach")
@pytest.mark.parametrize(
    ("commands", "wls_delay"),
    [([], "delta"), (["/process/optical/wls2/setTimeProfile exponential"], "delta,exponential")],
)
def test_wls_profile_and_float64_times_are_preserved(
    run_example, water, write_file, tmp_path, commands, wls_delay
):
    start_time = 1e12  # float32 would round it by 4,096 ns
    served_events = []
    macro = write_file(create_macro("e-", 5, *commands, time=start_time), "run.mac")
    with Server(water, "tcp://127.0.0.1:*", on_event=served_events.append) as server:
        status, output = run_example(water, macro, "send", server.address)
    assert status == 0, output
    assert run_example(water, macro, "write", tmp_path / "events")[0] == 0
    from_file = engine.simulate(water, gensteps=tmp_path / "events/0/genstep.npy")
    for event in (*served_events, from_file):
        assert event.summary["wls_delay"] == wls_delay
        assert event.genstep_origin[:, 3].min() == start_time
        assert describe_hits(event) in output
    assert f"sensor 0 is {from_file.sensor_paths[0]}" in output
    assert 0.6 < from_file.hit_time.min() - start_time < 1


@pytest.mark.slow
def test_hits_of_format_1_are_read(run_example):
    status, output = run_example(DATA / "live/result_v1")
    assert (status, output) == (0, "8 hits, the first at 0.485509 ns in sensor -1\n")
