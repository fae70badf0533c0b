"""No output replaces an input, or deletes a file that rayloupe did not write."""

import json
import os
import shutil
import tarfile
from pathlib import Path

import h5py
import numpy as np
import pytest

from rayloupe import engine
from rayloupe.engine import InputError
from rayloupe.engine.storage.files import trim_cache
from rayloupe.engine.storage.outputs import check_outputs
from support.optics import create_point_torch
from support.rays import DATA

CPU = {"backend": "cpu", "threads": 1}
SIMULATE = {"torch": create_point_torch(200), "slice": 100, **CPU}
SCORE = {"score": "absorbed", "score_voxels": 2}
MAP = {"wavelength": 420, "voxels": 2, "photons": 5, **CPU}


def read_tree(directory="."):
    return {path: path.read_bytes() for path in Path(directory).rglob("*") if path.is_file()}


@pytest.fixture(autouse=True)
def _enter_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(Path(__file__).with_name("sensor.gdml"), "a.gdml")


@pytest.fixture
def inputs(write_file):
    """One input of each kind."""
    text = Path("a.gdml").read_text()
    start, end = text.index("<solids"), text.index("</solids>") + len("</solids>")
    write_file(text[start:end], "solids.xml")
    doctype = '<!DOCTYPE gdml [<!ENTITY solids SYSTEM "solids.xml">]>'
    write_file(f"{doctype}{text[text.index('<gdml') : start]}&solids;{text[end:]}", "entity.gdml")
    write_file(json.dumps(create_point_torch(10)), "torch.json")
    np.savez("rays.npz", origin=np.zeros((3, 3)), direction=np.eye(3))
    engine.convert("a.gdml", "saved")
    engine.simulate("a.gdml", **SIMULATE, output="event")
    engine.Grid(np.ones((2, 2, 2)), (0, 0, 0), (1, 1, 1)).save("grid.npy")
    write_file('{"format": "rayloupe-bookmarks", "version": 1, "bookmarks": []}', "marks.json")
    write_file(json.dumps(engine.overlaps("a.gdml", **CPU).as_dict()), "baseline.html")
    for name in ("link.png", "link.mp4", "link.html"):
        Path(name).symlink_to("a.gdml")
    Path("event_link").symlink_to("event")
    os.link("a.gdml", "hard.npz")
    os.link("event/hit.npy", "hard.npy")


COMMANDS = """
trace a.gdml rays.npz -o a.gdml
trace a.gdml rays.npz -o event/../rays.npz
trace a.gdml rays.npz -o hard.npz
trace entity.gdml rays.npz -o solids.xml
trace entity.gdml rays.npz -o solids.xml --no-cache
trace saved rays.npz -o saved/placements.npy
render a.gdml -o link.png
render a.gdml -o link.mp4 --event event
render a.gdml -o new.png --buffers a.gdml
render a.gdml -o new.png --buffers ./new.png
render entity.gdml -o new.png --buffers solids.xml
render a.gdml -o new.png --event event_link --buffers event/hit.npy
render a.gdml -o new.png --beside event --buffers event/summary.json
render a.gdml -o new.png --grid grid.npy --buffers grid.npy
render a.gdml -o new.png --grid grid.npy --buffers grid.grid/grid.json
render a.gdml -o new.png --bookmarks marks.json --buffers marks.json
view a.gdml --frames 1 --screenshot link.png
overlaps a.gdml --html link.html
overlaps a.gdml --html baseline.html --baseline baseline.html
overlaps a.gdml --html new.html --bookmarks new.html
convert saved -o saved
simulate a.gdml --photons event/hit.npy -o event --overwrite
simulate a.gdml --photons hard.npy -o event --overwrite
simulate a.gdml --gensteps event_link/genstep.npy -o event --overwrite
simulate a.gdml --gensteps event/genstep.npy -o event_link --overwrite
""".strip().splitlines()


@pytest.mark.slow
@pytest.mark.usefixtures("inputs")
@pytest.mark.parametrize("command", COMMANDS)
def test_command_does_not_replace_its_input(run_cli, request, command):
    if ".mp4" in command:
        request.getfixturevalue("imageio_ffmpeg")
    before = read_tree()
    status, _, errors = run_cli(*command.split())
    assert (status, "this output would replace" in errors) == (2, True), errors
    assert read_tree() == before


def test_mapped_array_is_an_input_but_an_event_loaded_earlier_is_not():
    event = engine.simulate("a.gdml", **SIMULATE, output="event")
    with pytest.raises(InputError, match="would replace the input"):
        engine.simulate("a.gdml", gensteps=event.genstep[:1], output="event", overwrite=True)
    options = SIMULATE | {"seed": 4, "output": "event", "overwrite": True}
    assert engine.simulate("a.gdml", **options).summary["seed"] == 4


