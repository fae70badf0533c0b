"""Overlap depths and witnesses, against constructed cases and Geant4's reports."""

import csv
import json
import re

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from rayloupe import engine
from rayloupe.engine.readers.demo.markup import format_element
from support.gdml import create_gdml, format_box, format_physvol, format_pose, format_volume
from support.overlap_fixtures import (
    OverlapSceneBuilder,
    add_overlap_cases,
    create_tilted_modules,
    to_gdml_angles,
)
from support.random_gdml import COMPOSITES, PRIMITIVES, RandomSolidGenerator
from support.random_repeats import format_replica

GEOMETRIES_WITH_OVERLAPS = """
    bmn charge_exchange dune_fd_1x2x6 epic_pfrich g01_matrices_loops g01_scale g4vg_solids
    ldmx/detector legend200 microboone overlap_boxes
""".split()


def get_label(path):
    return path.rpartition("/")[2]


def get_depths_by_pair(report):
    """Return the depth of each overlap, by the pair name of an OverlapSceneBuilder."""
    depths = {
        get_label(overlap.a).partition(".")[0]: overlap.depth_mm for overlap in report.overlaps
    }
    assert len(depths) == len(report.overlaps)
    return depths


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_overlaps_have_expected_depths_and_contacts_are_not_reported(seed, load_gdml, backend):
    scene = OverlapSceneBuilder(seed)
    for depth in (0, scene.rng.uniform(0.002, 0.006), scene.rng.uniform(0.02, 0.6)):
        add_overlap_cases(scene, depth)
    depths = get_depths_by_pair(engine.overlaps(load_gdml(scene.create_gdml()), backend=backend))
    assert depths == pytest.approx(scene.expected_depths, rel=0.01)
    assert list(depths.values()) == sorted(depths.values(), reverse=True)


@pytest.mark.slow
def test_five_overlaps_are_found_among_ten_thousand_tilted_modules(load_gdml, backend):
    text, expected_pairs = create_tilted_modules(seed=1)
    overlaps = engine.overlaps(load_gdml(text), backend=backend).overlaps
    assert {(get_label(overlap.a), get_label(overlap.b)) for overlap in overlaps} == expected_pairs
    assert [overlap.depth_mm for overlap in overlaps] == pytest.approx([0.02] * 5, rel=0.01)
    assert {overlap.group for overlap in overlaps} == {0}


def format_placement_record(geometry, placement):
    matrix = placement["matrix"]
    scale = (1, 1, np.sign(np.linalg.det(matrix[:, :3])))
    angles = to_gdml_angles(Rotation.from_matrix(matrix[:, :3] * scale))
    return format_physvol(geometry.volumes[placement["volume"]].name, matrix[:, 3], angles, scale)


@pytest.mark.slow
def test_small_sphere_embedded_in_any_solid_has_expected_depth(load_gdml, backend):
    """Rays, which share no code with the depth search, position the spheres. Half only touch."""
    radius, depth, rays_per_solid = 0.05, 0.004, 20
    generator = RandomSolidGenerator(5)
    logicals = [
        generator.add_volume(generator.add_random_solid(kind)) for kind in PRIMITIVES + COMPOSITES
    ]
    geometry = load_gdml(generator.create_gdml(logicals))
    daughters = geometry.get_daughters(len(geometry.volumes) - 1)

    rng = np.random.default_rng(5)
    targets = np.repeat(daughters["matrix"][:, :, 3], rays_per_solid, axis=0)
    directions = Rotation.random(len(targets), rng).apply((0, 0, 1))
    origins = targets - 400 * directions + rng.uniform(-20, 20, targets.shape)
    trace = engine.trace(geometry, origins, directions, backend=backend)
    hits = np.flatnonzero(trace.distance < 500)
    centres = origins[hits] + trace.distance[hits, None] * directions[hits]
    centres -= (radius - depth * (hits % 2))[:, None] * trace.normal[hits]

    placements = [format_placement_record(geometry, daughter) for daughter in daughters]
    placements += [
        format_physvol("Bead", centre, name=f"bead{index}")
        for index, centre in zip(hits, centres, strict=True)
    ]
    text = create_gdml(
        [*generator.solids, format_element("orb", name="bead", r=radius)],
        [format_volume("Bead", "bead"), *generator.volumes],
        placements,
        define="\n".join(generator.defines),
    )
    overlaps = engine.overlaps(load_gdml(text), backend=backend).overlaps
    depths = {get_label(overlap.b): overlap.depth_mm for overlap in overlaps}
    assert len(depths) > 200
    assert depths == pytest.approx({f"bead{index}": depth for index in hits if index % 2}, rel=0.05)


