"""The warning for a late source that has only float32 times."""

import warnings

import numpy as np
import pytest

from rayloupe import engine
from support.checkpoints import GEOMETRY, create_photons

LATE_TIME_NS = 1e12 + 0.125


def has_source_warning(**source):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        engine.simulate(GEOMETRY, hits="counts", backend="cpu", threads=1, **source)
    return any("source times reach" in str(warning.message) for warning in caught)


@pytest.mark.parametrize("time", [0.0, LATE_TIME_NS])
def test_saved_gensteps_warn_only_if_late_and_without_origin(tmp_path, time):
    track = engine.Track((0, 0, 0), (0, 0, 5), time=time, scintillation=False)
    gensteps = engine.track_gensteps(GEOMETRY, track, count=10, backend="cpu")
    assert not has_source_warning(gensteps=gensteps)
    np.save(tmp_path / "track.npy", gensteps)
    assert has_source_warning(gensteps=tmp_path / "track.npy") == (time > 0)
    np.save(tmp_path / "track_origin.npy", gensteps.origin)
    assert not has_source_warning(gensteps=tmp_path / "track.npy")


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_late_photons_warn_only_as_float32(dtype):
    photons = create_photons()
    photons[:, 0, 3] = LATE_TIME_NS
    assert has_source_warning(photons=photons.astype(dtype)) == (dtype == np.float32)


def test_late_torch_does_not_warn():
    torch = {"shape": "point", "position": [0, 0, 0], "wavelength": 420, "time": LATE_TIME_NS}
    assert not has_source_warning(torch=torch, count=10)
