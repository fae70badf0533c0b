"""`simulate`: reproducibility, sensors, consistency of the outputs, and errors in the optics."""

import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from rayloupe import engine
from rayloupe.engine.events import histories
from rayloupe.engine.optics import model
from rayloupe.engine.readers.demo.markup import format_element
from rayloupe.engine.transport import track_pool
from support.gdml import format_physvol
from support.optics import (
    HC,
    OpticalGeometryBuilder,
    create_beam_torch,
    create_point_torch,
    is_within_binomial_error,
)

SENSDET_TAG = format_element("auxiliary", auxtype="SensDet", auxvalue="photons")
DETECTED_FLAG_BIT = 64


def is_bit_identical(first, second):
    return first.tobytes() == second.tobytes()


@pytest.mark.slow
def test_results_do_not_depend_on_batches_launches_or_threads(simulate, monkeypatch, backend):
    options = {"torch": create_point_torch(30_000), "seed": 5, "histories": True, "record": 700}
    expected = simulate("demo:small", **options)
    events = [simulate("demo:small", slice=size, **options) for size in (333, 4096)]
    if backend.name == "cpu":
        for thread_count in (1, 7):
            events.append(
                engine.simulate("demo:small", backend="cpu", threads=thread_count, **options)
            )
    monkeypatch.setattr(track_pool, "FIRST_LAUNCH_STEPS", 1)
    monkeypatch.setattr(backend, "launch_seconds", 0)
    events.append(simulate("demo:small", **options))
    for event in events:
        for name in ("hit", "hit_sensor", "record", "seq"):
            assert is_bit_identical(getattr(event, name), getattr(expected, name)), name
        assert event.summary["histories"] == expected.summary["histories"]


def test_hits_are_in_photon_order(simulate):
    event = simulate("demo:small", create_point_torch(30_000), seed=5)
    assert (np.diff(event.hit.view(np.int32)[:, 3, 2]) > 0).all()


@pytest.mark.parametrize("changed", [{"seed": 6}, {"event_number": 1}])
def test_seed_and_event_number_change_the_hits(simulate, changed):
    options = {"torch": create_point_torch(3000), "seed": 5}
    original = simulate("demo:small", **options)
    event = simulate("demo:small", **options | changed)
    assert not is_bit_identical(event.hit[:9], original.hit[:9])


def test_records_sequences_and_hits_are_consistent(simulate):
    event = simulate(
        "demo:small", create_point_torch(3000), record=3000, histories=True, event_number=9
    )
    flag_bits = event.record.view(np.uint32)[:, :, 3, 0]
    nibbles = event.seq[:, 0, :, None] >> np.arange(0, 64, 4, dtype=np.uint64) & np.uint64(15)
    assert (np.frexp(flag_bits)[1] == nibbles.reshape(-1, 32)).all()

    last_points = event.record[np.arange(3000), (flag_bits > 0).sum(axis=1) - 1]
    detected = last_points[last_points.view(np.uint32)[:, 3, 0] == DETECTED_FLAG_BIT]
    fits_in_record = np.isin(event.hit.view(np.uint32)[:, 3, 2], detected.view(np.uint32)[:, 3, 2])
    assert is_bit_identical(detected[:, 0], event.hit[fits_in_record, 0])
    assert fits_in_record.mean() > 0.99
    assert len(event.hit) == event.summary["fates"]["SD"]
    assert (event.hit_sensor["event"] == 9).all()


def test_hit_identifies_sensor_with_large_copy_number(simulate):
    geometry = engine.load("demo:sphere")
    event = simulate(geometry, create_point_torch(20_000))
    copies = event.hit_sensor["copy"]
    assert copies.max() > 300_000
    assert (event.hit.view(np.uint32)[:, 3, 1] == copies + 1).all()
    for row in (0, int(copies.argmax())):
        cathode = geometry.placed(int(event.hit_sensor["placement"][row]))
        assert f"_PMT_pv{copies[row]}/" in cathode.path
        assert cathode.path.endswith("cathode_pv")
        assert np.linalg.norm(event.hit[row, 0, :3] - cathode.matrix[:, 3]) < 250


