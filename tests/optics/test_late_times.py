"""Picosecond time precision at 1,000 s, and float64 source positions."""

import pickle
import warnings

import numpy as np
import pytest

from rayloupe import engine
from rayloupe.engine.events.origins import attach_origin, get_origin
from rayloupe.engine.events.tracks import Tracks
from support.optics import (
    LIGHT_SPEED,
    OpticalGeometryBuilder,
    create_beam_torch,
    create_point_torch,
    pack_genstep,
)

LATE_TIME = 1e12 + 0.123  # ns
PICOSECOND = 1e-3

pytestmark = pytest.mark.filterwarnings("ignore:hit times reach")


def create_tank(position=None):
    builder = OpticalGeometryBuilder()
    material = builder.add_material("Scintillator", RINDEX=1, SCINTILLATIONCOMPONENT1=1)
    return builder.create_detector_gdml(material, 200, position=position)


def create_genstep(time, count=500):
    rows = (0, 0, 0, time), (0, 0, 10, 10), (0, 1, 1, 100), (0, 0, 0, 0), (6, 0, 0, 0)
    return pack_genstep(16, count, *rows), np.array([[0, 0, 0, time]])


def create_photons(times):
    photons = np.zeros((len(times), 4, 4))
    photons[:, 0, 3] = times
    photons[:, 1, :3] = (0, 0, 1)
    photons[:, 2] = (1, 0, 0, 420)
    return photons


def test_late_torch_preserves_time_of_flight(simulate):
    with pytest.warns(UserWarning, match="float32 .* use the float64 array hit_time"):
        event = simulate(create_tank(), create_beam_torch(10, time=LATE_TIME))
    assert event.hit_time - LATE_TIME == pytest.approx([100 / LIGHT_SPEED] * 10, abs=PICOSECOND)
    assert event.hit.dtype == event.genstep.dtype == np.float32
    assert np.array_equal(event.hit[:, 0, 3], event.hit_time.astype(np.float32))
    assert event.genstep_origin.tolist() == [[0, 0, 0, LATE_TIME]]


def test_prompt_hits_give_no_precision_warning(simulate):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert len(simulate(create_tank(), create_beam_torch(10, time=2e4)).hit_time) == 10


def test_origins_are_read_from_keyword_file_or_event(simulate, load_gdml, tmp_path):
    tank = load_gdml(create_tank())
    gensteps, origin = create_genstep(LATE_TIME)
    expected = simulate(tank, gensteps=create_genstep(0)[0]).hit_time
    stored = simulate(tank, gensteps=gensteps, genstep_origin=origin, output=tmp_path / "event")
    from_file = simulate(tank, gensteps=tmp_path / "event/genstep.npy")
    from_event = simulate(tank, gensteps=stored.genstep)
    for event in (stored, from_file, from_event):
        assert event.hit_time - LATE_TIME == pytest.approx(expected, abs=PICOSECOND)


def test_inconsistent_origins_are_rejected(simulate, load_gdml, tmp_path):
    tank = load_gdml(create_tank())
    gensteps, origin = create_genstep(LATE_TIME)
    with pytest.raises(engine.InputError, match=r"genstep_origin must be .* \(1, 4\)"):
        simulate(tank, gensteps=gensteps, genstep_origin=origin[:, :3])
    with pytest.raises(engine.InputError, match="only with gensteps"):
        simulate(tank, create_point_torch(), genstep_origin=origin)
    np.save(tmp_path / "steps.npy", gensteps)
    np.save(tmp_path / "steps_origin.npy", 2 * origin)
    with pytest.raises(engine.InputError, match=r"steps_origin\.npy: row 0, .* does not round"):
        simulate(tank, gensteps=tmp_path / "steps.npy")


def test_attached_origins_follow_their_rows():
    first, second = (attach_origin(*create_genstep(LATE_TIME + delay)) for delay in (0, 1))
    joined = np.concatenate([first, second, create_genstep(5)[0]])
    for copy in (joined, joined.copy(), pickle.loads(pickle.dumps(joined))):
        assert get_origin(copy)[:, 3].tolist() == [LATE_TIME, LATE_TIME + 1, 5]
    assert get_origin(joined[[1, 0]])[:, 3].tolist() == [LATE_TIME + 1, LATE_TIME]
    assert get_origin(joined[1:, :])[:, 3].tolist() == [LATE_TIME + 1, 5]
    joined[0, 1, 3] = 7
    assert get_origin(joined)[:, 3].tolist() == [7, LATE_TIME + 1, 5]
    assert type(joined.max()) is np.float32


def test_float64_photons_and_stored_hits_preserve_times(simulate, load_gdml, tmp_path):
    tank = load_gdml(create_tank())
    times = LATE_TIME + 0.01 * np.arange(20)
    event = simulate(tank, photons=create_photons(times), slice=7, output=tmp_path / "event")
    assert event.hit_time - times == pytest.approx([100 / LIGHT_SPEED] * 20, abs=PICOSECOND)
    second_stage = simulate(tank, photons=tmp_path / "event/hit.npy", record=20)
    assert np.array_equal(second_stage.record_time[:, 0], event.hit_time)


@pytest.mark.parametrize("source", ["torch", "photons"])
def test_source_position_is_not_rounded(simulate, source):
    distance = 1e-5  # mm from the wall, where float32 has a spacing of 3e-5 mm
    photons = create_photons([0])
    photons[0, 0, 2] = 400 - distance
    value = create_beam_torch(1, tuple(photons[0, 0, :3])) if source == "torch" else photons
    event = simulate(create_tank((0, 0, 300)), **{source: value})
    assert event.hit_time * LIGHT_SPEED == pytest.approx([distance], rel=1e-4)


def test_late_time_bins_are_exact(simulate, load_gdml):
    tank = load_gdml(create_tank())
    source = create_point_torch(2000, time=LATE_TIME)
    time_range = (LATE_TIME + 0.25, LATE_TIME + 0.75)
    expected = np.histogram(simulate(tank, source).hit_time, 16, time_range)[0]
    counted = simulate(tank, source, hits="counts", time_bins=(16, *time_range))
    assert counted.sensor_time.sum(axis=0).tolist() == [0, *expected, 0]
    assert np.count_nonzero(expected) > 5


def test_late_tracks_preserve_times_and_time_range(simulate, backend):
    tracks = Tracks(
        simulate(create_tank(), create_beam_torch(10, time=LATE_TIME), record=4), backend
    )
    expected = pytest.approx([0, 100 / LIGHT_SPEED], abs=PICOSECOND)
    assert tracks.time_origin == LATE_TIME
    assert tracks.counts.tolist() == [2] * 4
    assert tracks.get_times(3) - LATE_TIME == expected
    assert np.subtract(tracks.time_range, LATE_TIME) == expected
