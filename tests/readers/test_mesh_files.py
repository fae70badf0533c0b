"""Mesh files: length units, scenes, watertight tracing and invalid input."""

import numpy as np
import pytest

from rayloupe import engine
from support.rays import list_boundaries, normalize_vectors

trimesh = pytest.importorskip("trimesh")


@pytest.mark.parametrize(
    ("suffix", "unit"), [("stl", 1), ("STL", 1), ("obj", 1), ("ply", 1), ("glb", 1000)]
)
def test_mesh_format_has_expected_length_unit(tmp_path, suffix, unit):
    path = tmp_path / f"my part.{suffix}"
    trimesh.creation.box((2, 4, 6)).export(path, suffix.lower())
    traced = engine.trace(path, (0, 0, 0), np.eye(3))
    assert traced.distance.tolist() == [unit, 2 * unit, 3 * unit]
    assert (traced.after == "world").all()


def test_scene_preserves_instances_and_scales(tmp_path):
    scene = trimesh.Scene()
    cube = trimesh.creation.box((1, 1, 1))
    scene.add_geometry(cube, "near", "cube")
    scene.graph.update(
        "far", geometry="cube", matrix=[[2, 0, 0, 5], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]
    )
    scene.export(tmp_path / "scene.glb")
    boundaries = list_boundaries(
        engine.load(tmp_path / "scene.glb"), (-1000, 0, 0), (1, 0, 0), length=9000
    )
    assert boundaries == [(500, "cube"), (1500, "world"), (5000, "cube"), (7000, "world")]


@pytest.mark.slow
@pytest.mark.parametrize("precision", ["float", "double"])
def test_no_ray_leaks_through_a_vertex_or_an_edge(tmp_path, backend, precision):
    ball = trimesh.creation.icosphere(4, 100)
    ball.faces[::3] = ball.faces[::3, ::-1]  # the winding order must not matter
    path = tmp_path / "ball.ply"
    ball.export(path)
    vertices = ball.vertices.astype(np.float32).astype(float)
    targets = np.vstack([vertices, vertices[ball.edges].mean(axis=1)])
    traced = engine.trace(
        path, (0, 0, 0), normalize_vectors(targets), backend=backend, precision=precision
    )
    assert (traced.before == "ball").all()
    assert traced.distance == pytest.approx(np.linalg.norm(targets, axis=1), abs=1e-3)
    assert engine.info(path)["warnings"] == []


def test_open_mesh_is_rendered_with_a_warning(write_file):
    path = write_file("v -1 -1 0\nv 1 -1 0\nv 0 1 0\nf 1 2 3\n", "sheet.obj")
    assert "open edges" in engine.info(path)["warnings"][0]
    for side in (5, -5):
        assert engine.render(path, eye=(0, 0, side), look=(0, 0, 0), size=(3, 3)).depth[1, 1] == 5


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.stl", "solid"),
        ("a.ply", "ply\njunk"),
        ("a.glb", "glTF"),
        ("a.obj", "v 0 0 nan\nv 1 0 0\nv 0 1 0\nf 1 2 3"),
        ("a.obj", "v 0 0 0\nf 1 2 3"),
    ],
)
def test_invalid_mesh_file_is_named_in_the_error(run_cli, write_file, name, content):
    status, _, errors = run_cli("info", write_file(content, name))
    assert status == 2
    assert name in errors
