"""A track's yields by particle type, Birks's law and float64 origins, against closed forms."""

import numpy as np
import pytest

from rayloupe.engine import InputError, Track, simulate, track_gensteps
from rayloupe.engine.optics.sources.charged_track import compute_track_yields
from support.optics import LIGHT_SPEED
from support.scintillators import (
    BY_PARTICLE,
    LIGHT_CURVES,
    LINEAR,
    PEAKED_RINDEX,
    SPECTRA,
    create_mixed_tank,
    create_tank,
)

ENDPOINTS = (0, 0, 0), (0, 0, 10)  # 2 MeV at the default energy_loss


@pytest.mark.parametrize(
    ("fields", "expected_means", "expected_decay_times"),
    [
        ({}, [480, 1440], [2, 30]),  # above the table: its mean slope
        ({"particle": "e-", "kinetic_energy": 0.5}, [300, 900], [2, 30]),
        ({"particle": "e+", "beta": 0.99}, [500, 1500], [2, 30]),
        ({"particle": "proton", "kinetic_energy": 2}, [600], [2]),
        ({"particle": "alpha", "kinetic_energy": 5}, [400], [7]),
        ({"particle": "Ar40", "kinetic_energy": 5}, [180], [30]),
    ],
)
def test_particle_selects_table_fractions_and_decay_times(
    load_gdml, fields, expected_means, expected_decay_times
):
    geometry = load_gdml(create_tank(light_curves=LIGHT_CURVES, **BY_PARTICLE))
    gensteps, means = compute_track_yields(geometry, Track(*ENDPOINTS, **fields))
    assert means == pytest.approx(expected_means)
    assert gensteps[:, 5, 0].tolist() == expected_decay_times
    assert set(gensteps.view("u4")[:, 0, 0]) == {16}


def test_missing_table_uses_lighter_particle_and_warns(load_gdml):
    geometry = load_gdml(create_tank(light_curves=LIGHT_CURVES, **BY_PARTICLE))
    with pytest.warns(UserWarning, match="^material 'Medium'.*PROTONSCINTILLATIONYIELD is used"):
        _, means = compute_track_yields(geometry, Track(*ENDPOINTS, particle="triton"))
    assert means == pytest.approx([1080])


def test_spectrum_without_yield_warns(load_gdml):
    with pytest.warns(UserWarning, match="emits no scintillation light"):
        assert (
            len(compute_track_yields(load_gdml(create_tank(**SPECTRA)), Track(*ENDPOINTS))[1]) == 0
        )


@pytest.mark.parametrize(
    ("name", "properties", "birks_constant"),
    [
        ("Plain", {}, 0),
        ("Plain", {"BIRKSCONSTANT": [0.126]}, 0.126),
        ("G4_POLYSTYRENE0x12ab", {}, 0.07943),
        ("G4_lAr", {"BIRKSCONSTANT": [0.5]}, 0.5),
    ],
)
def test_birks_law_quenches_linear_yield(load_gdml, name, properties, birks_constant):
    geometry = load_gdml(create_tank(name, **LINEAR, **properties))
    _, means = compute_track_yields(geometry, Track(*ENDPOINTS, energy_loss=100))  # 10 MeV/mm
    assert means.sum() == pytest.approx(1000 * 100 / (1 + 10 * birks_constant))


def test_yield_model_is_selected_per_material(write_file):
    path = write_file(create_mixed_tank())
    track = Track((0, 0, 40), (0, 0, 60))
    assert compute_track_yields(path, track)[1] == pytest.approx(
        [480, 1440, 1500 / 1.02, 500 / 1.02]
    )
    gensteps = track_gensteps(path, track, count=50, backend="cpu", threads=1)
    assert gensteps.view("u4")[:, 0, 3].sum() == 50


def test_particle_and_kinetic_energy_set_charge_and_beta(load_gdml):
    geometry = load_gdml(create_tank(RINDEX=1.5))
    by_energy = Track(*ENDPOINTS, particle="alpha", kinetic_energy=3727.379)  # gamma = 2
    by_beta = Track(*ENDPOINTS, charge=2, beta=np.sqrt(3) / 2)
    assert compute_track_yields(geometry, by_energy)[1] == pytest.approx(
        compute_track_yields(geometry, by_beta)[1]
    )


def test_large_difference_from_frank_tamm_warns(load_gdml):
    with pytest.warns(UserWarning, match="Frank-Tamm"):
        compute_track_yields(
            load_gdml(create_tank(RINDEX=PEAKED_RINDEX)), Track(*ENDPOINTS, beta=0.7)
        )


@pytest.mark.filterwarnings("ignore:hit times reach")
def test_late_track_keeps_picosecond_precision(load_gdml, backend):
    geometry = load_gdml(create_tank(RINDEX=1.5))
    early, late = (
        simulate(
            geometry,
            gensteps=track_gensteps(geometry, Track(*ENDPOINTS, time=time), count=500),
            backend=backend,
        ).hit_time
        for time in (0.123, 1e12 + 0.123)
    )
    assert early.min() > 90 / LIGHT_SPEED
    assert late - 1e12 == pytest.approx(early, abs=1e-3)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"particle": "gamma"}, "particle must be one of"),
        ({"kinetic_energy": 0}, "must be positive"),
        ({"kinetic_energy": 5, "beta": 0.5}, "cannot be combined with beta"),
    ],
)
def test_invalid_track_is_rejected(load_gdml, fields, message):
    with pytest.raises(InputError, match=message):
        track_gensteps(load_gdml(create_tank(**LINEAR)), Track(*ENDPOINTS, **fields))
