"""`trace`, on geometries whose boundary positions are known by construction."""

import math

import numpy as np
import pytest

from rayloupe import engine
from rayloupe.engine.readers.demo.markup import format_element
from support.gdml import (
    create_gdml,
    create_single_solid_gdml,
    format_boolean,
    format_box,
    format_physvol,
    format_volume,
)
from support.rays import list_boundaries


@pytest.fixture
def unit_cube(load_gdml):
    return load_gdml(create_single_solid_gdml(format_box("s", 1)))


def test_coincident_faces_are_one_boundary(load_gdml, backend):
    solids = [format_box("full", 20), format_box("half", 10, 20, 20)]
    volumes = [
        format_volume("Core", "half"),
        format_volume("Left", "full", format_physvol("Core", (5, 0, 0))),
        format_volume("Right", "full"),
    ]
    placements = [format_physvol("Left", (-10, 0, 0)), format_physvol("Right", (10, 0, 0))]
    geometry = load_gdml(create_gdml(solids, volumes, placements))
    boundaries = list_boundaries(geometry, (-50, 1, 2), (1, 0, 0), backend=backend)
    assert boundaries == [(30, "Left"), (40, "Core"), (50, "Right"), (70, "World")]


def test_nanometre_film_is_resolved_at_30_m(load_gdml, backend):
    solids = [format_box("pane", 2, 900, 900), format_box("film", 1e-6, 900, 900)]
    volumes = [
        format_volume("Film", "film"),
        format_volume("Pane", "pane", format_physvol("Film", (1 - 5e-7, 0, 0))),
    ]
    geometry = load_gdml(create_gdml(solids, volumes, [format_physvol("Pane", (30_000, 0, 0))]))
    boundaries = list_boundaries(geometry, (0, 0, 0), (1, 0, 0), backend=backend)
    assert boundaries == [(29_999, "Pane"), (30_000.999999, "Film"), (30_001, "World")]


@pytest.mark.parametrize("precision", ["float", "double"])
def test_flush_holes_and_joints_have_no_faces(load_gdml, backend, precision):
    solids = [
        format_box("slab", 100, 100, 10.96),
        format_element("tube", name="rod", rmax=10, z=10.96, deltaphi=7),
        format_boolean("subtraction", "plate", "slab", "rod", (0.1, 0, 0)),
        format_boolean("union", "s", "plate", "plate", (0, 0, 10.96)),
    ]
    geometry = load_gdml(create_single_solid_gdml(*solids))
    rng = np.random.default_rng(0)
    directions = np.column_stack([rng.uniform(-0.1, 0.1, (5000, 2)), np.ones(5000)])
    options = {"backend": backend, "precision": precision}
    through_hole = engine.trace(geometry, (0, 0, -20), directions, **options)
    assert (through_hole.after == "").all()
    through_joint = engine.trace(geometry, (30, 0, -5), directions, **options)
    expected = 21.44 * np.linalg.norm(directions, axis=1)
    assert through_joint.distance == pytest.approx(expected, abs=1e-4)


def test_ray_from_outside_enters_or_misses_world(unit_cube, backend):
    trace = engine.trace(unit_cube, (-60_000, 0, 0), [(2, 0, 0), (0, 1, 0)], backend=backend)
    assert trace.before.tolist() == ["", ""]
    assert trace.after.tolist() == ["World", ""]
    assert trace.distance.tolist() == [10_000, math.inf]
    assert trace.normal[0].tolist() == [1, 0, 0]


def test_thin_torus_has_accurate_minor_radius(load_gdml, backend):
    torus = format_element("torus", name="s", rmax=5, rtor=10_000, deltaphi=7)
    geometry = load_gdml(create_single_solid_gdml(torus))
    phi, theta = np.random.default_rng(0).uniform(0, math.tau, (2, 2000))
    centres = 10_000 * np.column_stack([np.cos(phi), np.sin(phi), 0 * phi])
    normals = centres / 10_000 * np.cos(theta)[:, None] + np.outer(np.sin(theta), (0, 0, 1))
    trace = engine.trace(geometry, centres + 100 * normals, -normals, backend=backend)
    assert trace.distance == pytest.approx(95, abs=1e-7)


