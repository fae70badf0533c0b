"""Selection of a reader, and `load` with a format that is defined in this file."""

from uuid import uuid4

import pytest

from rayloupe import engine
from rayloupe.engine.geometry.builder import ModelBuilder
from rayloupe.engine.geometry.model import Material, Solid, Volume
from rayloupe.engine.readers import registry
from rayloupe.engine.readers.base import Reader, ReadOptions
from support.gdml import create_single_solid_gdml, format_box


@pytest.fixture
def read_calls(monkeypatch):
    """Register a reader of .orb files, and return the list of the options of its calls.

    An .orb file contains the name of a second file, which contains the radius of the world.
    """
    calls = []

    def read_orb(sources, options):
        calls.append(options)
        radius_path = sources.main_path.parent / sources.read(sources.main_path).decode()
        builder = ModelBuilder()
        builder.add_file(sources.main_path.name)
        builder.description.materials.append(Material("vacuum"))
        solid = builder.add_solid(Solid("orb", "orb", {"r": float(sources.read(radius_path))}))
        return builder.build_model(builder.add_logical(Volume("Orb", -1, solid, 0)))

    monkeypatch.setattr(registry, "READERS", list(registry.READERS))
    registry.register_reader(Reader("orb file", lambda path: path.suffix == ".orb", read_orb))
    return calls


@pytest.fixture
def orb_path(write_file):
    # The file name is unique, so that no earlier run has a cache entry for it.
    return write_file(write_file("7", "radius.txt").name, f"{uuid4().hex}.orb")


def measure_radius(source):
    return engine.trace(source, [[0, 0, 0]], [[1, 0, 0]], backend="cpu").distance[0]


def test_registered_reader_has_priority_over_gdml(read_calls, orb_path):
    assert measure_radius(orb_path) == pytest.approx(7)


def test_registered_reader_does_not_receive_other_files(read_calls, load_gdml):
    assert load_gdml(create_single_solid_gdml(format_box("s", 20))).placed_volumes == 2
    assert read_calls == []


def test_registered_reader_receives_options(read_calls, orb_path):
    engine.load(orb_path, setup="Inner", cache=False)
    assert read_calls == [ReadOptions(setup="Inner")]


def test_result_is_cached_until_a_source_file_changes(read_calls, orb_path, write_file):
    engine.load(orb_path)
    engine.load(orb_path)
    assert len(read_calls) == 1
    write_file("9", "radius.txt")
    assert measure_radius(orb_path) == pytest.approx(9)


def test_source_paths_list_every_file_read(read_calls, orb_path):
    assert engine.load(orb_path).source_paths == (orb_path, orb_path.with_name("radius.txt"))


def test_unsupported_directory_error_lists_formats(read_calls, tmp_path):
    with pytest.raises(engine.InputError, match=r"no manifest.json.*orb file.*node.npy"):
        engine.load(tmp_path)


@pytest.mark.parametrize("name", ["missing.gdml", "missing.stl", "demo:missing"])
def test_missing_path_is_rejected(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(engine.InputError, match=f"{name}: no such file or directory"):
        engine.load(name)
