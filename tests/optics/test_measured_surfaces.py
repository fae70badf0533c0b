"""LUT, DAVIS, dichroic and coated surfaces against Geant4, and the handling of their data files."""

import gzip
import json
import os
import pickle
import zlib
from pathlib import Path

import numpy as np
import pytest

from rayloupe import engine
from rayloupe.engine.backends.structs import get_constants
from rayloupe.engine.optics.config import PhysicsConfig
from rayloupe.engine.optics.measured import data_files
from rayloupe.engine.optics.model import get_optical_model
from support.gdml import format_physvol
from support.measured_surfaces import DICHROIC_TEXT, compute_hit_histograms, create_measured_cases
from support.optics import (
    OpticalGeometryBuilder,
    compute_histogram_p_value,
    create_beam_torch,
    is_within_binomial_error,
)
from support.rays import DATA
from support.requirements import skip_or_fail

MIN_P_VALUE = 1e-4
CASES = create_measured_cases()
ANALYTIC_NAMES = [name for name in CASES if name.startswith(("dichroic", "coated"))]
# Parsing a DAVIS table takes seconds, so the other finishes run only in a fuzzing session.
QUICK_DAVIS_NAMES = ("Rough_LUT", "Rough_LUT-plate", "RoughTeflon_LUT", "Detector_LUT")
TABLE_NAMES = [
    name
    for name in CASES
    if name not in ANALYTIC_NAMES
    and ("_LUT" not in name or name in QUICK_DAVIS_NAMES or os.environ.get("RAYLOUPE_TEST_FUZZ"))
]


@pytest.fixture(scope="module")
def geant4_answers():
    return json.loads(gzip.decompress((DATA / "geant4/surfaces.json.gz").read_bytes()))


@pytest.fixture
def without_data(monkeypatch, tmp_path):
    monkeypatch.delenv("G4REALSURFACEDATA", raising=False)
    monkeypatch.delenv("G4DICHROICDATA", raising=False)
    monkeypatch.setenv("GEANT4_DATA_DIR", str(tmp_path / "absent"))
    monkeypatch.setattr(data_files, "_list_installation_prefixes", list)


@pytest.fixture
def real_surface_data(without_data, monkeypatch):
    monkeypatch.setenv("GEANT4_DATA_DIR", os.environ.get("RAYLOUPE_TEST_GEANT4", "absent"))
    try:
        data_files.find_real_surface_directory()
    except engine.InputError:
        skip_or_fail("set RAYLOUPE_TEST_GEANT4 to a Geant4 prefix with the RealSurface data set")


@pytest.fixture
def dichroic_path(without_data, monkeypatch, write_file):
    path = write_file(DICHROIC_TEXT, "filter.dat")
    monkeypatch.setenv("G4DICHROICDATA", str(path))
    return path


def assert_case_matches_geant4(simulate, name, reference):
    gdml, torch, overrides = CASES[name]
    event = simulate(gdml, torch, overrides=overrides, histories=True)
    assert set(event.summary["fates"]) == {"AB", "SA", "SD", "MI"}
    histograms = compute_hit_histograms(event.hit[:, 1, :3], event.hit[:, 2, :3], event.hit_time)
    p_values = {"histories": engine.compare(event, reference)["p"]}
    for key, actual in histograms.items():
        p_values[key] = compute_histogram_p_value(actual, reference["histograms"][key])
    assert min(p_values.values()) > MIN_P_VALUE, p_values


@pytest.mark.slow
@pytest.mark.parametrize("name", TABLE_NAMES)
def test_finish_matches_geant4(simulate, real_surface_data, geant4_answers, name):
    assert_case_matches_geant4(simulate, name, geant4_answers[name])


@pytest.mark.parametrize("name", ANALYTIC_NAMES)
def test_filter_or_coating_matches_geant4(simulate, dichroic_path, geant4_answers, name):
    assert_case_matches_geant4(simulate, name, geant4_answers[name])


