"""The loss budget, and the final states of photons."""

from collections import Counter

import numpy as np
import pytest

from rayloupe import engine
from rayloupe.engine.optics.scorers import losses
from support.gdml import format_physvol
from support.optics import (
    OpticalGeometryBuilder,
    create_beam_torch,
    create_point_torch,
    is_within_binomial_error,
)


def get_counts(event):
    """Return the count of each (fate, volume, material, surface)."""
    return {tuple(row.values())[:4]: row["count"] for row in event.summary["losses"]}


def test_losses_along_a_beam_follow_beer_lambert(simulate):
    builder = OpticalGeometryBuilder()
    water = builder.add_material("Liquid", RINDEX=1.3, ABSLENGTH=1000)
    dye = builder.add_material("Dye", RINDEX=1.3, ABSLENGTH=100)
    mesh = builder.add_surface(REFLECTIVITY=0, TRANSMITTANCE=0.75)
    filter_block = builder.add_block("Filter", dye, 50)
    builder.add_border(mesh, "Tank", "Filter")
    gdml = builder.create_detector_gdml(water, 1000, format_physvol(filter_block, (0, 0, 125)))
    counts = get_counts(simulate(gdml, create_beam_torch(40_000), losses=True))

    at_filter = np.exp(-0.1)
    after_filter = at_filter * 0.75 * np.exp(-0.5)
    detected = after_filter * np.exp(-0.35)
    expected = {
        ("AB", "Tank", "Liquid", None): 1 - at_filter + after_filter - detected,
        ("SA", "Filter", "Dye", mesh): at_filter * 0.25,
        ("AB", "Filter", "Dye", None): at_filter * 0.75 - after_filter,
        ("SD", "Walls", "G4_Fe", "surface7"): detected,
    }
    assert counts.keys() == expected.keys()
    for key, probability in expected.items():
        assert is_within_binomial_error(counts[key], 40_000, probability), key


def test_wrapping_is_charged_to_its_crystal(simulate):
    builder = OpticalGeometryBuilder()
    wrapping = builder.add_surface(finish="ground", REFLECTIVITY=0.99)
    crystal = builder.add_block(
        "Crystal", builder.add_material("CsI", RINDEX=1.8), 9, skin=wrapping
    )
    event = simulate(builder.create_gdml(crystal), create_point_torch(500), losses=True)
    assert get_counts(event) == {("SA", "Crystal", "CsI", wrapping): 500}


def test_photons_outside_the_world_have_no_volume(simulate, small_detector):
    with pytest.warns(UserWarning, match="outside the world"):
        event = simulate(small_detector, create_point_torch(7, position=(1e9, 0, 0)), losses=True)
    assert get_counts(event) == {("OUTSIDE", None, None, None): 7}


def test_losses_match_final_states_when_the_table_fills(simulate, small_detector, monkeypatch):
    monkeypatch.setattr(losses, "MIN_TABLE_ENTRIES", 2)
    event = simulate(small_detector, create_point_torch(9000), losses=True, photon_states=True)
    table = event.losses
    fates = Counter()
    for fate, count in zip(table["fate"], table["count"], strict=True):
        fates[fate] += count
    assert fates == Counter(event.summary["fates"])
    assert table["fraction"].sum() == pytest.approx(1)
    assert (np.diff(table["count"]) <= 0).all()

    absorbed = event.photon[event.photon.view(np.uint32)[:, 3, 0] == 1 << 3]
    located = engine.trace(small_detector, absorbed[:, 0, :3], absorbed[:, 1, :3], backend="cpu")
    bulk = table.select_rows(table["fate"] == "AB")
    assert dict(zip(bulk["volume"], bulk["count"], strict=True)) == Counter(located.before.tolist())


def test_event_without_losses_names_the_option(simulate, small_detector):
    with pytest.raises(engine.InputError, match="--losses"):
        _ = simulate(small_detector, create_point_torch(1)).losses


def test_photon_states_are_the_last_recorded_points(simulate, small_detector, tmp_path):
    options = {"photon_states": True, "record": 2000, "slice": 700, "output": tmp_path / "event"}
    event = simulate(small_detector, create_point_torch(2000), **options)
    words = event.photon.view(np.uint32)
    assert np.array_equal(words[:, 3, 2], np.arange(2000))
    assert event.photon[words[:, 3, 0] == 1 << 6].tobytes() == event.hit.tobytes()
    point_counts = (event.record[:, :, 2, 3] > 0).sum(axis=1)
    rows = np.flatnonzero(point_counts < 32)
    last_points = event.record[rows, point_counts[rows] - 1]
    assert np.array_equal(last_points[:, :3, :3], event.photon[rows, :3, :3])


def test_additional_shifted_photons_are_in_losses_and_not_in_states(simulate):
    builder = OpticalGeometryBuilder()
    dye = builder.add_material(
        "Dye",
        RINDEX=1.5,
        WLSABSLENGTH=[(600, 1e9), (421, 1e9), (420, 5)],
        WLSCOMPONENT=[(550, 1), (500, 1)],
        WLSTIMECONSTANT=[1],
        WLSMEANNUMBERPHOTONS=[3],
    )
    options = {"losses": True, "photon_states": True, "record": 300}
    with pytest.warns(UserWarning, match="additional photon"):
        event = simulate(builder.create_detector_gdml(dye, 500), create_point_torch(300), **options)
    assert event.losses["count"].sum() == event.summary["photons"] > 600
    assert np.array_equal(event.photon[:, 0, 3], event.record[:, :, 0, 3].max(axis=1))
