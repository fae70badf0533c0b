"""Proofs that pairs overlap or are clear, against constructed cases and the independent search."""

import math

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from rayloupe import engine
from rayloupe.engine.backends.structs import get_constants
from rayloupe.engine.overlap_check.pairs import create_solid_pairs
from rayloupe.engine.overlap_check.proofs import prove_pairs
from rayloupe.engine.overlap_check.search import search_pairs
from support.overlap_fixtures import OverlapSceneBuilder
from support.random_gdml import COMPOSITES, PRIMITIVES, RandomSolidGenerator

TOLERANCE = 0.001


def add_nested_pairs(scene, depth):
    """Add pairs whose large curved or faceted faces coincide, or overlap by `depth`."""
    full_turn = {"startphi": 0, "deltaphi": 7}
    inner_radius = 101 - depth

    def add_cone(rmin, rmax):
        radii = {"rmin1": rmin, "rmax1": rmax, "rmin2": rmin + 5, "rmax2": rmax + 5}
        return scene.add_solid("cone", z=900, **radii, **full_turn)

    def add_sphere(rmin, rmax):
        return scene.add_solid("sphere", rmin=rmin, rmax=rmax, deltatheta=4, **full_turn)

    def add_torus(rmin, rmax):
        return scene.add_solid("torus", rmin=rmin, rmax=rmax, rtor=800, **full_turn)

    def add_prism(rmin, rmax):
        planes = (f'<zplane rmin="{rmin}" rmax="{rmax}" z="{z}"/>' for z in (-300, 300))
        return scene.add_solid("polyhedra", *planes, numsides=24, **full_turn)

    def add_tube(rmin, rmax):
        return scene.add_tube(rmax, 1000, rmin=rmin)

    for add_shell in (add_tube, add_cone, add_sphere, add_torus, add_prism):
        name = add_shell.__name__
        expected_depth = depth if depth > TOLERANCE else 0
        scene.add_pair(name, expected_depth, add_shell(100, 101), add_shell(inner_radius, 102))

    # A gas volume is an envelope minus its contents.
    ring = add_torus(0, 2.5)
    rings = ring
    for index in range(1, 20):
        rings = scene.add_boolean("union", rings, ring, (0, 0, 20 * index))
    gas = scene.add_boolean("subtraction", scene.add_tube(850, 1200), rings, (0, 0, 0))
    shift = depth * (depth > TOLERANCE)
    scene.add_pair("gas", shift, gas, rings, (0, 0, shift))


def check_nested_pairs(load_gdml, depth):
    scene = OverlapSceneBuilder(0)
    add_nested_pairs(scene, depth)
    return engine.overlaps(load_gdml(scene.create_gdml()), backend="cpu")


def test_touching_nested_parts_are_proven_clear_without_a_search(load_gdml):
    report = check_nested_pairs(load_gdml, 0)
    assert (report.overlaps, report.search.starts) == ([], 0)


def test_nested_parts_within_the_tolerance_are_not_reported(load_gdml):
    assert check_nested_pairs(load_gdml, 0.2 * TOLERANCE).overlaps == []


@pytest.mark.slow
def test_nested_parts_just_over_the_tolerance_are_reported(load_gdml, backend):
    scene = OverlapSceneBuilder(0)
    add_nested_pairs(scene, 1.1 * TOLERANCE)
    report = engine.overlaps(load_gdml(scene.create_gdml()), backend=backend)
    depths = {
        overlap.a.rpartition("/")[2].partition(".")[0]: overlap.depth_mm
        for overlap in report.overlaps
    }
    assert depths == pytest.approx(scene.expected_depths, rel=0.02)


def create_random_pairs(rng, volume_count, pair_count):
    """Return SolidPair records, of which half are coaxial, and their directions of separation."""
    matrices = np.zeros((pair_count, 3, 4))
    matrices[:, :, :3] = Rotation.random(pair_count, rng).as_matrix()
    directions = Rotation.random(pair_count, rng).apply((0, 0, 1))
    angles = rng.integers(4, size=(pair_count // 2, 1)) * math.pi / 2
    matrices[::2, :, :3] = Rotation.from_euler("z", angles).as_matrix()
    directions[::2] = np.eye(3)[rng.integers(3, size=pair_count // 2)]
    a, b = rng.integers(volume_count, size=(2, pair_count))
    return create_solid_pairs(
        a, np.broadcast_to(np.eye(3, 4), matrices.shape), b, matrices
    ), directions


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
def test_no_pair_that_is_proven_clear_has_an_overlap(load_gdml, seed):
    """Bisect each pair's offset to the limit of the proof, where an error would be shallowest."""
    generator = RandomSolidGenerator(seed)
    kinds = PRIMITIVES + COMPOSITES
    logicals = [generator.add_volume(generator.add_random_solid(kind)) for kind in kinds]
    geometry = load_gdml(generator.create_gdml(logicals))
    backend = engine.select_backend("cpu", threads=1)
    pairs, directions = create_random_pairs(np.random.default_rng(seed), len(kinds), 60)
    pairs["is_mother"][::3] = True
    # A sibling is clear when far away, and a daughter when it is centred, if at all.
    clear_offsets = np.where(pairs["is_mother"], 0.0, 400.0)
    other_offsets = 400.0 - clear_offsets

    def prove_clear(offsets):
        pairs["b_in_a"]["origin"] = offsets[:, None] * directions
        return prove_pairs(geometry, backend, pairs, TOLERANCE) == get_constants()["CLEAR"]

    for _ in range(22):
        offsets = (clear_offsets + other_offsets) / 2
        is_clear = prove_clear(offsets)
        clear_offsets = np.where(is_clear, offsets, clear_offsets)
        other_offsets = np.where(is_clear, other_offsets, offsets)
    is_clear = prove_clear(clear_offsets)
    assert is_clear.sum() > 30
    batches = search_pairs(geometry, backend, pairs[is_clear], tolerance=TOLERANCE, effort=2)
    assert not any(results["depth"].any() for results in batches)