def test_time_bin_counts_match_stored_hits(simulate):
    torch = create_point_torch(30_000)
    stored = simulate("demo:small", torch)
    counted = simulate("demo:small", torch, hits="counts", time_bins=(8, 16, 32), slice=7000)
    rows = np.searchsorted(counted.sensor["placement"], stored.hit_sensor["placement"])
    fields = ["placement", "copy"]
    assert (counted.sensor[fields][rows] == stored.hit_sensor[fields]).all()

    bins = np.searchsorted(np.arange(16, 33, 2), stored.hit[:, 0, 3], "right")
    expected = np.zeros_like(counted.sensor_time)
    np.add.at(expected, (rows, bins), 1)
    assert (counted.sensor_time == expected).all()
    assert (counted.sensor["hits"] == expected.sum(axis=1)).all()
    assert not len(counted.hit)


def create_tiles_gdml(*tags, **properties):
    """Return two tiles on the z axis: `near` with copy number 7, and `far` with 8."""
    builder = OpticalGeometryBuilder()
    material = builder.add_material("Clear", **properties) if properties else "G4_Si"
    tile = builder.add_block("Tile", material, 10, *tags)
    near = format_physvol(tile, (0, 0, 20), name="near", copynumber=7)
    far = format_physvol(tile, (0, 0, 40), name="far", copynumber=8)
    air = builder.add_material("Air", RINDEX=1)
    return builder.create_gdml(builder.add_block("Hall", air, 200, near, far))


@pytest.mark.parametrize(
    ("gdml", "sensors", "expected_copy"),
    [
        pytest.param(create_tiles_gdml(SENSDET_TAG), (), 7, id="tag"),
        pytest.param(create_tiles_gdml(), "G4_Si", 7, id="material"),
        pytest.param(create_tiles_gdml(RINDEX=1), "*/far", 8, id="path"),
    ],
)
def test_sensors_are_selected_by_tag_or_glob(simulate, gdml, sensors, expected_copy):
    event = simulate(gdml, create_beam_torch(10), sensors=sensors)
    assert event.hit_sensor["copy"].tolist() == [expected_copy] * 10


def test_sensor_does_not_detect_reflected_photons(simulate):
    event = simulate(create_tiles_gdml(SENSDET_TAG, RINDEX=3), create_beam_torch(20_000))
    assert is_within_binomial_error(len(event.hit), 20_000, 0.75)


def test_tagged_scintillator_is_not_a_sensor(simulate):
    gdml = create_tiles_gdml(SENSDET_TAG, RINDEX=1, SCINTILLATIONCOMPONENT1=1)
    with pytest.warns(UserWarning, match="light passes through"):
        assert not len(simulate(gdml, create_beam_torch(10)).hit)


def test_missing_optics_are_reported_before_the_run(load_gdml):
    builder = OpticalGeometryBuilder()
    geometry = load_gdml(builder.create_gdml(builder.add_block("Opaque", "G4_Fe", 10)))

    def interrupt(*_):
        raise KeyboardInterrupt

    with pytest.warns(UserWarning) as caught, pytest.raises(KeyboardInterrupt):
        engine.simulate(geometry, torch=create_point_torch(), progress=interrupt)
    message_starts = [str(warning.message)[:18] for warning in caught]
    assert message_starts == ["no material has a ", "there is no sensor"]


@pytest.mark.parametrize(
    ("surface_properties", "material_properties", "message"),
    [
        ({"type": "dielectric_LUT", "model": "LUT"}, {}, "dielectric_LUT needs measured data"),
        ({"FILM1_REALRINDEX": 2}, {}, "polished dielectric_dielectric"),
        (
            {"type": "dielectric_dielectric", "FILM1_REALRINDEX": 2},
            {},
            "FILM1_THICKNESS is required",
        ),
        ({}, {"RINDEX": 0}, "'Glass': RINDEX must be positive"),
        ({}, {"ABSLENGTH": -1}, "ABSLENGTH must not be negative"),
        ({}, {"MIEHG": 10}, "MIEHG_FORWARD is required"),
        ({}, {"WLSABSLENGTH": 1, "WLSCOMPONENT": 1}, "WLSTIMECONSTANT is required"),
        ({}, {"REEMISSIONPROB": 0.5}, "needs a spectrum"),
        ({}, {"REEMISSIONTIMECONSTANT": [1e99]}, r"must be from 0 to 1e\+30, got 1e\+99"),
        ({"value": 1e99}, {}, r"value must be from 0 to 1e\+30"),
    ],
)
def test_invalid_optics_raise_input_error(
    load_gdml, surface_properties, material_properties, message
):
    builder = OpticalGeometryBuilder()
    glass = builder.add_material("Glass", **{"RINDEX": 1.5} | material_properties)
    block = builder.add_block("Block", glass, 10, skin=builder.add_surface(**surface_properties))
    gdml = builder.create_gdml(block)
    with pytest.raises(engine.InputError, match=message):
        engine.simulate(load_gdml(gdml), torch=create_point_torch(), reemission=True)


