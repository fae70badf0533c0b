"""Properties that hold for any solid, tested on random solids of every kind."""

import numpy as np
import pytest

from rayloupe import engine
from rayloupe.engine.geometry.affine import create_affine
from support.gdml import create_gdml, format_physvol, format_volume
from support.random_gdml import COMPOSITES, PRIMITIVES, RandomSolidGenerator
from support.rays import normalize_vectors, trace_all_boundaries

pytestmark = pytest.mark.slow

KINDS = [*PRIMITIVES, *COMPOSITES, "longPolycone"]
RAY_COUNT = 600
RAY_LENGTH = 1200.0
DISTANT_POSITION = np.array([24_000.0, -15_000.0, 10_000.0])  # 30 m from the origin
ROTATION = (0.4, -1.1, 2.3)

# Ties are likely along the axes and through the origin.
AXIAL_RAYS = slice(0, 60)
CENTRAL_RAYS = slice(60, 90)
GENERIC_RAYS = slice(90, None)


def load_random_solid(load_gdml, kind, seed, position=None, rotation=None, **options):
    generator = RandomSolidGenerator(seed)
    volumes = [format_volume("Thing", generator.add_random_solid(kind))]
    placements = [format_physvol("Thing", position, rotation)]
    text = create_gdml(generator.solids, volumes, placements, define="".join(generator.defines))
    return load_gdml(text, **options)


def sample_rays(seed):
    """Return the origins and directions of rays that start outside the solid and pass near it."""
    rng = np.random.default_rng(seed)
    midpoints = rng.normal(0, 25, (RAY_COUNT, 3))
    directions = normalize_vectors(rng.normal(size=(RAY_COUNT, 3)))
    directions[AXIAL_RAYS] = np.tile(np.vstack([np.eye(3), -np.eye(3)]), (10, 1))
    midpoints[CENTRAL_RAYS] = 0
    return midpoints - RAY_LENGTH / 2 * directions, directions


def trace_distances(geometry, origins, directions, **options):
    return trace_all_boundaries(geometry, origins, directions, RAY_LENGTH, **options)[0]


def count_crossings(distances):
    return np.isfinite(distances).sum(axis=1)


def assert_entries_and_exits_alternate(distances, after_ids):
    assert (count_crossings(distances) % 2 == 0).all()
    expected_ids = 1 - np.arange(after_ids.shape[1]) % 2
    assert (after_ids == expected_ids)[np.isfinite(distances)].all()


def assert_reversed_rays_have_same_crossings(distances, reverse_distances):
    # A ray through the origin may graze an edge.
    distances = np.delete(distances, CENTRAL_RAYS, axis=0)
    reverse_distances = np.delete(reverse_distances, CENTRAL_RAYS, axis=0)
    counts = count_crossings(distances)
    assert (count_crossings(reverse_distances) == counts).all()
    for forward, reverse, count in zip(distances, reverse_distances, counts, strict=True):
        assert np.abs(forward[:count] + reverse[:count][::-1] - RAY_LENGTH).max(initial=0) < 1e-6


def assert_same_crossings(actual, expected):
    assert (count_crossings(actual) == count_crossings(expected)).all()
    errors = actual[np.isfinite(actual)] - expected[np.isfinite(expected)]
    assert np.abs(errors).max(initial=0) < 1e-6


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", KINDS)
def test_boundary_crossings_are_consistent(load_gdml, kind, seed, backend):
    geometry = load_random_solid(load_gdml, kind, seed)
    origins, directions = sample_rays(seed)
    distances, after_ids = trace_all_boundaries(
        geometry, origins, directions, RAY_LENGTH, backend=backend
    )
    assert count_crossings(distances).any() or kind == "boolean"  # an intersection can be empty
    assert_entries_and_exits_alternate(distances, after_ids)

    ends = origins + RAY_LENGTH * directions
    reverse_distances = trace_distances(geometry, ends, -directions, backend=backend)
    assert_reversed_rays_have_same_crossings(distances, reverse_distances)

    # Point location, for any direction, agrees with the parity of the crossings before the point.
    rng = np.random.default_rng(seed)
    offsets = rng.normal(RAY_LENGTH / 2, 40, RAY_COUNT)[:, None]
    points = origins + offsets * directions
    ids = engine.trace(geometry, points, rng.normal(size=points.shape), backend=backend).before_id
    assert (ids == (distances < offsets).sum(axis=1) % 2).all()

    # The crossings are the same for a rotated copy at 30 m.
    distant_geometry = load_random_solid(load_gdml, kind, seed, DISTANT_POSITION, ROTATION)
    rotation = np.reshape(create_affine(angles=ROTATION, passive=True), (3, 4))[:, :3]
    distant_origins = origins[GENERIC_RAYS] @ rotation.T + DISTANT_POSITION
    distant_directions = directions[GENERIC_RAYS] @ rotation.T
    actual = trace_distances(distant_geometry, distant_origins, distant_directions, backend=backend)
    assert_same_crossings(actual, distances[GENERIC_RAYS])


@pytest.mark.parametrize("kind", KINDS)
def test_image_at_30_m_matches_trace(load_gdml, kind, backend):
    """The renderer intersects solids in float32, and `trace` in float64."""
    geometry = load_random_solid(load_gdml, kind, 1, DISTANT_POSITION, ROTATION)
    size = 96
    camera = {"eye": (0, 0, 0), "look": DISTANT_POSITION, "up": (0, 0, 1), "fov": 0.5}
    image = engine.render(geometry, size=(size, size), samples=1, backend=backend, **camera)

    forward = normalize_vectors(DISTANT_POSITION)
    right = normalize_vectors(np.cross(DISTANT_POSITION, (0, 0, 1)))
    up = np.cross(right, forward)
    offsets = (np.arange(size) + 0.5 - size / 2) * 2 * np.tan(np.radians(0.25)) / size
    directions = forward + offsets[None, :, None] * right - offsets[:, None, None] * up
    trace = engine.trace(geometry, (0, 0, 0), directions.reshape(-1, 3), backend=backend)

    is_hit = trace.after_id == 1
    assert (is_hit == (image.volume.ravel() == 1)).all()
    depths = trace.distance * (normalize_vectors(directions) @ forward).ravel()
    assert np.abs(depths - image.depth.ravel())[is_hit].max() < 0.02  # 10 float32 ULPs at 30 m


def compute_total_chord_length(geometry):
    origins, directions = sample_rays(5)
    distances = trace_distances(geometry, origins[GENERIC_RAYS], directions[GENERIC_RAYS])
    signs = np.arange(distances.shape[1]) % 2 * 2 - 1
    return (np.where(np.isfinite(distances), distances, 0) @ signs).sum()


@pytest.mark.parametrize("kind", [*PRIMITIVES, "boolean"])
def test_tessellated_solid_approximates_exact_solid(load_gdml, kind):
    exact = load_random_solid(load_gdml, kind, 4)
    tessellated = load_random_solid(load_gdml, kind, 4, tessellate=["Thing"])
    expected = compute_total_chord_length(exact)
    assert compute_total_chord_length(tessellated) == pytest.approx(expected, rel=0.01)
    assert "meshes" in engine.info(tessellated)["warnings"][-1]
