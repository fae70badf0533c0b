"""SimulationConfig, and the simulation of several events in one batch."""

import pickle

import numpy as np
import pytest

from rayloupe.engine.optics.batch import simulate_batch
from rayloupe.engine.optics.config import EventInput, PhotonInputs, PhysicsConfig, SimulationConfig
from rayloupe.engine.optics.sources.torch import create_torch_gensteps, read_torch
from rayloupe.engine.optics.workload import PhotonWorkload
from support.optics import OpticalGeometryBuilder, create_point_torch


@pytest.fixture
def tank(load_gdml):
    builder = OpticalGeometryBuilder()
    oil = builder.add_material("Oil", RINDEX=1, ABSLENGTH=100, RAYLEIGH=50)
    return load_gdml(builder.create_detector_gdml(oil, 100))


def create_gensteps(count):
    return create_torch_gensteps(read_torch(create_point_torch(count)), None)


def create_photons(count):
    photon = np.array([(0, 0, 0, 0), (0, 0, 1, 0), (1, 0, 0, 420), (0, 0, 0, 0)], np.float32)
    return np.tile(photon, (count, 1, 1))


@pytest.mark.parametrize(
    ("keyword", "create_rows"), [("gensteps", create_gensteps), ("photons", create_photons)]
)
def test_batched_events_equal_separate_events(simulate, tank, backend, keyword, create_rows):
    events = [
        EventInput(create_rows(count), count, seed=7 + index, event_number=index)
        for index, count in enumerate((300, 0, 50))
    ]
    inputs = PhotonInputs.from_batch(events, are_gensteps=keyword == "gensteps")
    physics = PhysicsConfig.from_arguments()
    config = SimulationConfig.from_arguments(tank, backend, inputs, physics)
    get_paths = physics.get_optical_model(tank, backend).sensors.get_paths
    result = simulate_batch(config, tank, backend, get_paths=get_paths)
    for event, actual in zip(events, result.events, strict=True):
        expected = simulate(
            tank, seed=event.seed, event_number=event.event_number, **{keyword: event.rows}
        )
        assert actual.hit.tobytes() == expected.hit.tobytes()
        assert actual.summary["fates"] == expected.summary["fates"]


def test_pickled_workload_excludes_input_photons(tank, backend):
    photons = create_photons(10_000)
    inputs = PhotonInputs.from_arguments(photons=photons)
    config = SimulationConfig.from_arguments(tank, backend, inputs, PhysicsConfig.from_arguments())
    assert len(pickle.dumps(PhotonWorkload(config, is_remote=True))) < photons.nbytes / 100
