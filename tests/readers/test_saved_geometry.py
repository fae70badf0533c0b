"""The saved geometry format, and the translation cache that uses it."""

import json
import shutil

import numpy as np
import pytest

from rayloupe import engine
from rayloupe.engine.core import source_digest
from rayloupe.engine.readers import cache
from rayloupe.engine.readers.gdml import reader as gdml_reader
from rayloupe.engine.storage.files import get_cache_directory
from support.gdml import create_single_solid_gdml, format_box
from support.rays import DATA, find_mismatched_rays, list_boundaries


@pytest.fixture
def saved_directory(tmp_path):
    engine.convert(DATA / "geant4/primitives.gdml.gz", tmp_path / "saved")
    return tmp_path / "saved"


def matches_geant4_rays(directory):
    expected = dict(np.load(DATA / "geant4/primitives.rays.npz"))
    actual = engine.trace(directory, expected["origin"], expected["direction"])
    return find_mismatched_rays(actual, expected).size == 0


def test_saved_geometry_is_complete_and_memory_mapped(saved_directory):
    loaded = engine.load(saved_directory)
    source = engine.load(DATA / "geant4/primitives.gdml.gz", cache=False)
    assert loaded.model.description == source.model.description
    assert isinstance(loaded.tables.nodes.base, np.memmap)
    assert matches_geant4_rays(saved_directory)


def test_format_version_1_still_opens(tmp_path):
    shutil.unpack_archive(DATA / "formats/geometry_v1.zip", tmp_path)
    assert matches_geant4_rays(tmp_path)
    assert not engine.load(tmp_path).model.description.is_foundry


def test_format_version_1_foundry_is_recognised(tmp_path):
    shutil.unpack_archive(DATA / "formats/geometry_v1_foundry.zip", tmp_path)
    assert engine.load(tmp_path).model.description.is_foundry


def test_format_version_2_still_opens(tmp_path):
    shutil.unpack_archive(DATA / "formats/geometry_v2.zip", tmp_path)
    geometry = engine.load(tmp_path, keep_going=True)
    description = geometry.model.description
    assert list_boundaries(geometry, (0, 0, 0), (1, 0, 0)) == [(45, "Cube"), (55, "World")]
    assert [volume.name for volume in description.omitted] == ["Broken"]
    assert "unknown material 'Brass'" in description.materials[0].definition_error


@pytest.mark.parametrize(
    "name", ["placements.npy", "table_nodes.npy", "description.json", "manifest.json"]
)
@pytest.mark.parametrize("damage", ["flipped", "truncated"])
def test_damaged_file_is_named_in_the_error(run_cli, saved_directory, name, damage):
    content = bytearray((saved_directory / name).read_bytes())
    content[-200] ^= 1
    (saved_directory / name).write_bytes(content if damage == "flipped" else content[:100])
    status, _, errors = run_cli("info", saved_directory)
    assert status == 2
    assert name in errors


def test_newer_format_version_is_rejected_and_not_overwritten(saved_directory):
    manifest = saved_directory / "manifest.json"
    text = json.dumps(json.loads(manifest.read_text()) | {"version": 99})
    manifest.write_text(text)
    for operation in (engine.load, lambda directory: engine.convert("demo:small", directory)):
        with pytest.raises(engine.InputError, match="newer rayloupe"):
            operation(saved_directory)
    assert manifest.read_text() == text


def test_convert_replaces_only_a_saved_geometry(saved_directory):
    engine.convert("demo:small", saved_directory)
    assert engine.load(saved_directory).placed_volumes == 8879
    (saved_directory / "notes.txt").write_text("user data")
    with pytest.raises(engine.InputError, match="other than a rayloupe saved geometry"):
        engine.convert("demo:small", saved_directory)
    assert (saved_directory / "notes.txt").read_text() == "user data"


@pytest.fixture
def read_calls(monkeypatch, tmp_path):
    """Start with an empty geometry cache, and return a list with one entry for each GDML read."""
    calls = []
    read_gdml = gdml_reader.read_gdml

    def record_call(*arguments):
        calls.append(arguments)
        return read_gdml(*arguments)

    monkeypatch.setattr(gdml_reader, "read_gdml", record_call)
    kernel_directory = get_cache_directory("kernels")
    monkeypatch.setenv("RAYLOUPE_CACHE", str(tmp_path / "cache"))
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache/kernels").symlink_to(kernel_directory)
    return calls


def measure_entry_distance(path):
    return list_boundaries(engine.load(path), (-100, 0, 0), (1, 0, 0))[0][0]


def test_cache_is_invalidated_by_a_change_to_an_included_file(write_file, read_calls):
    doctype = '<!DOCTYPE gdml [<!ENTITY sizes SYSTEM "sizes.xml">]><gdml>'
    main_path = write_file(
        create_single_solid_gdml(format_box("s", "side"), define="&sizes;").replace(
            "<gdml>", doctype
        )
    )
    write_file('<constant name="side" value="20"/>', "sizes.xml")
    assert (
        measure_entry_distance(main_path),
        measure_entry_distance(main_path),
        len(read_calls),
    ) == (90, 90, 1)
    write_file('<constant name="side" value="40"/>', "sizes.xml")
    assert (
        measure_entry_distance(main_path),
        measure_entry_distance(main_path),
        len(read_calls),
    ) == (80, 80, 2)


def test_damaged_cache_entry_is_rebuilt(write_file, read_calls):
    path = write_file(create_single_solid_gdml(format_box("s", 20)))
    engine.load(path)
    next(get_cache_directory("geometry").glob("*/table_volumes.npy")).write_bytes(b"junk")
    assert (measure_entry_distance(path), measure_entry_distance(path), len(read_calls)) == (
        90,
        90,
        2,
    )


@pytest.mark.parametrize(("limit", "value"), [("MAX_ENTRIES", 3), ("MAX_BYTES", 20_000)])
def test_cache_size_is_bounded(write_file, read_calls, monkeypatch, limit, value):
    monkeypatch.setattr(cache, limit, value)
    for side in range(1, 9):
        engine.load(write_file(create_single_solid_gdml(format_box("s", side))))
    assert 1 <= len(list(get_cache_directory("geometry").iterdir())) <= 4


def test_unwritable_cache_does_not_prevent_loading(write_file, monkeypatch):
    monkeypatch.setenv("RAYLOUPE_CACHE", str(write_file("a file in place of a directory", "cache")))
    assert (
        engine.load(write_file(create_single_solid_gdml(format_box("s", 20)))).placed_volumes == 2
    )


@pytest.mark.parametrize("name", ["cuda/geometry/solids/locate.h", "engine/readers/gdml/nist.json"])
def test_source_digest_covers_every_input_of_the_tables(name, monkeypatch, tmp_path):
    def compute_digest():
        source_digest.get_source_digest.cache_clear()
        return source_digest.get_source_digest()

    original_digest = compute_digest()
    for directory in ("cuda", "engine"):
        shutil.copytree(source_digest.ROOT / directory, tmp_path / directory)
    with monkeypatch.context() as patch:
        patch.setattr(source_digest, "ROOT", tmp_path)
        copied_digest = compute_digest()
        (tmp_path / name).write_bytes((tmp_path / name).read_bytes() + b" ")
        edited_digest = compute_digest()
    assert compute_digest() == original_digest == copied_digest != edited_digest
