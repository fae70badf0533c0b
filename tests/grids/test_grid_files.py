"""Saving and loading grids."""

import json
import subprocess
import sys
import tarfile
from pathlib import Path

import h5py
import numpy as np
import pytest

from rayloupe import engine
from rayloupe.engine import Grid, InputError
from rayloupe.engine.grids import storage

BOX = ((-1, 0, 10), (1, 6, 14))
OUTPUT_NAMES = ["grid.h5", "grid.HDF5", "grid.npy", "directory", "run_1.5"]


@pytest.fixture
def grid():
    values = np.arange(24.0).reshape(2, 3, 4)
    values[0, 0, 0] = np.nan
    extra_arrays = {"counts": np.arange(5), "none": np.zeros(0, np.uint16)}
    return Grid(values, *BOX, "dose <µ>", "Gy", values / 10, {"seed": 2**64 - 1}, extra_arrays)


@pytest.mark.parametrize("name", OUTPUT_NAMES)
def test_saved_grid_round_trips(grid, tmp_path, name):
    grid.save(tmp_path / name)
    header, arrays = engine.load_grid(tmp_path / name).serialize()
    assert header == grid.serialize()[0]
    np.testing.assert_equal({key: array[:] for key, array in arrays.items()}, grid.serialize()[1])


def test_numpy_and_h5py_read_the_files(grid, tmp_path):
    grid.save(tmp_path / "grid.npy")
    grid.save(tmp_path / "grid.h5")
    np.testing.assert_equal(np.load(tmp_path / "grid.npy"), grid.values)
    np.testing.assert_equal(np.load(tmp_path / "grid.grid/error.npy"), grid.error)
    loaded = engine.load_grid(tmp_path / "grid.h5")  # keeps the file open
    with h5py.File(tmp_path / "grid.h5") as file:
        np.testing.assert_equal(file["values"][:], loaded.values)
        assert file.attrs["high"].tolist() == [1, 6, 14]


def test_points_map_to_their_voxels(grid):
    assert grid.voxel_size == (1, 2, 1)
    assert grid.centres[1].tolist() == [1, 3, 5]
    values = grid.at([(0.5, 3, 10.5), (1, 6, 14), (0, 7, 11), (np.nan, 1, 11)])
    np.testing.assert_equal(values, [16, 23, np.nan, np.nan])


def test_plain_array_requires_a_box(grid, tmp_path):
    path = tmp_path / "grid.npy"
    grid.save(path)
    np.save(path, np.ones((2, 3, 4), np.int16))  # grid.grid no longer matches it
    with pytest.raises(InputError, match="needs a box"):
        engine.load_grid(path)
    plain = engine.load_grid(path, box=(0, 0, 0, 2, 3, 4))
    assert (plain.voxel_size, plain.error, plain.values.sum()) == ((1, 1, 1), None, 24)


@pytest.mark.parametrize("name", OUTPUT_NAMES)
def test_output_is_replaced_only_with_overwrite_and_a_complete_grid(grid, tmp_path, name):
    path = tmp_path / name
    grid.save(path)
    original_paths = sorted(tmp_path.rglob("*"))
    with pytest.raises(InputError, match="--overwrite"):
        grid.save(path)
    with (
        pytest.raises(KeyboardInterrupt),
        storage.open_grid_writer(path, {}, overwrite=True) as append,
    ):
        append("values", np.ones((1, 1, 1)))
        raise KeyboardInterrupt
    assert sorted(tmp_path.rglob("*")) == original_paths
    assert engine.load_grid(path).shape == grid.shape
    Grid(np.ones((1, 1, 1)), *BOX).save(path, overwrite=True)
    assert engine.load_grid(path).shape == (1, 1, 1)


def test_foreign_directory_is_never_replaced(grid, tmp_path):
    np.save(tmp_path / "thesis.npy", np.ones(3))
    with pytest.raises(InputError, match="something other"):
        grid.save(tmp_path, overwrite=True)