def test_coincident_enclosed_and_hollow_solids_have_expected_depths(load_gdml, backend):
    scene = OverlapSceneBuilder(0)
    block = scene.add_box(900, 700, 500)
    grain = scene.add_solid("orb", r=0.01)
    pipe = scene.add_tube(80, 900, rmin=79)
    mesh = scene.add_torus_mesh(60, 9)
    scene.add_pair("coincident_boxes", 250, block, block)
    scene.add_pair("coincident_pipes", 0.5, pipe, pipe)
    scene.add_pair("coincident_meshes", 8.85, mesh, mesh)
    scene.add_pair("enclosed", 50.01, block, grain, (400, 0, 0))
    scene.add_pair("outside_mother", 550.01, block, grain, (1000, 0, 0), is_daughter=True)
    scene.add_pair("in_bore", 0, pipe, grain)
    scene.add_pair("filled", 0, pipe, pipe, is_daughter=True)
    scene.add_pair("filled_mesh", 0, mesh, mesh, is_daughter=True)
    hollow = scene.add_boolean("subtraction", block, scene.add_solid("orb", r=0.3), (111, 77, -55))
    scene.add_pair("cavity", 0.3, hollow, scene.add_box(800, 600, 400), is_daughter=True)
    joined = scene.add_boolean("union", block, block, (900, 0, 0))
    scene.add_pair("across_joint", 0, joined, block, (450, 0, 0), is_daughter=True)
    sheet, film = scene.add_box(999, 999, 0.5), scene.add_box(999, 1e-4, 999)
    scene.add_pair("film", 0.25, sheet, film, (3, 5, 7))
    depths = get_depths_by_pair(engine.overlaps(load_gdml(scene.create_gdml()), backend=backend))
    assert depths == pytest.approx(scene.expected_depths, rel=0.02)


@pytest.fixture
def crates(load_gdml):
    """Three mirrored copies of a volume whose two daughters overlap by 0.1 mm."""
    daughters = [
        format_physvol("Cube", (0, 0, 0), name="left"),
        format_physvol("Cube", (9.9, 0, 0), name="right"),
    ]
    solids = [format_box("cube", 10), format_box("crate", 50)]
    volumes = [format_volume("Cube", "cube"), format_volume("Crate", "crate", *daughters)]
    placements = [
        format_physvol("Crate", (4e4, 0, 200 * i), (0.3, 0.5, 0.7), (1, 1, -1), name=f"c{i}")
        for i in range(3)
    ]
    return load_gdml(create_gdml(solids, volumes, placements))


def test_witness_is_inside_both_volumes_of_first_copy(crates, backend):
    (overlap,) = engine.overlaps(crates, backend=backend).overlaps
    assert (overlap.kind, overlap.copies) == ("sibling", 3)
    assert (overlap.a, overlap.b) == ("World_PV/c0/left", "World_PV/c0/right")
    for path in (overlap.a, overlap.b):
        matrix = crates.find(path).matrix
        local_point = np.linalg.solve(matrix[:, :3], overlap.point - matrix[:, 3])
        assert np.abs(local_point).max() < 5 - overlap.width_mm / 2.01
    assert abs(matrix[:, 0] @ overlap.normal) == pytest.approx(1)


