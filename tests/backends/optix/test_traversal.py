"""OptiX traversal matches the software BVH, including for rays that float32 cannot resolve."""

import numpy as np
import pytest
import trimesh

from rayloupe import engine
from rayloupe.engine.navigation.optix_primitives import (
    LARGE_MESH_TRIANGLES,
    MAX_LINEAR_DAUGHTERS,
    inflate_triangles,
)
from rayloupe.engine.readers.demo.markup import format_element
from support.gdml import create_gdml, format_box, format_physvol, format_volume
from support.random_repeats import generate_random_repeats
from support.rays import list_boundaries, normalize_vectors

FAR = 30_000  # mm from the origin


def assert_steps_agree(geometry, origin, direction, backend_pair):
    actual, expected = (
        engine.trace(geometry, origin, direction, backend=backend) for backend in backend_pair
    )
    assert (actual.before_id == expected.before_id).all()
    assert (actual.after_id == expected.after_id).all()
    assert actual.distance == pytest.approx(expected.distance, abs=1e-7)
    return actual


def format_tessellated(name, mesh):
    """Return the GDML position definitions and the solid for a mesh."""
    points = [
        format_element("position", name=f"{name}{i}", x=repr(x), y=repr(y), z=repr(z))
        for i, (x, y, z) in enumerate(mesh.vertices.tolist())
    ]
    facets = [
        format_element("triangular", **{f"vertex{k}": f"{name}{i}" for k, i in enumerate(face, 1)})
        for face in mesh.faces
    ]
    assert len(facets) >= LARGE_MESH_TRIANGLES
    return "".join(points), format_element("tessellated", *facets, name=name)


def create_subdivided_box(*size):
    return trimesh.creation.box(size).subdivide().subdivide()


@pytest.mark.slow
def test_distant_films_one_nanometre_apart_are_crossed_in_order(load_gdml, backend_pair):
    order = np.random.default_rng(0).permutation(40).tolist()
    films = [format_physvol(f"Film{i}", (FAR + 2e-6 * i, 0, 0)) for i in order]
    volumes = [format_volume(f"Film{i}", "film") for i in order]
    geometry = load_gdml(
        create_gdml([format_box("film", 1e-6, 9, 9)], volumes, [*films, format_physvol("Film0")])
    )
    actual = list_boundaries(geometry, (1, 0, 0), (1, 0, 0), backend=backend_pair[0])
    assert [name for _, name in actual[::2]] == [f"Film{i}" for i in range(40)]


@pytest.mark.slow
@pytest.mark.parametrize("spacing", [0, 10], ids=["coincident", "in a row"])
def test_ray_through_more_mothers_than_queue_capacity(load_gdml, backend_pair, spacing):
    """The ray crosses the boxes of 50 mothers, but hits a daughter of only one."""
    solids = [format_box("mother", 10), format_box("dot", 1)]
    off_axis_dots = format_physvol("Dot", (0, 3, 0)), format_physvol("Dot", (0, 0, 3))
    volumes = [
        format_volume("Dot", "dot"),
        format_volume("Target", "dot"),
        format_volume("Miss", "mother", *off_axis_dots),
        format_volume("Hit", "mother", format_physvol("Target"), off_axis_dots[1]),
    ]
    for hit_index in (0, 7, 8, 9, 31, 49):
        mothers = [
            format_physvol("Hit" if index == hit_index else "Miss", (spacing * index, 0, 0))
            for index in range(50)
        ]
        image = engine.render(
            load_gdml(create_gdml(solids, volumes, mothers)),
            eye=(-100, 0, 0),
            look=(0, 0, 0),
            size=(1, 1),
            samples=1,
            hide=("World", "Miss", "Hit"),
            show=("Dot", "Target"),
            backend=backend_pair[0],
        )
        assert image.depth[0, 0] == pytest.approx(99.5 + spacing * hit_index)


def test_rays_grazing_distant_rotated_wire_match_bvh(load_gdml, backend_pair):
    rotation = (0.3, 0.5, 0)
    wires = [
        format_physvol("Wire", (FAR * side, 5 * i, 0), rotation)
        for i in range(10)
        for side in (-1, 1)
    ]
    geometry = load_gdml(
        create_gdml([format_box("wire", 0.02, 0.02, 5000)], [format_volume("Wire", "wire")], wires)
    )
    rng = np.random.default_rng(1)
    matrix = geometry.placed(1).matrix
    edge = np.column_stack([0.01 + rng.normal(0, 1e-5, (2000, 2)), rng.uniform(-2400, 2400, 2000)])
    direction = normalize_vectors((1, -1, 0.3)) @ matrix[:, :3].T
    origin = edge @ matrix[:, :3].T + matrix[:, 3] - 15_000 * direction
    is_hit = assert_steps_agree(geometry, origin, direction, backend_pair).after == "Wire"
    assert 0.4 < is_hit.mean() < 0.6