@pytest.mark.slow
@pytest.mark.parametrize(
    "kinds", [["subtraction"], ["union"], ["union", "subtraction"]], ids="+".join
)
def test_booleans_have_no_depth_limit(load_gdml, backend, kinds):
    count = 3000
    operations = kinds * (count // len(kinds))
    solids = [format_box("b0", 2 * count + 20, 4, 1), format_box("peg", 1, 1, 3)]
    solids += [
        format_boolean(kind, f"b{i + 1}", f"b{i}", "peg", (2 * i - count, 0, 0))
        for i, kind in enumerate(operations)
    ]
    volumes = [format_volume("Thing", f"b{count}")]
    geometry = load_gdml(create_gdml(solids, volumes, [format_physvol("Thing")]))
    origins = np.column_stack([2 * np.arange(count) - count, np.zeros(count), np.full(count, 10)])
    trace = engine.trace(geometry, origins, (0, 0, -1), backend=backend)
    assert trace.distance.tolist() == [8.5 if kind == "union" else 50_010 for kind in operations]


def test_phi_division_assigns_each_copy_its_sector(load_gdml, backend):
    """Geant4 is not a valid reference for this: see support/random_repeats.py."""
    tube = format_element(
        "tube", name="t", rmin=10, rmax=50, z=10, startphi=20, deltaphi=100, aunit="deg"
    )
    reference = format_element("volumeref", ref="Wedge")
    division = format_element(
        "divisionvol", reference, axis="kPhi", number=4, offset=20, unit="deg"
    )
    volumes = [format_volume("Wedge", "t"), format_volume("Ring", "t", division)]
    geometry = load_gdml(create_gdml([tube], volumes, [format_physvol("Ring")]))
    angles = np.radians([10, 30, 50, 70, 90, 110, 130])
    points = 30 * np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])
    ids = engine.trace(geometry, points, (0, 0, 1), backend=backend).before_id
    assert ids.tolist() == [0, 1, 2, 3, 4, 5, 0]
    assert geometry.placed(4).path == "World_PV/Ring_PV/Wedge_PV#2"


def format_x_replica(logical, count, width, *extra_elements):
    along_axis = format_element(
        "replicate_along_axis",
        format_element("direction", x=1),
        format_element("width", value=width),
        *extra_elements,
    )
    reference = format_element("volumeref", ref=logical)
    return format_element("replicavol", reference, along_axis, number=count)


def test_replica_copies_are_slices_of_mother_solid(load_gdml, backend):
    replica = format_x_replica("Slice", 4, 25, format_element("offset", value=0))
    solids = [format_element("orb", name="ball", r=50), format_box("unused", 1)]
    volumes = [format_volume("Slice", "unused"), format_volume("Ball", "ball", replica)]
    geometry = load_gdml(create_gdml(solids, volumes, [format_physvol("Ball")]))
    actual = list_boundaries(geometry, (-100, 30, 0), (1, 0, 0), backend=backend)
    assert actual == [(60, "Slice"), (75, "Slice"), (100, "Slice"), (125, "Slice"), (140, "World")]


def test_ids_and_paths_work_beyond_32_bits(load_gdml, backend):
    solids = [format_box("b0", 1)]
    volumes = [format_volume("V0", "b0")]
    for level in range(1, 6):
        replica = format_x_replica(f"V{level - 1}", 100, 100.0 ** (level - 1))
        solids.append(format_box(f"b{level}", 100.0**level, 1, 1))
        volumes.append(format_volume(f"V{level}", f"b{level}", replica))
    geometry = load_gdml(create_gdml(solids, volumes, [format_physvol("V5")], world=2e10))
    assert geometry.placed_volumes == 1 + sum(100**level for level in range(6))
    trace = engine.trace(geometry, (5e9 - 0.5, 0, 0), (0, 1, 0), backend=backend)
    last_id = int(trace.before_id[0])
    assert last_id == geometry.placed_volumes - 1
    assert geometry.find(geometry.placed(last_id).path).id == last_id
    assert geometry.get_volume_indices(np.array([0, 1, last_id])).tolist() == [6, 5, 0]


@pytest.mark.parametrize(
    ("origin", "direction", "message"),
    [
        ((0, 0, 0), (0, 0, 0), "no direction"),
        ((0, math.nan, 0), (1, 0, 0), "finite"),
        ((0, 0, 0), (math.inf, 0, 0), "finite"),
        (np.zeros((2, 3)), np.ones((3, 3)), "2 origins but 3 directions"),
        (np.zeros((3, 2)), (1, 0, 0), r"shape \(N, 3\)"),
    ],
)
def test_invalid_rays_are_rejected(unit_cube, backend, origin, direction, message):
    with pytest.raises(engine.InputError, match=message):
        engine.trace(unit_cube, origin, direction, backend=backend)


def test_empty_input_gives_empty_trace(unit_cube, backend):
    trace = engine.trace(unit_cube, np.empty((0, 3)), np.empty((0, 3)), backend=backend)
    assert trace.distance.shape == trace.before.shape == (0,)
