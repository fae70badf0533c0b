"""Sources, comparisons and polling for tests of live events."""

import time

import numpy as np

from rayloupe.engine.optics.sources.torch import create_torch_gensteps, read_torch
from support.optics import create_point_torch, pack_genstep

TIMEOUT_SECONDS = 90  # includes kernel compilation


def create_point_gensteps(count=200, **torch_fields):
    return create_torch_gensteps(read_torch(create_point_torch(count, **torch_fields)), None)


def create_cerenkov_gensteps(count, x=0):
    rows = (x, 0, -20, 0), (0, 0, 10, 10), (0, 0, 0, 299), (1, 300, 600, 0), (0.44, 1, 1, 299)
    return pack_genstep(15, count, *rows)


def create_photons(count):
    photons = np.zeros((count, 4, 4), np.float32)
    photons[:, 1, :3] = np.random.default_rng(count).normal(size=(count, 3))
    photons[:, 2, 3] = 420
    return photons


def has_same_hits(actual, expected):
    return (
        actual.hit.tobytes() == expected.hit.tobytes()
        and actual.hit_sensor.tobytes() == expected.hit_sensor.tobytes()
        and actual.hit_time.tobytes() == expected.hit_time.tobytes()
        and all(
            actual.summary[key] == expected.summary[key]
            for key in ("fates", "seed", "event", "photons")
        )
    )


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return result
