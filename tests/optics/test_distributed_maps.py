"""Light maps on several workers against a local run."""

import numpy as np
import pytest

from rayloupe import engine

OPTIONS = {"voxels": (4, 3, 5), "photons": 200, "seed": 3}


@pytest.mark.slow
def test_dask_workers_compute_the_same_map():
    distributed = pytest.importorskip("distributed")
    expected = engine.light_map("demo:small", backend="cpu", **OPTIONS)
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        actual = engine.light_map(
            "demo:small", backend="cpu", scheduler=cluster, slice=1000, **OPTIONS
        )
    np.testing.assert_equal(dict(actual.arrays), dict(expected.arrays))
    assert actual.details["fates"] == expected.details["fates"]


def test_devices_compute_the_same_map(backend):
    if backend.name == "cpu":
        pytest.skip("the devices option requires a GPU back end")
    expected = engine.light_map("demo:small", backend=backend, **OPTIONS)
    actual = engine.light_map("demo:small", backend=backend, devices=[0, 0], slice=1000, **OPTIONS)
    np.testing.assert_equal(dict(actual.arrays), dict(expected.arrays))
