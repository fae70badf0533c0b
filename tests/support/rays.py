"""Helpers that step rays through a geometry and compare them with reference results."""

from pathlib import Path

import numpy as np

from rayloupe import engine

DATA = Path(__file__).parents[1] / "data"
MAX_STEP_COUNT = 200


def normalize_vectors(vectors):
    vectors = np.asarray(vectors, float)
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def find_mismatched_rays(actual, expected):
    """Return the indices of the "clean" reference rays that the Trace `actual` does not match.

    The tolerances are 1 um + 1e-6 relative for the distance, and 0.5 degrees for the normal.
    """
    distance_error = np.abs(actual.distance - expected["distance"])
    normal_cosine = (actual.normal * expected["normal"]).sum(axis=1)
    is_mismatch = (actual.before != expected["before"]) | (actual.after != expected["after"])
    is_mismatch |= ~(distance_error <= 1e-3 + 1e-6 * expected["distance"])
    is_mismatch |= normal_cosine < np.cos(np.radians(0.5))
    return np.flatnonzero(is_mismatch & expected["clean"])


def trace_all_boundaries(geometry, origin, direction, length, **options):
    """Return the (N, K) distances, padded with inf, and ids beyond all boundaries in `length`."""
    travelled = np.zeros(len(origin))
    distances = []
    after_ids = []
    while (is_active := travelled < length).any():
        assert len(distances) < MAX_STEP_COUNT, "a ray is stuck"
        start = origin + np.where(is_active, travelled, 0)[:, None] * direction
        step = engine.trace(geometry, start, direction, **options)
        if after_ids:
            is_consistent = step.before_id == after_ids[-1]
            assert is_consistent[is_active].all(), "before_id differs from the previous after_id"
        travelled = travelled + step.distance
        distances.append(np.where(travelled < length, travelled, np.inf))
        after_ids.append(step.after_id)
    return np.column_stack(distances), np.column_stack(after_ids)


def list_boundaries(geometry, origin, direction, length=49_000, **options):
    """Return (distance, name of the volume beyond) for each boundary of one ray."""
    origins = np.array([origin], float)
    directions = normalize_vectors([direction])
    (distances,), (ids,) = trace_all_boundaries(geometry, origins, directions, length, **options)
    return [
        (round(float(distance), 6), geometry.volumes[geometry.placed(id).volume].name)
        for distance, id in zip(distances, ids.tolist(), strict=True)
        if distance < np.inf
    ]