@pytest.mark.slow
@pytest.mark.parametrize("name", ["lut_crystal", "davis_crystal"])
def test_wrapped_crystal_matches_geant4(simulate, real_surface_data, reference_data, name):
    stem = reference_data / "surfaces" / name
    event = simulate(f"{stem}.gdml", f"{stem}.source.json", histories=True)
    reference = json.loads(stem.with_suffix(".g4.json").read_text())
    assert engine.compare(event, reference)["p"] > MIN_P_VALUE
    for fate, statistics in reference["final"].items():  # MI counts the leaks at the edges
        difference = event.summary["fates"][fate] - statistics["count"]
        assert abs(difference) < 4 * np.sqrt(2 * statistics["count"]), fate


def create_plate_gdml(*attributes, **properties):
    """Return a detecting tank of air, with a glass half above z = 0 and a surface at its face."""
    builder = OpticalGeometryBuilder()
    surface = builder.add_surface(*attributes, **properties)
    glass = builder.add_block("Glass", builder.add_material("Glass", RINDEX=1.69), (100, 100, 50))
    builder.add_border(surface, "Tank", "Glass")
    air = builder.add_material("Air", RINDEX=1)
    return builder.create_detector_gdml(air, 100, format_physvol(glass, (0, 0, 25))), surface


def create_upward_beam(count=20_000, degrees=0, wavelength=420):
    angle = np.radians(degrees)
    return create_beam_torch(count, (0, 0, -1), (np.sin(angle), 0, np.cos(angle)), wavelength)


def test_quarter_wave_coating_cancels_the_reflection(simulate):
    gdml, surface = create_plate_gdml("dielectric_dielectric")
    coating = {"type": "coated", "COATEDRINDEX": 1.3, "COATEDTHICKNESS": "100 nm"}
    overrides = {f"{surface}.{key}": value for key, value in coating.items()}
    for wavelength, reflectance in ((520, 0), (260, (0.69 / 2.69) ** 2)):
        event = simulate(gdml, create_upward_beam(wavelength=wavelength), overrides=overrides)
        assert is_within_binomial_error(len(event.hit), 20_000, reflectance)


@pytest.mark.parametrize(
    ("degrees", "wavelength", "transmittance"),
    [(0, 430, 0.475), (34.6, 420, 0.6), (14, 440, 0.87), (88, 300, 0.3)],
)
def test_dichroic_table_is_interpolated_at_whole_degrees(
    simulate, dichroic_path, degrees, wavelength, transmittance
):
    dichroic_path.write_bytes(b"\xef\xbb\xbf" + DICHROIC_TEXT.replace("\n", " \r\n").encode())
    gdml, _ = create_plate_gdml("dielectric_dichroic", model="dichroic")
    event = simulate(gdml, create_upward_beam(degrees=degrees, wavelength=wavelength))
    assert is_within_binomial_error(len(event.hit), 20_000, 1 - transmittance)


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        (("dielectric_LUT", "groundtyvekair"), "RealSurface was not found. Set G4REALSURFACEDATA"),
        (("dielectric_LUTDAVIS", "Rough_LUT"), "RealSurface was not found"),
        (("dielectric_LUT", "groundair"), "none for finish groundair, but only for polished"),
        (("dielectric_LUTDAVIS", "ground"), "none for finish ground, but only for Rough_LUT"),
        (("dielectric_dichroic",), "G4DICHROICDATA is not set"),
    ],
)
def test_absent_data_is_an_error_that_names_the_surface(
    simulate, without_data, attributes, message
):
    gdml, surface = create_plate_gdml(*attributes)
    with pytest.raises(engine.InputError, match=rf"test.gdml:\d+: .*'{surface}'.*{message}"):
        simulate(gdml, create_upward_beam(10))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "expected 3 finite numbers"),
        (DICHROIC_TEXT[:-10], "N=4, M=3"),
        ("0 1e30 1e30 1 2", "M rows of N percentages"),
        (DICHROIC_TEXT.replace("380", "480"), "wavelengths must be in ascending order"),
        (DICHROIC_TEXT.replace("85", "nan"), "finite numbers"),
        (DICHROIC_TEXT.replace("85", "8,5"), "not a table of numbers"),
    ],
)
def test_invalid_dichroic_file_is_reported(simulate, dichroic_path, text, message):
    dichroic_path.write_text(text)
    with pytest.raises(engine.InputError, match=f"filter.dat: .*{message}"):
        simulate(create_plate_gdml("dielectric_dichroic")[0], create_upward_beam(10))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "No such file"),
        (zlib.compress(b"1 " * 151_515)[:-9], "not a table of numbers"),
        (zlib.compress(b"1 2"), "expected 151,515 finite numbers, got 2"),
        (zlib.compress(b"0 " * 151_515), "no direction has a probability"),
    ],
    ids=["absent", "truncated", "short", "zero"],
)
def test_invalid_lut_file_is_reported(simulate, monkeypatch, tmp_path, content, message):
    monkeypatch.setenv("G4REALSURFACEDATA", str(tmp_path))
    if content:
        (tmp_path / "GroundTyvek.z").write_bytes(content)
    with pytest.raises(engine.InputError, match=f"GroundTyvek.z: {message}"):
        simulate(create_plate_gdml("dielectric_LUT", "groundtyvekair")[0], create_upward_beam(10))