MESHES = {
    "ball": lambda: trimesh.creation.icosphere(2, 500),
    "box": lambda: create_subdivided_box(800, 600, 400),
    "film": lambda: create_subdivided_box(800, 600, 1e-5),
    "slivers": lambda: trimesh.creation.cylinder(0.5, 4000, sections=64),
    "off centre": lambda: trimesh.creation.icosphere(2, 5).apply_translation((-FAR, 0, 0)),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", MESHES)
def test_rays_at_mesh_edges_and_along_faces_match_bvh(load_gdml, backend_pair, name):
    mesh = MESHES[name]()
    rng = np.random.default_rng(2)
    count = 6000
    define, solid = format_tessellated("mesh", mesh)
    placements = [
        format_physvol("Mesh", (FAR, 7000 * i, 0)) for i in range(MAX_LINEAR_DAUGHTERS + 1)
    ]
    geometry = load_gdml(
        create_gdml([solid], [format_volume("Mesh", "mesh")], placements, define=define)
    )
    faces = rng.integers(len(mesh.faces), size=count)
    a, b, c = mesh.triangles[faces].transpose(1, 0, 2)
    jitter = 10 ** rng.uniform(-6, -1, (count, 1)) * rng.normal(size=(count, 3))
    target = a + rng.choice([0, 0.3], (count, 1)) * (b - a) + jitter
    grazing = normalize_vectors(
        normalize_vectors(c - a) + 10 ** rng.uniform(-5, -1, (count, 1)) * mesh.face_normals[faces]
    )
    direction = np.where(
        rng.random((count, 1)) < 0.5, grazing, normalize_vectors(rng.normal(size=(count, 3)))
    )
    origin = target + np.array([FAR, 0, 0]) - rng.choice([0, 3, 5000], (count, 1)) * direction
    actual = assert_steps_agree(geometry, origin, direction, backend_pair)
    assert (actual.after == "Mesh").mean() > 0.1


def test_touching_meshes_are_watertight(load_gdml, backend_pair):
    define, solid = format_tessellated("mesh", create_subdivided_box(100, 100, 100))
    placements = [format_physvol("Mesh", (FAR, y, z)) for y in (-50, 50, 150) for z in (-50, 50)]
    geometry = load_gdml(
        create_gdml([solid], [format_volume("Mesh", "mesh")], placements, define=define)
    )
    coordinates = np.arange(-87.5, 90, 12.5)
    origin = [
        (0, y + offset, z) for y in coordinates for z in coordinates for offset in (0, 1e-6, -1e-6)
    ]
    actual = engine.trace(geometry, origin, (1, 0, 0), backend=backend_pair[0])
    assert actual.distance == pytest.approx(FAR - 50, abs=1e-7)


def test_image_of_replicas_and_parameterised_volumes_matches_bvh(load_gdml, backend_pair):
    geometry = load_gdml(generate_random_repeats(3))
    actual, expected = (
        engine.render(geometry, size=(160, 120), samples=1, backend=backend)
        for backend in backend_pair
    )
    assert len(np.unique(expected.volume)) > 30
    assert (actual.volume == expected.volume).all()
    assert actual.depth == pytest.approx(expected.depth, rel=1e-6)


def test_inflated_triangle_contains_original_and_stays_bounded():
    rng = np.random.default_rng(3)
    padding = 1e-3
    flat = rng.normal(size=(5000, 3, 2)) * 10 ** rng.uniform(-6, 0, (5000, 1, 2))
    corners = np.dstack([flat, np.zeros((5000, 3))])
    inflated = inflate_triangles(corners, padding)
    edges = normalize_vectors(np.roll(inflated, -1, axis=1) - inflated)
    edge_distances = np.cross(edges[:, :, None], corners[:, None] - inflated[:, :, None])[..., 2]
    edge_distances *= np.sign(np.cross(edges[:, 0], edges[:, 1])[:, 2])[:, None, None]
    assert edge_distances.min() > padding * (1 - 1e-6)
    original_sizes = np.ptp(corners, axis=1).max(axis=1)
    assert (np.ptp(inflated, axis=1).max(axis=1) < 4 * original_sizes + 9 * padding).all()


@pytest.mark.slow
def test_volumes_nested_to_maximum_depth(load_gdml, backend_pair):
    """Each level has enough daughters to need a separate trace."""
    depth = 195
    solids = [format_box("dot", 0.5), format_box("b0", 10)]
    volumes = [format_volume("Dot", "dot"), format_volume("V0", "b0")]
    for level in range(1, depth + 1):
        dots = [format_physvol("Dot", (level + 4.5, y, 3)) for y in range(MAX_LINEAR_DAUGHTERS)]
        solids.append(format_box(f"b{level}", 10 + 2 * level))
        volumes.append(
            format_volume(f"V{level}", f"b{level}", format_physvol(f"V{level - 1}"), *dots)
        )
    geometry = load_gdml(create_gdml(solids, volumes, [format_physvol(f"V{depth}")]))
    boundaries = list_boundaries(geometry, (0, 0, 0), (1, 0, 0), 6.5, backend=backend_pair[0])
    assert boundaries == [(5, "V1"), (6, "V2")]
    view = {"eye": (900, 0, 0), "look": (0, 0, 0), "size": (1, 1), "samples": 1}
    image = engine.render(geometry, isolate=("V0",), backend=backend_pair[0], **view)
    assert image.depth[0, 0] == pytest.approx(895)
