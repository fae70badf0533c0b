"""Re-emission, sensors, surface types and deferred errors of the optical model."""

import weakref

import numpy as np
import pytest

from rayloupe import engine
from rayloupe.engine.optics.model import get_optical_model
from rayloupe.engine.optics.sensors import Sensors
from rayloupe.engine.readers.demo.markup import format_element
from support.gdml import format_physvol
from support.optics import (
    OpticalGeometryBuilder,
    create_beam_torch,
    create_point_torch,
    is_within_binomial_error,
)

SENSDET = format_element("auxiliary", auxtype="SensDet", auxvalue="photons")
PHOTON_COUNT = 4000


def create_world(builder, *placements):
    return builder.create_gdml(
        builder.add_block("Hall", builder.add_material("Air", RINDEX=1), 200, *placements)
    )


def count_hits(simulate, geometry, position, direction, **options):
    return len(
        simulate(geometry, create_beam_torch(PHOTON_COUNT, position, direction), **options).hit
    )


def test_gdml_reemission_is_ignored_with_a_warning(simulate):
    builder = OpticalGeometryBuilder()
    oil = builder.add_material(
        "Oil", RINDEX=1.5, ABSLENGTH=0.01, REEMISSIONPROB=0.8, SCINTILLATIONCOMPONENT1=1
    )
    with pytest.warns(UserWarning, match=r"gdml:\d+: material 'Oil': REEMISSIONPROB.*--reemission"):
        event = simulate(
            builder.create_detector_gdml(oil, 100), create_beam_torch(100), histories=True
        )
    assert event.summary["histories"] == {"TO AB": 100}


def test_detecting_border_covers_only_its_placement(simulate, load_gdml):
    builder = OpticalGeometryBuilder()
    tile = builder.add_block("Tile", "G4_Si", 10, SENSDET)
    builder.add_border(builder.add_surface(REFLECTIVITY=0, EFFICIENCY=0.25), "Hall", "covered")
    tiles = (
        format_physvol(tile, (0, 0, 20), name="covered_PV"),
        format_physvol(tile, (0, 0, -20), name="bare"),
    )
    geometry = load_gdml(create_world(builder, *tiles))
    assert is_within_binomial_error(
        count_hits(simulate, geometry, (0, 0, 0), (0, 0, 1)), PHOTON_COUNT, 0.25
    )
    assert count_hits(simulate, geometry, (0, 0, 0), (0, 0, -1)) == PHOTON_COUNT


@pytest.mark.parametrize("z", [-50, 50])
def test_detecting_border_covers_one_side_in_every_mother_copy(simulate, load_gdml, z):
    builder = OpticalGeometryBuilder()
    gas = builder.add_material("Gas", RINDEX=1)
    window = format_physvol(builder.add_block("Window", gas, 10), (10, 0, 0))
    cell = builder.add_block(
        "Cell", gas, 60, window, format_physvol(builder.add_block("Tile", gas, 10, SENSDET))
    )
    surface = builder.add_surface(REFLECTIVITY=0, TRANSMITTANCE=0.5, EFFICIENCY=0.5)
    builder.add_border(surface, "Window", "Tile")
    cells = (
        format_physvol(cell, (0, 0, cell_z), name=f"cell{i}") for i, cell_z in enumerate((-50, 50))
    )
    geometry = load_gdml(create_world(builder, *cells))
    assert is_within_binomial_error(
        count_hits(simulate, geometry, (20, 0, z), (-1, 0, 0)), PHOTON_COUNT, 0.25
    )
    assert count_hits(simulate, geometry, (-20, 0, z), (1, 0, 0)) == PHOTON_COUNT
    named_count = count_hits(simulate, geometry, (20, 0, z), (-1, 0, 0), sensors="Tile")
    assert is_within_binomial_error(named_count, PHOTON_COUNT, 0.75)


def test_detecting_border_on_a_replica_leaves_other_placements(simulate, load_gdml):
    builder = OpticalGeometryBuilder()
    tile = builder.add_block("Tile", "G4_Si", 10, SENSDET)
    axis = (
        format_element("direction", z=1),
        format_element("width", value=10),
        format_element("offset", value=0),
    )
    replica = format_element(
        "replicavol",
        format_element("volumeref", ref=tile),
        format_element("replicate_along_axis", *axis),
        number=2,
    )
    row = format_physvol(builder.add_block("Row", "G4_Si", (10, 10, 20), replica), (30, 0, 0))
    builder.add_border(builder.add_surface(REFLECTIVITY=0, EFFICIENCY=0.25), "Hall", "Tile")
    geometry = load_gdml(create_world(builder, row, format_physvol(tile, (-30, 0, 0), name="bare")))
    for z in (-5, 5):
        assert is_within_binomial_error(
            count_hits(simulate, geometry, (0, 0, z), (1, 0, 0)), PHOTON_COUNT, 0.25
        )
    assert count_hits(simulate, geometry, (0, 0, 0), (-1, 0, 0)) == PHOTON_COUNT


def test_mirrored_volume_loses_its_skin_but_keeps_sensdet(simulate, load_gdml):
    builder = OpticalGeometryBuilder()
    skin = builder.add_surface(REFLECTIVITY=0, EFFICIENCY=0.25)
    tile = builder.add_block("Tile", "G4_Si", 10, SENSDET, skin=skin)
    tiles = (
        format_physvol(tile, (0, 0, 20)),
        format_physvol(tile, (0, 0, -20), scale=(1, 1, -1), name="mirrored"),
    )
    geometry = load_gdml(create_world(builder, *tiles))
    with pytest.warns(UserWarning, match="mirrored volumes"):
        counts = [count_hits(simulate, geometry, (0, 0, 0), (0, 0, z)) for z in (1, -1)]
    assert is_within_binomial_error(counts[0], PHOTON_COUNT, 0.25) and counts[1] == PHOTON_COUNT


