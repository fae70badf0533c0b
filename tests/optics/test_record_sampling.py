"""The sample of photons whose tracks `record` stores."""

import numpy as np
import pytest
from scipy.stats import chisquare

from rayloupe.engine.events.event import get_photon_indices
from rayloupe.engine.events.tracks import Tracks
from rayloupe.engine.optics.scorers import tracks as track_scorer
from support.optics import OpticalGeometryBuilder, create_point_torch, pack_genstep

PHOTON_COUNT = 900
SAMPLE_SIZE = 40
TORCH = create_point_torch(PHOTON_COUNT)


@pytest.fixture
def tank(load_gdml):
    builder = OpticalGeometryBuilder()
    oil = builder.add_material("Oil", RINDEX=1, SCINTILLATIONCOMPONENT1=1)
    return load_gdml(builder.create_detector_gdml(oil, 400))


def test_periodic_gensteps_are_sampled_uniformly(simulate, tank):
    """The period equals the sampling interval, so a fixed stride would find only one phase."""
    rows = (0, 0, 0, 0), (0, 0, 0, 0), (0, 0, 1, 1), (0, 0, 0, 0), (1, 0, 0, 0)
    gensteps = np.repeat(pack_genstep(16, 1, *rows), 10_000, axis=0)
    gensteps[:, 1, 0] = np.arange(10_000) % 10
    gensteps[:, 1, 2] = np.arange(10_000) // 1000
    positions = simulate(tank, gensteps=gensteps, record=1000).record[:, 0, 0].astype(int)
    assert len(positions) == 1000
    for axis in (0, 2):
        assert chisquare(np.bincount(positions[:, axis], minlength=10)).pvalue > 1e-4


@pytest.mark.slow
def test_sampled_rows_are_rows_of_the_complete_record(simulate, tank, monkeypatch):
    complete = simulate(tank, TORCH, record=10**6)
    assert complete.record_index.tolist() == list(range(PHOTON_COUNT))
    events = [
        simulate(tank, TORCH, record=SAMPLE_SIZE, **options)
        for options in ({}, {"slice": 7}, {"slice": 100, "resident": True})
    ]
    monkeypatch.setattr(track_scorer, "MAX_RECORDED_PER_BATCH", 3)
    events.append(simulate(tank, TORCH, record=SAMPLE_SIZE))
    indices = events[0].record_index
    for event in events:
        assert np.array_equal(event.record_index, indices)
        for name in ("record", "record_time", "seq"):
            assert getattr(event, name).tobytes() == getattr(complete, name)[indices].tobytes()


def test_record_index_is_ascending_and_identifies_the_photons(simulate, tank):
    event = simulate(tank, TORCH, record=SAMPLE_SIZE)
    assert len(event.record_index) == SAMPLE_SIZE
    assert (np.diff(event.record_index) > 0).all()
    assert np.array_equal(get_photon_indices(event.record[:, 0]), event.record_index)


def test_only_sampled_photons_have_track_rows(simulate, tank, backend):
    event = simulate(tank, TORCH, record=SAMPLE_SIZE)
    tracks = Tracks(event, backend)
    assert tracks.find_row(event.record_index[17]) == 17
    assert tracks.find_row(np.setdiff1d(range(PHOTON_COUNT), event.record_index)[0]) is None
    assert tracks.find_row(PHOTON_COUNT) is None


def test_sample_depends_on_seed(simulate, tank):
    first, second = (simulate(tank, TORCH, record=SAMPLE_SIZE, seed=seed) for seed in (0, 1))
    assert not np.array_equal(first.record_index, second.record_index)