def test_geometry_stays_protected_after_a_change_of_directory(tmp_path, monkeypatch):
    engine.convert("a.gdml", "saved")
    geometry = engine.load("saved")
    monkeypatch.chdir("/")
    with pytest.raises(InputError, match="would replace the input"):
        engine.convert(geometry, tmp_path / "saved")


def test_legitimate_outputs_are_accepted(write_file):
    write_file("", "event/hit.npy")
    outputs = write_file("", "event/image.png"), "event/new.npy", "/dev/null", "/dev/null", None
    assert check_outputs(*outputs, inputs=["event", "demo:small", "/dev/null", None, [1]]) is None


WRITERS = {
    "event": lambda **options: engine.simulate(
        "a.gdml", **SIMULATE, **SCORE, output="out", overwrite=True, **options
    ),
    "map": lambda **options: engine.light_map(
        "a.gdml", **MAP, output="out", overwrite=True, **options
    ),
    "geometry": lambda: engine.convert("a.gdml", "out"),
}
EXTRA_FILES = [
    ("event", "notes.txt"),
    ("event", "record.npy"),
    ("event", "score_absorbed/notes.txt"),
    ("event", "score_absorbed/user.npy"),
    ("event", "score_absorbed/deep/er/.hidden"),
    ("map", "my_analysis.npy"),
    ("map", "plots.npy/a.png"),
]


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "name"), [*EXTRA_FILES, ("geometry", "table_mine.npy")])
def test_directory_with_a_foreign_file_is_not_replaced(write_file, kind, name):
    WRITERS[kind]()
    WRITERS[kind]()
    write_file("user data", f"out/{name}")
    before = read_tree()
    with pytest.raises(InputError, match="replacing it would delete"):
        WRITERS[kind]()
    assert read_tree() == before


@pytest.mark.parametrize(("kind", "name"), [EXTRA_FILES[i] for i in (0, 4, 6)])
def test_file_that_appears_during_the_run_is_kept_with_the_result(write_file, kind, name):
    WRITERS[kind]()
    before = read_tree().keys()
    WRITERS[kind](progress=lambda *_: write_file("user data", f"out/{name}"))
    assert read_tree().keys() == {*before, Path("out", name)}
    assert Path("out", name).read_text() == "user data"


def test_file_that_appears_under_an_output_name_is_renamed(write_file):
    with pytest.warns(UserWarning, match="was renamed to"):
        WRITERS["event"](progress=lambda *_: write_file("user data", "out/hit.npy"))
    assert [path.read_text() for path in Path("out").glob("hit.npy.kept-*")] == ["user data"]


@pytest.mark.parametrize("summary", [None, '{"run": 7}'])
def test_opticks_arrays_are_not_replaced(write_file, summary):
    write_file("Opticks wrote this", "out/hit.npy")
    if summary:
        write_file(summary, "out/summary.json")
    with pytest.raises(InputError, match=r"would delete hit\.npy"):
        WRITERS["event"]()


@pytest.mark.parametrize(
    "edit",
    [
        lambda file: file.create_group("analysis"),
        lambda file: file.create_dataset("error", data=[1]),
        lambda file: file.attrs.create("comment", 1),
        lambda file: file["values"].attrs.create("comment", 1),
        lambda file: file.attrs.pop("format"),
    ],
)
def test_hdf5_file_with_foreign_content_is_not_replaced(edit):
    grid = engine.Grid(np.ones((1, 1, 1)), (0, 0, 0), (1, 1, 1))
    grid.save("grid.h5")
    with h5py.File("grid.h5", "r+") as file:
        edit(file)
    before = read_tree()
    with pytest.raises(InputError, match="replacing it would delete"):
        grid.save("grid.h5", overwrite=True)
    assert read_tree() == before


def test_foreign_npy_file_is_not_replaced():
    np.save("photons.npy", np.ones(3))
    with pytest.raises(InputError, match="replacing it would delete"):
        engine.light_map("a.gdml", **MAP, output="photons.npy", overwrite=True)


def test_outputs_of_format_version_1_can_be_overwritten():
    with tarfile.open(DATA.parent / "grids/map-1.tar.gz") as sample:
        sample.extractall(filter="data")
    for name in ("map.h5", "map.npy", "map.grid"):
        assert engine.light_map("a.gdml", **MAP, output=name, overwrite=True).shape == (2, 2, 2)
    shutil.unpack_archive(DATA / "formats/event_v1.zip", "old")
    event = next(Path("old").rglob("summary.json")).parent
    engine.simulate("a.gdml", **SIMULATE, output=event, overwrite=True)
    assert engine.load_event(event).summary["photons"] == 200


def test_cache_trimming_keeps_foreign_files(write_file, tmp_path):
    foreign, entry = (
        write_file("", "geometry/detector.gdml"),
        write_file("", f"geometry/{'0' * 32}"),
    )
    trim_cache(tmp_path / "geometry", 0)
    assert foreign.exists() and not entry.exists()