@pytest.mark.parametrize("globs", [(), ("*PMT*", "G4_*", "Water")])
def test_sensor_paths_resolve_to_the_sensor_table(globs):
    geometry = engine.load("demo:small")
    sensors = Sensors(geometry, globs)
    indices = np.random.default_rng(0).permutation(len(sensors))[:200]
    actual = [geometry.find(path).id for path in sensors.get_paths(indices)]
    assert actual == sensors.create_table()["placement"][indices].tolist()
    assert sensors.get_paths([]) == []


def create_wrapped_bar(**surface):
    builder = OpticalGeometryBuilder()
    glass = builder.add_material("Glass", RINDEX=1.5, ABSLENGTH=50)
    bar = builder.add_block("Bar", glass, 20, skin=builder.add_surface(**surface))
    return builder.create_detector_gdml(
        builder.add_material("Air", RINDEX=1), 100, format_physvol(bar)
    )


def test_glisur_metal_with_a_table_finish_is_a_mirror(simulate):
    gdml = create_wrapped_bar(model="glisur", finish="groundtyvekair", value=0.1, REFLECTIVITY=0.8)
    event = simulate(gdml, create_point_torch(1000), histories=True)
    flags = {flag for history in event.summary["histories"] for flag in history.split()}
    assert flags == {"TO", "SR", "SA", "AB"}


def test_dielectric_with_a_table_finish_is_ground_with_a_warning(simulate):
    def simulate_finish(finish):
        gdml = create_wrapped_bar(type="dielectric_dielectric", finish=finish, value=0.2)
        return simulate(gdml, create_point_torch(1000), histories=True).summary["histories"]

    with pytest.warns(UserWarning, match="etchedair has no defined result"):
        assert simulate_finish("etchedair") == simulate_finish("ground")


def test_type_without_an_optical_model_passes_photons_unchanged(simulate):
    with pytest.warns(UserWarning, match="type x_ray"):
        event = simulate(
            create_wrapped_bar(type="x_ray"), create_beam_torch(200, direction=(0.6, 0, 0.8))
        )
    assert len(event.hit) and np.allclose(event.hit[:, 1, :3], (0.6, 0, 0.8), atol=1e-6)


def test_schema_defaults_give_a_mirror(simulate):
    gdml = create_wrapped_bar(model="glisur", value=1).replace(' model="glisur"', "")
    assert simulate(gdml, create_point_torch(100)).summary["fates"]["AB"] == 100


def create_invalid_block(case):
    builder = OpticalGeometryBuilder()
    material = builder.add_material(
        "Glass", RINDEX=1.5, ABSLENGTH=-1 if case == "negative" else 777
    )
    skin = builder.add_surface(type="dielectric_LUT", model="LUT") if case == "table" else None
    block = builder.add_block(
        "Block", "Missing" if case == "undefined" else material, 10, skin=skin
    )
    gdml = builder.create_detector_gdml(
        builder.add_material("Air", RINDEX=1), 100, format_physvol(block, (0, 0, 20))
    )
    return gdml.replace("*eV 777", "*eV 30**m") if case == "overflow" else gdml


@pytest.mark.parametrize(
    ("case", "cause"),
    [
        ("negative", "ABSLENGTH must not be negative"),
        ("table", "dielectric_LUT needs measured data"),
        ("undefined", "Missing"),
        ("overflow", "matrix"),
    ],
)
def test_input_error_stops_only_photons_that_need_it(simulate, load_gdml, case, cause):
    geometry = load_gdml(create_invalid_block(case))
    assert count_hits(simulate, geometry, (0, 0, 0), (0, 0, -1)) == PHOTON_COUNT
    for position in ((0, 0, 0), (0, 0, 20)):
        with pytest.raises(engine.InputError, match=rf"test.gdml:\d+: .*{cause}"):
            simulate(geometry, create_beam_torch(100, position))


def test_invalid_scintillation_property_does_not_stop_a_torch(simulate):
    builder = OpticalGeometryBuilder()
    oil = builder.add_material("Oil", RINDEX=1.5, SCINTILLATIONCOMPONENT1=-1)
    assert len(simulate(builder.create_detector_gdml(oil, 100), create_beam_torch(10)).hit) == 10


def test_geometry_with_an_omitted_volume_does_not_simulate(simulate, load_gdml):
    builder = OpticalGeometryBuilder()
    gdml = create_world(builder, format_physvol(builder.add_block("Block", "G4_Fe", 7)))
    geometry = load_gdml(gdml.replace('x="7"', 'x="unknown"'), keep_going=True)
    with pytest.raises(engine.InputError, match=r"omitted volume.*'Block'"):
        simulate(geometry, create_beam_torch(10))


def test_cached_model_does_not_keep_geometry_alive(write_file, backend):
    geometry = engine.load(write_file(create_wrapped_bar()))
    arguments = get_optical_model(geometry, ["Bar"], backend).arguments
    assert get_optical_model(geometry, ["Bar"], backend).arguments is arguments
    reference = weakref.ref(geometry)
    del geometry
    assert reference() is None