def test_data_set_is_found_beside_geant4_config(monkeypatch, write_file, tmp_path):
    monkeypatch.delenv("G4REALSURFACEDATA", raising=False)
    monkeypatch.setenv("GEANT4_DATA_DIR", str(tmp_path / "absent"))
    write_file("", "g4/bin/geant4-config").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "g4/bin"))
    paths = [write_file("", f"g4/share/Geant4-11/data/RealSurface2.{n}/README") for n in (2, 10)]
    assert data_files.find_real_surface_directory() == paths[1].parent


def test_damaged_cache_entry_is_replaced(monkeypatch, write_file, tmp_path):
    monkeypatch.setenv("RAYLOUPE_CACHE", str(tmp_path))
    monkeypatch.setattr(data_files, "MIN_CACHED_BYTES", 0)
    path = write_file(zlib.compress(b"1.5 " * 1000), "table.z")
    data_files.read_numbers(path, 1000)
    (entry,) = Path(tmp_path, "surfaces").iterdir()
    entry.write_bytes(entry.read_bytes().replace(np.float32(1.5).tobytes(), bytes(4), 1))
    assert (data_files.read_numbers(path, 1000) == 1.5).all()


def test_pickled_physics_needs_no_data_file(load_gdml, backend, dichroic_path):
    physics = PhysicsConfig.from_arguments()
    gdml, _ = create_plate_gdml("dielectric_dichroic")
    physics.get_optical_model(load_gdml(gdml), backend)
    worker_physics = pickle.loads(pickle.dumps(physics))
    dichroic_path.unlink()
    assert not worker_physics.get_optical_model(load_gdml(gdml), backend).errors
    assert get_optical_model(load_gdml(gdml), (), backend).errors


def test_changed_data_file_changes_the_result_and_the_digest(
    simulate, load_gdml, dichroic_path, tmp_path
):
    geometry = load_gdml(create_plate_gdml("dielectric_dichroic")[0])
    options = {"output": tmp_path / "event", "overwrite": True}
    first_summary = simulate(geometry, create_upward_beam(100), **options).summary
    dichroic_path.write_text("0 2 2 300 500 0 90 0 0 0 0")
    second_summary = simulate(geometry, create_upward_beam(100), **options).summary
    assert first_summary["fates"]["SD"] < second_summary["fates"]["SD"] == 100
    assert first_summary["inputs"] != second_summary["inputs"]


def test_only_the_surface_types_in_use_are_compiled(load_gdml, backend, dichroic_path):
    for surface_type, expected in (("metal", 0), ("dichroic", get_constants()["USES_DICHROIC"])):
        geometry = load_gdml(create_plate_gdml(f"dielectric_{surface_type}")[0])
        assert get_optical_model(geometry, (), backend).features == expected


def test_property_that_the_type_ignores_gets_a_warning(simulate, dichroic_path):
    gdml, _ = create_plate_gdml("dielectric_dichroic", REFLECTIVITY=0.5)
    with pytest.warns(UserWarning, match="REFLECTIVITY has no effect with type dielectric_dich"):
        simulate(gdml, create_upward_beam(10))