def test_within_restricts_check_to_one_copy(crates, backend):
    (overlap,) = engine.overlaps(crates, within="c2", backend=backend).overlaps
    assert (overlap.a, overlap.copies) == ("World_PV/c2/left", 1)


def test_overlap_below_tolerance_is_not_reported(crates, backend):
    assert not engine.overlaps(crates, tolerance=0.11, backend=backend).overlaps


def test_overlaps_in_replicas_and_assemblies_are_reported(load_gdml, backend):
    assembly = format_element(
        "assembly",
        format_physvol("Cube", (0, 0, 0)),
        format_physvol("Cube", (0, 9, 0)),
        name="Group",
    )
    solids = [format_box("cube", 10), format_box("row", 40, 10, 10)]
    volumes = [
        format_volume("Cube", "cube"),
        format_volume("Slice", "cube", format_physvol("Cube", (0.2, 0, 0))),
        format_volume("Row", "row", format_replica("Slice", "x", count=4, width=10)),
        assembly,
    ]
    placements = [format_physvol("Row"), format_physvol("Group", (0, 0, 99))]
    report = engine.overlaps(load_gdml(create_gdml(solids, volumes, placements)), backend=backend)
    actual = [
        (overlap.kind, overlap.b_volume, round(overlap.depth_mm, 3), overlap.copies)
        for overlap in report.overlaps
    ]
    assert actual == [("sibling", "Cube", 1, 1), ("mother", "Slice", 0.2, 4)]


def test_parameterised_copy_larger_than_pitch_overlaps_its_neighbour(load_gdml, backend):
    parameters = [
        format_element(
            "parameters",
            format_pose((10 * index, 0, 0)),
            format_element("box_dimensions", x=x, y=5, z=5),
            number=index + 1,
        )
        for index, x in enumerate((10, 10, 10.1))
    ]
    parameterisation = format_element(
        "paramvol",
        format_element("volumeref", ref="Cell"),
        format_element("parameterised_position_size", *parameters),
        ncopies=3,
    )
    text = create_gdml([format_box("cell", 1)], [format_volume("Cell", "cell")], [parameterisation])
    (overlap,) = engine.overlaps(load_gdml(text), backend=backend).overlaps
    assert (overlap.a[-2:], overlap.b[-2:]) == ("#1", "#2")
    assert overlap.depth_mm == pytest.approx(0.05, rel=0.01)


def test_touching_lists_contacts_and_narrow_gaps(load_gdml, backend):
    scene = OverlapSceneBuilder(0)
    cube = scene.add_box(20, 20, 20)
    ball = scene.add_solid("orb", r=10)
    plate = scene.add_boolean(
        "subtraction", scene.add_box(99, 99, 9), scene.add_tube(10, 9), (0, 0, 0)
    )
    gaps = {"flush": 0, "narrow": 0.03, "wide": 0.2}
    for name, gap in gaps.items():
        scene.add_pair(f"{name}_cubes", 0, cube, cube, (20 + gap, 3, 4))
        scene.add_pair(f"{name}_balls", 0, ball, ball, (0, 20 + gap, 0))
        scene.add_pair(f"{name}_shaft", 0, plate, scene.add_tube(10 - gap, 50))
        mother = scene.add_box(99, 99, 99)
        scene.add_pair(f"{name}_lid", 0, mother, cube, (0, 0, 39.5 - gap), is_daughter=True)
    report = engine.overlaps(load_gdml(scene.create_gdml()), touching=0.1, backend=backend)
    assert not report.overlaps
    assert len(report.touching) == 8
    for contact in report.touching:
        expected_gap = gaps[get_label(contact.a).partition("_")[0]]
        assert contact.gap_mm == pytest.approx(expected_gap, abs=1e-3)