def test_unknown_suffix_is_rejected(grid, tmp_path):
    with pytest.raises(InputError, match=r"F\.h5"):
        grid.save(tmp_path / "grid.root")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 3}, "newer"),
        ({"format": "other"}, "not a rayloupe grid"),
        ({"low": [5, 5, 5]}, "low corner"),
        ({"unit": 3}, "unit must be a string"),
        ({"details": 3}, "directory: .* not iterable"),
    ],
)
def test_invalid_header_is_rejected(grid, tmp_path, change, message):
    grid.save(tmp_path / "directory")
    header = tmp_path / "directory" / storage.HEADER_FILE
    header.write_text(json.dumps(json.loads(header.read_text()) | change))
    with pytest.raises(InputError, match=message):
        engine.load_grid(header.parent)


def test_invalid_file_is_rejected(grid, tmp_path):
    path = tmp_path / "grid.h5"
    grid.save(path)
    path.write_bytes(path.read_bytes()[:1000])
    np.save(tmp_path / "flat.npy", np.ones((3, 3)))
    for name, message in {"grid.h5": "readable", "flat.npy": "NX, NY", "no": "no such"}.items():
        with pytest.raises(InputError, match=message):
            engine.load_grid(tmp_path / name, box=BOX)


@pytest.mark.parametrize("name", ["map.h5", "map.npy", "map.grid"])
def test_version_1_map_opens(tmp_path, name):
    with tarfile.open(Path(__file__).with_name("map-1.tar.gz")) as sample:
        sample.extractall(tmp_path, filter="data")
    light_map = engine.load_grid(tmp_path / name)
    assert (light_map.low, light_map.high, light_map.shape) == (
        (-100, -50, -50),
        (200, 50, 50),
        (3, 1, 2),
    )
    assert (light_map.quantity, light_map.details["wavelength"]) == ("detection probability", 400)
    assert light_map.sensors.tolist() == [(2, 0), (3, 1)]
    assert light_map.error[0, 0, 0] == pytest.approx(0.04971244)
    for grid, values in [
        (light_map, [0.52, 0.75, 0.47, 0.66]),
        (light_map.sensor(1), [0.41, 0.69, 0.2, 0.22]),
        (light_map.mean_hits(0), [0.21, 0.37, 0.38, 1.16]),
    ]:
        np.testing.assert_equal(grid.values.ravel(), [*values, np.nan, np.nan])


FULL_DISK_SCRIPT = """
import resource, sys
from rayloupe.viewer.cli import main

resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[2]),) * 2)
main(["map", "demo:small", "-o", sys.argv[1], *"--overwrite --backend cpu --photons 1".split()])
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "max_file_bytes"), [("m.h5", 500), ("m.h5", 400_000), ("m.npy", 100_000)]
)
def test_full_disk_gives_a_one_line_error_and_preserves_the_old_map(
    grid, tmp_path, name, max_file_bytes
):
    path = tmp_path / name
    grid.save(path)
    # An unlimited run caches the kernels, so that the limit cannot fail the compiler.
    script = [sys.executable, "-c", FULL_DISK_SCRIPT]
    subprocess.run([*script, tmp_path / f"unlimited_{name}", "-1"], check=True)
    original_paths = sorted(tmp_path.rglob("*"))
    command = [*script, path, str(max_file_bytes)]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, len(result.stderr.splitlines())) == (2, 1), result.stderr
    assert sorted(tmp_path.rglob("*")) == original_paths
    assert engine.load_grid(path).shape == grid.shape


def test_version_2_map_opens(tmp_path):
    """The sample has 60 x 60 x 60 sensors, each in a cell of three nested replicas."""
    with tarfile.open(Path(__file__).with_name("map-2.tar.gz")) as sample:
        sample.extractall(tmp_path, filter="data")
    sensors = engine.load_grid(tmp_path / "map").sensors
    i, j, k = np.indices((60, 60, 60)).reshape(3, -1)
    assert np.array_equal(sensors["copy"], k)
    assert np.array_equal(sensors["placement"], 5 + (1 + 60 * 121) * i + 121 * j + 2 * k)
