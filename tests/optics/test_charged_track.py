"""The gensteps of a charged track, compared with closed-form results."""

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.stats import kstest

from rayloupe.engine import InputError, load, simulate
from rayloupe.engine.events.event import count_photons
from rayloupe.engine.optics.sources.cerenkov import compute_frank_tamm_yield
from rayloupe.engine.optics.sources.charged_track import Track, compute_track_yields, track_gensteps
from support.gdml import format_physvol
from support.optics import HC, LIGHT_SPEED, OpticalGeometryBuilder

FINE_STRUCTURE_CONSTANT = 1 / 137.035999
ENDPOINTS = (0, 0, -5000), (0, 0, 5000)


@pytest.fixture
def tank(write_file):
    """A 400 mm cube of water around a 100 mm cube of two-component scintillator (2 g/cm3)."""
    builder = OpticalGeometryBuilder()
    water = builder.add_material("Liquid", RINDEX=[(600, 1.33), (300, 1.33)])
    plastic = builder.add_material(
        "Plastic",
        RINDEX=[(600, 1.5), (300, 1.5)],
        SCINTILLATIONCOMPONENT1=[(440, 1), (420, 1)],
        SCINTILLATIONCOMPONENT2=[(520, 1), (500, 1)],
        SCINTILLATIONYIELD=[800],
        SCINTILLATIONYIELD1=[3],
        SCINTILLATIONYIELD2=[1],
        SCINTILLATIONTIMECONSTANT1=[2],
        SCINTILLATIONTIMECONSTANT2=[30],
    )
    builder.materials[1] = builder.materials[1].replace('<D value="1"', '<D value="2"')
    bar = format_physvol(builder.add_block("Bar", plastic, 100))
    return load(write_file(builder.create_detector_gdml(water, 400, bar)))


def compute_photons_per_mm(n, beta, charge):
    return (
        2
        * np.pi
        * FINE_STRUCTURE_CONSTANT
        * charge**2
        * (1e6 / 300 - 1e6 / 600)
        * (1 - 1 / (beta * n) ** 2)
    )


def test_mean_yield_is_computed_per_volume(tank, backend):
    track = Track(*ENDPOINTS, beta=0.9, charge=2, energy_loss=1.5, time=7)
    gensteps, means = compute_track_yields(tank, track, backend=backend)
    water = 150 * compute_photons_per_mm(1.33, 0.9, 2)
    scintillation = 800 * 1.5 * 2 * 10
    expected = [
        water,
        100 * compute_photons_per_mm(1.5, 0.9, 2),
        0.75 * scintillation,
        0.25 * scintillation,
        water,
    ]
    assert means == pytest.approx(expected, rel=1e-6)
    starts = np.array([-200, -50, -50, -50, 50])
    assert gensteps[:, 1, 2] == pytest.approx(starts)
    assert gensteps[:, 1, 3] == pytest.approx(7 + (starts + 5000) / (0.9 * LIGHT_SPEED))


@pytest.mark.parametrize("beta", [0.6, 0.68, 0.72, 0.75, 1])
def test_only_energies_above_threshold_radiate(beta):
    rindex = np.array([[1.5, 1.3], [2, 1.4], [3, 1.4], [4, 1.6], [4, 1.5], [6, 1.2]])

    def compute_sin2(energy):
        return max(0, 1 - (beta * np.interp(energy, *rindex.T)) ** -2)

    integral = quad(compute_sin2, 1.5, 6, points=[2, 3, 4], limit=200)[0]
    expected = 2 * np.pi * FINE_STRUCTURE_CONSTANT * 1e6 / HC * integral
    assert compute_frank_tamm_yield(rindex, beta) == pytest.approx(expected, rel=1e-6)


def test_default_photon_count_is_poisson(tank, backend):
    track = Track((0, 0, 60), (0, 0, 61))
    counts = [
        count_photons(track_gensteps(tank, track, seed=seed, backend=backend))
        for seed in range(300)
    ]
    mean = compute_photons_per_mm(1.33, 1, 1)
    assert abs(np.mean(counts) - mean) < 4 * np.sqrt(mean / 300)
    assert abs(np.var(counts) / mean - 1) < 4 * np.sqrt(2 / 300)


@pytest.mark.parametrize("count", [0, 1, 100, 12_345, 10**10])
def test_explicit_count_is_exact(tank, backend, count):
    assert (
        count_photons(track_gensteps(tank, Track(*ENDPOINTS), count=count, backend=backend))
        == count
    )


def record_initial_states(tank, backend, track):
    gensteps = track_gensteps(tank, track, count=20_000, backend=backend)
    event = simulate(tank, gensteps=gensteps, record=5000, backend=backend)
    assert "INVALID" not in event.summary["fates"]
    return event.record[:, 0].astype(float)


def test_cerenkov_photons_follow_cone_spectrum_and_yield(tank, backend):
    states = record_initial_states(tank, backend, Track(*ENDPOINTS, beta=0.9, scintillation=False))
    z, time = states[:, 0, 2:].T
    assert states[:, 1, 2] == pytest.approx(1 / (0.9 * np.where(abs(z) < 50, 1.5, 1.33)), abs=1e-5)
    assert time == pytest.approx((z + 5000) / (0.9 * LIGHT_SPEED), abs=1e-4)
    assert kstest(1 / states[:, 2, 3], "uniform", (1 / 600, 1 / 600)).pvalue > 1e-4
    layers = [(3, 1.33), (2, 1.5), (3, 1.33)]  # relative thickness and refractive index
    cumulative = np.cumsum([0, *(width * compute_photons_per_mm(n, 0.9, 1) for width, n in layers)])
    cdf = cumulative / cumulative[-1]
    assert kstest(z, lambda z: np.interp(z, [-200, -50, 50, 200], cdf)).pvalue > 1e-4


def test_scintillation_decay_time_depends_on_component(tank, backend):
    states = record_initial_states(tank, backend, Track(*ENDPOINTS, cerenkov=False))
    delay = states[:, 0, 3] - (states[:, 0, 2] + 5000) / LIGHT_SPEED
    is_slow = states[:, 2, 3] > 470
    assert abs(is_slow.mean() - 0.25) < 4 * np.sqrt(0.25 * 0.75 / len(is_slow))
    assert kstest(delay[is_slow], "expon", (0, 30)).pvalue > 1e-4
    assert kstest(delay[~is_slow], "expon", (0, 2)).pvalue > 1e-4


@pytest.mark.parametrize(
    ("track", "message"),
    [
        (Track(*ENDPOINTS, beta=0.5, scintillation=False), "emits no light"),
        (Track((1e7, 0, 0), (2e7, 0, 0)), "emits no light"),
        (Track((0, 0, 0), (0, 0, 0)), "must differ"),
        (Track(*ENDPOINTS, beta=1.1), "beta above 0"),
        (Track(*ENDPOINTS, energy_loss=np.nan), "finite"),
        (Track(*ENDPOINTS, energy_loss=1e14), "too many"),
    ],
)
def test_invalid_or_non_emitting_track_is_rejected(tank, backend, track, message):
    with pytest.raises(InputError, match=message):
        track_gensteps(tank, track, backend=backend)