def test_warnings_name_bad_meshes_and_ineffective_subtractions(load_gdml, backend):
    scene = OverlapSceneBuilder(0)
    cube = scene.add_box(10, 10, 10)
    effective = scene.add_boolean("subtraction", cube, cube, (9.99, 0, 0))
    ineffective = scene.add_boolean("subtraction", effective, cube, (0, 10, 0))
    vertices = [(0, 0, 0), (9, 0, 0), (0, 9, 0), (0, 0, 9)]
    facets = [(0, 2, 1), (0, 1, 3), (0, 3, 2), (1, 2, 3)]
    valid_mesh = scene.add_mesh(vertices, facets)
    open_mesh = scene.add_mesh(vertices, facets[:3])
    inverted_mesh = scene.add_mesh(vertices, [facet[::-1] for facet in facets])
    scene.add_pair("one", 0, ineffective, valid_mesh, (99, 0, 0))
    scene.add_pair("two", 0, open_mesh, inverted_mesh, (99, 0, 0))
    warnings = engine.overlaps(load_gdml(scene.create_gdml()), backend=backend).warnings
    expected = {ineffective: "removes nothing", open_mesh: "is open", inverted_mesh: "inside out"}
    assert len(warnings) == len(expected)
    for warning, (name, cause) in zip(warnings, expected.items(), strict=True):
        assert f'name="{name}"' in warning
        assert cause in warning


def test_report_is_independent_of_threads_and_effort_adds_start_points(load_gdml):
    scene = OverlapSceneBuilder(9)
    add_overlap_cases(scene, 0.01)
    geometry = load_gdml(scene.create_gdml())
    report = engine.overlaps(geometry, backend="cpu", threads=1)
    assert engine.overlaps(geometry, backend="cpu", threads=3) == report
    high_effort_report = engine.overlaps(geometry, backend="cpu", effort=8)
    assert high_effort_report.search.starts > 3 * report.search.starts
    assert get_depths_by_pair(high_effort_report).keys() == get_depths_by_pair(report).keys()


@pytest.mark.slow
def test_demo_has_no_overlaps_or_warnings(backend):
    report = engine.overlaps("demo:small", backend=backend)
    assert report.search.settled
    assert (report.overlaps, report.warnings) == ([], [])


def test_reference_overlaps_are_found_at_their_depths(reference_data, backend):
    records = json.loads((reference_data / "overlaps/planted.json").read_text())
    expected = {
        (record["kind"], record["a"], record["b"]): record["depth_mm"] for record in records
    }
    report = engine.overlaps(reference_data / "overlaps/planted.gdml", backend=backend)
    actual = {
        (overlap.kind, get_label(overlap.a), get_label(overlap.b)): overlap.depth_mm
        for overlap in report.overlaps
    }
    assert actual.keys() == expected.keys()
    for key, depth in expected.items():
        if depth:  # some depths are unknown
            assert actual[key] == pytest.approx(depth, rel=0.01)


@pytest.mark.slow
@pytest.mark.parametrize("name", GEOMETRIES_WITH_OVERLAPS)
def test_every_geant4_overlap_is_found_at_least_as_deep(name, reference_data, backend):
    (path,) = (reference_data / "gdml").glob(f"{name}.gdml*")
    max_depths = {}
    for overlap in reversed(engine.overlaps(path, backend=backend).overlaps):
        sides = (overlap.a, overlap.b) if overlap.kind == "sibling" else (overlap.a,)
        pair = frozenset(re.sub(r"#\d+$", "", get_label(side)) for side in sides)
        max_depths[pair] = overlap.depth_mm

    table = (reference_data / f"truth/{name.partition('/')[0]}.overlaps.tsv").read_text()
    rows = list(csv.DictReader(table.splitlines(), delimiter="\t"))
    assert rows
    for row in rows:
        sides = [row["volume"]] if row["kind"] == "mother" else [row["volume"], row["other"]]
        pair = frozenset(side.replace("_refl_PV", "_PV") for side in sides)
        geant4_depth = float(row["depth_mm"] or 0.002)
        if geant4_depth > 0.001:
            assert max_depths.get(pair, 0) > 0.99 * geant4_depth, row