# The Rayleigh scattering of a material named Water depends on the 8th power of its RINDEX.
@pytest.mark.parametrize("material_name", ["Water", "Oil"])
def test_huge_property_values_are_treated_as_infinite(simulate, material_name):
    def simulate_with(huge_value):
        builder = OpticalGeometryBuilder()
        wavelength = 1 / huge_value
        rindex = [(9000, 5e-324), (3000, 1.33), (2000, 1.33), (50, 1.33), (wavelength, huge_value)]
        material = builder.add_material(material_name, RINDEX=rindex, ABSLENGTH=huge_value)
        gdml = builder.create_detector_gdml(material, 100)
        gdml = gdml.replace(f"{HC / wavelength!r}*eV", str(huge_value))
        return simulate(gdml, create_point_torch(1000))

    expected = simulate_with(1e30)
    actual = simulate_with(1e305)
    assert len(actual.hit) == 1000
    assert is_bit_identical(actual.hit, expected.hit)


@pytest.mark.slow
def test_histories_are_all_counted_when_the_hash_table_fills(simulate, monkeypatch):
    builder = OpticalGeometryBuilder()
    paint = builder.add_surface(finish="ground", REFLECTIVITY=0.99, SPECULARSPIKECONSTANT=0.5)
    air = builder.add_material("Air", RINDEX=1)
    gdml = builder.create_gdml(builder.add_block("Cell", air, 10, skin=paint))
    monkeypatch.setattr(histories, "MAX_LISTED_HISTORIES", 1000)
    summary = simulate(gdml, create_point_torch(400_000), histories=True, max_steps=10**4).summary
    assert summary["other"] + sum(summary["histories"].values()) == 400_000
    assert min(summary["histories"].values()) >= summary["min_count"] > 1
    assert is_within_binomial_error(summary["histories"]["TO SR DR SA"], 400_000, 0.495**2 * 0.01)


@pytest.mark.slow
@pytest.mark.parametrize("geometry", ["small_sphere/small_sphere.gdml", "small_sphere/CSGFoundry"])
def test_histories_match_opticks_for_its_genstep(simulate, opticks_files, geometry):
    expected = engine.load_event(opticks_files / "small_sphere_event")
    gensteps = np.repeat(expected.genstep, 50, axis=0)
    actual = simulate(opticks_files / geometry, gensteps=gensteps, histories=True)
    comparison = engine.compare(actual, expected)
    assert comparison["p"] > 1e-4
    assert comparison["ndf"] >= 4


def test_large_array_is_copied_to_host_unchanged(backend):
    expected = np.random.default_rng(0).integers(0, 2**32, (5_000_003, 2), np.uint32)
    device_array = backend.to_device(expected)
    assert np.array_equal(backend.to_host(device_array), expected)
    words = backend.to_host_async(device_array.reshape(-1).view(np.uint8), np.uint64)
    assert np.array_equal(np.asarray(words), expected.view(np.uint64).ravel())


def test_optical_model_does_not_capture_warnings_of_other_threads(load_gdml, backend, monkeypatch):
    create_sensors = model.Sensors

    def warn_and_create_sensors(*arguments):
        with ThreadPoolExecutor(1) as executor:
            executor.submit(warnings.warn, "from another thread").result()
        return create_sensors(*arguments)

    monkeypatch.setattr(model, "Sensors", warn_and_create_sensors)
    builder = OpticalGeometryBuilder()
    material = builder.add_material("Clear", RINDEX=1)
    geometry = load_gdml(builder.create_gdml(builder.add_block("Cell", material, 10)))
    with pytest.warns(UserWarning, match="from another thread"):
        optics = model.get_optical_model(geometry, (), backend)
    assert optics.warnings == [model.NO_SENSOR_MESSAGE]
