"""The `simulate` and `compare` commands, and the event directories that they use."""

import json
import shutil

import numpy as np
import pytest

from rayloupe import engine
from support.optics import create_point_torch, create_surface_cases
from support.rays import DATA


@pytest.fixture
def geometry_path(write_file):
    return write_file(dict(create_surface_cases())["glisur_metal"])


@pytest.fixture
def torch_path(write_file):
    """Return a torch file that starts with a byte order mark."""
    torch = create_point_torch(5000, (2, -3, 9))
    return write_file(json.dumps(torch).encode("utf-8-sig"), "torch.json")


@pytest.fixture
def output(tmp_path):
    return tmp_path / "event"


@pytest.fixture
def run_simulate(run_cli, geometry_path, torch_path, output):
    def run_simulate(*flags):
        return run_cli("simulate", geometry_path, "--torch", torch_path, "-o", output, *flags)

    return run_simulate


def test_command_matches_python_api(run_simulate, geometry_path, torch_path, output, backend):
    flags = "--count 2e4 --seed 3 --histories --record 5 --slice 3000 --json"
    status, stdout, _ = run_simulate(*flags.split(), "--backend", backend.name)
    summary = json.loads((output / "summary.json").read_text())
    assert status == 0
    assert json.loads(stdout) == summary
    assert (summary["photons"], summary["seed"], summary["backend"]) == (20_000, 3, backend.name)
    expected = engine.simulate(
        geometry_path, torch=torch_path, count=20_000, seed=3, backend=backend
    )
    assert np.load(output / "hit.npy").tobytes() == expected.hit.tobytes()
    assert np.load(output / "record.npy").shape == (5, 32, 4, 4)


def test_compare_accepts_replayed_gensteps(
    run_cli, run_simulate, geometry_path, output, tmp_path, backend
):
    run_simulate("--count", "2e4", "--seed", 3, "--histories", "--backend", backend.name)
    replay = tmp_path / "replay"
    replay_flags = ("--gensteps", output / "genstep.npy", "--histories", "-o", replay)
    assert run_cli("simulate", geometry_path, *replay_flags)[0] == 0
    status, stdout, _ = run_cli("compare", output, replay, "--json")
    assert status == 0
    assert json.loads(stdout)["p"] > 1e-4


def test_compare_reports_different_histories(run_cli, run_simulate, output, write_file):
    run_simulate("--count", "2e4", "--seed", 3, "--histories")
    other = write_file(json.dumps({"photons": 9000, "histories": {"TO SD": 9000}}), "other.json")
    status, stdout, _ = run_cli("compare", output, other)
    assert status == 1
    assert stdout.splitlines()[2].endswith("TO SD")


def test_parquet_matches_hits(run_simulate, output):
    parquet = pytest.importorskip("pyarrow.parquet")
    assert run_simulate("--parquet", "--slice", 2000)[0] == 0
    table = parquet.read_table(output / "hit.parquet")
    event = engine.load_event(output)
    assert table["time"].to_pylist() == event.hit_time.tolist()
    assert table["placement"].to_pylist() == event.hit_sensor["placement"].tolist()


def test_event_is_replaced_only_with_overwrite_and_only_by_a_complete_event(
    run_simulate, geometry_path, torch_path, output, tmp_path
):
    assert run_simulate()[0] == 0
    original_hits = (output / "hit.npy").read_bytes()
    status, _, stderr = run_simulate("--seed", 1)
    assert status == 2
    assert "--overwrite" in stderr

    def interrupt(started_count, _total_count):
        if started_count > 3000:
            raise KeyboardInterrupt

    options = {"torch": torch_path, "slice": 1000, "overwrite": True, "progress": interrupt}
    for directory in (output, tmp_path / "new"):
        with pytest.raises(KeyboardInterrupt):
            engine.simulate(geometry_path, output=directory, **options)
    assert [path.name for path in tmp_path.glob("[!.]*") if path.is_dir()] == ["event"]
    assert (output / "hit.npy").read_bytes() == original_hits

    assert run_simulate("--seed", 1, "--overwrite")[0] == 0
    assert (output / "hit.npy").read_bytes() != original_hits


def test_directory_with_foreign_file_is_not_overwritten(run_simulate, output):
    assert run_simulate()[0] == 0
    (output / "notes.txt").write_text("user data")
    assert run_simulate("--overwrite")[0] == 2


def test_zero_photons_give_empty_event(run_simulate, output):
    assert run_simulate("--count", 0, "--histories")[0] == 0
    assert np.load(output / "hit.npy").shape == (0, 4, 4)


def test_event_format_1_opens(tmp_path):
    shutil.unpack_archive(DATA / "formats/event_v1.zip", tmp_path)
    event = engine.load_event(tmp_path)
    assert len(event.hit) == len(event.hit_sensor) == event.summary["fates"]["SD"] > 0
    assert event.record.shape == (3, 32, 4, 4)
    assert engine.compare(event, event)["chi2"] == 0
