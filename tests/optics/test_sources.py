"""The distributions of generated photons, taken from the first point of each record."""

from typing import NamedTuple

import numpy as np
import pytest
from scipy import stats

from rayloupe import engine
from rayloupe.engine.events.event import (
    CERENKOV_TYPE,
    SCINTILLATION_TYPE,
    TORCH_TYPE,
    set_component,
)
from support.gdml import format_physvol
from support.optics import (
    HC,
    OpticalGeometryBuilder,
    create_beam_torch,
    create_point_torch,
    pack_genstep,
)
from support.rays import normalize_vectors

COUNT = 20_000
ARGON_POSITION = 500, 0, 0
LEAD_POSITION = -500, 0, 0
# Opticks's torch shapes.
DISC, LINE, POINT, CIRCLE, RECTANGLE, SPHERE_MARSAGLIA, SPHERE = range(1, 8)
INPUT_PHOTONS = np.array(
    [[(0, 0, 0, 0), (0, 0, 1, 0), (1, 0, 0, 420), (0, 0, 0, 0)]] * 3, np.float32
)


class Photons(NamedTuple):
    position: np.ndarray
    time: np.ndarray
    direction: np.ndarray
    polarisation: np.ndarray
    wavelength: np.ndarray


def matches_cdf(values, cdf):
    return stats.kstest(values, cdf).pvalue > 1e-4


def is_uniform(values, low, high):
    return matches_cdf(values, stats.uniform(low, high - low).cdf)


def matches_density(values, grid, density):
    integral = np.cumsum(density)
    return matches_cdf(values, lambda x: np.interp(x, grid, integral / integral[-1]))


def create_opticks_torch(shape, radius, wavelength=420, ranges=(0, 1, 0, 1)):
    rows = (0, 0, 10, 0), (0, 0, 1, 0), (0, 0, 0, wavelength), ranges, (radius, 0, 0, 0)
    return pack_genstep(TORCH_TYPE, COUNT, *rows, integers=[(23, shape)])


def create_cerenkov_genstep(position=(0, 0, 0)):
    rows = (*position, 5), (0, 30, 40, 50), (0, -1, 1, 230), (1.3, 300, 600, 0)
    return pack_genstep(CERENKOV_TYPE, COUNT, *rows, (1 - (1.3 / 1.5) ** 2, 3, 1, 230))


def create_scintillation_genstep(component, position=(0, 0, 0), charge=1, rise_time=0):
    rows = (*position, 0), (0, 0, 10, 10), (0, charge, 1, 100), (0, 0, 0, 0), (6, rise_time, 0, 0)
    gensteps = pack_genstep(SCINTILLATION_TYPE, COUNT, *rows)
    set_component(gensteps, component)
    return gensteps


def replace_words(array, flat_index, value):
    array = array.copy()
    array.reshape(-1)[flat_index] = value
    return array


@pytest.fixture
def tank_gdml():
    """Return a tank of scintillating oil that contains a block of argon and a block of lead."""
    builder = OpticalGeometryBuilder()
    spectra = {
        f"SCINTILLATIONCOMPONENT{i}": [(100 * i + 350, 1), (100 * i + 300, 1)] for i in (1, 2, 3)
    }
    oil = builder.add_material(
        "Oil", RINDEX=[(600, 1.2), (300, 1.5)], SCINTILLATIONRISETIME3=[2], **spectra
    )
    argon = builder.add_material("Argon", RINDEX=1.3, SCINTILLATIONCOMPONENT1=[(129, 1), (127, 1)])
    argon_block = format_physvol(builder.add_block("Cell", argon, 100), ARGON_POSITION)
    lead_block = format_physvol(builder.add_block("Lead", "G4_Pb", 100), LEAD_POSITION)
    return builder.create_detector_gdml(oil, 2000, argon_block, lead_block)


@pytest.fixture
def generate_photons(simulate, tank_gdml):
    """Return a function that gives a source's photons, and checks that they are orthonormal."""

    def generate(**source):
        points = simulate(tank_gdml, record=10**9, **source).record[:, 0].astype(float)
        assert np.abs((points[:, 1, :3] * points[:, 2, :3]).sum(axis=1)).max() < 1e-5
        assert np.linalg.norm(points[:, 1:3, :3], axis=2) == pytest.approx(1, abs=1e-5)
        return Photons(
            points[:, 0, :3], points[:, 0, 3], points[:, 1, :3], points[:, 2, :3], points[:, 2, 3]
        )

    return generate


def test_point_torch_is_isotropic(generate_photons):
    photons = generate_photons(torch=create_point_torch(COUNT, (1, 2, 3), (400, 500), time=4))
    assert (photons.position == (1, 2, 3)).all()
    assert (photons.time == 4).all()
    assert all(is_uniform(component, -1, 1) for component in photons.direction.T)
    assert is_uniform(photons.wavelength, 400, 500)


def test_disc_torch_is_a_uniform_parallel_beam(generate_photons):
    torch = create_beam_torch(COUNT, direction=(3, 0, 4), radius=9, polarisation=(1, 0, 0))
    photons = generate_photons(torch=torch)
    assert np.allclose(photons.direction, (0.6, 0, 0.8))
    assert np.allclose(photons.polarisation, (0.8, 0, -0.6))
    assert np.abs(photons.position @ (0.6, 0, 0.8)).max() < 1e-5
    assert is_uniform((photons.position**2).sum(axis=1), 0, 81)


def test_opticks_disc_is_uniform_in_radius_and_polarised_tangentially(generate_photons):
    photons = generate_photons(gensteps=create_opticks_torch(DISC, 50))
    assert is_uniform(np.hypot(*photons.position.T[:2]), 0, 50)
    assert np.abs((photons.position * photons.polarisation).sum(axis=1)).max() < 1e-3


def test_opticks_line_is_evenly_spaced(generate_photons):
    photons = generate_photons(gensteps=create_opticks_torch(LINE, 50))
    assert photons.position[:, 0] == pytest.approx(np.arange(COUNT) / 200 - 50, abs=1e-4)


def test_opticks_point_ignores_the_radius(generate_photons):
    photons = generate_photons(gensteps=create_opticks_torch(POINT, 50))
    assert (photons.position == (0, 0, 10)).all()


@pytest.mark.parametrize(
    ("shape", "centre"), [(CIRCLE, (0, 0, 10)), (SPHERE_MARSAGLIA, (0, 0, 0)), (SPHERE, (0, 0, 0))]
)
def test_opticks_torch_with_negative_radius_emits_inwards(generate_photons, shape, centre):
    photons = generate_photons(gensteps=create_opticks_torch(shape, -50))
    assert np.abs(photons.position + 50 * photons.direction - centre).max() < 1e-3
    if shape != CIRCLE:
        assert is_uniform(photons.direction[:, 2], -1, 1)


def test_opticks_rectangle_emits_inwards_with_a_planck_spectrum(generate_photons):
    photons = generate_photons(gensteps=create_opticks_torch(RECTANGLE, 0, 0, (-30, 30, -20, 20)))
    offsets = ((photons.position - (0, 0, 10)) * photons.direction).sum(axis=1)
    assert sorted(set(offsets.round())) == [-30, -20]
    wavelengths = np.linspace(80, 800, 5000)
    planck = wavelengths**-5 / np.expm1(1.438777e7 / (6500 * wavelengths))
    assert matches_density(photons.wavelength, wavelengths, planck)


def test_cerenkov_photons_follow_the_frank_tamm_formula(generate_photons):
    def compute_cone_cosine(energy):
        return 1.3 / np.interp(energy, (HC / 600, HC / 300), (1.2, 1.5))

    photons = generate_photons(gensteps=create_cerenkov_genstep())
    track_direction = np.array([0, 0.6, 0.8])
    energies = HC / photons.wavelength
    assert photons.direction @ track_direction == pytest.approx(
        compute_cone_cosine(energies), abs=1e-5
    )
    energy_grid = np.linspace(HC / 600, HC / 300, 5000)
    frank_tamm = np.maximum(1 - compute_cone_cosine(energy_grid) ** 2, 0)
    assert matches_density(energies, energy_grid, frank_tamm)
    plane_normals = np.cross(photons.direction, track_direction)
    assert np.abs((plane_normals * photons.polarisation).sum(axis=1)).max() < 1e-4
    step_fractions = photons.position[:, 2] / 40
    assert matches_cdf(step_fractions, lambda x: (3 * x - x * x) / 2)
    assert photons.time == pytest.approx(5 + step_fractions * 50 / 230, abs=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("component", "genstep_rise_time", "expected_rise_time"), [(0, 0, 0), (1, 4, 4), (2, 0, 2)]
)
def test_scintillation_photons_follow_their_component(
    generate_photons, component, genstep_rise_time, expected_rise_time
):
    gensteps = create_scintillation_genstep(component, rise_time=genstep_rise_time)
    photons = generate_photons(gensteps=gensteps)
    min_wavelength = 400 + 100 * component
    assert is_uniform(HC / photons.wavelength, HC / (min_wavelength + 50), HC / min_wavelength)
    assert is_uniform(photons.position[:, 2], 0, 10)
    assert is_uniform(photons.direction[:, 0], -1, 1)
    times = np.linspace(0, 120, 100_000)
    rise = -np.expm1(-times / expected_rise_time) if expected_rise_time else 1
    delays = photons.time - photons.position[:, 2] / 100
    assert matches_density(delays, times, np.exp(-times / 6) * rise)


def test_each_genstep_uses_the_spectrum_of_its_material(generate_photons):
    oil_genstep = create_scintillation_genstep(0)
    argon_genstep = create_scintillation_genstep(1, ARGON_POSITION, charge=0)
    photons = generate_photons(gensteps=np.vstack([oil_genstep, argon_genstep]))
    assert (photons.wavelength[:COUNT] > 399).all()
    assert (np.abs(photons.wavelength[COUNT:] - 128) < 1.01).all()
    assert (photons.position[COUNT:] == (500, 0, 10)).all()


def test_input_photons_are_preserved(generate_photons):
    inputs = np.zeros((50, 4, 4))
    inputs[:, :3] = np.random.default_rng(0).uniform(100, 400, (50, 3, 4))
    inputs[:, 2, :3] = np.cross(inputs[:, 1, :3], (0, 0, 1))
    inputs[:, 3] = np.nan  # the flag words are ignored
    photons = generate_photons(photons=inputs)
    assert np.allclose(np.column_stack([photons.position, photons.time]), inputs[:, 0])
    assert np.allclose(photons.wavelength, inputs[:, 2, 3])
    vectors = np.stack([photons.direction, photons.polarisation], axis=1)
    assert np.allclose(vectors, normalize_vectors(inputs[:, 1:3, :3]), atol=1e-6)


CERENKOV_GENSTEP = create_cerenkov_genstep()


@pytest.mark.parametrize(
    ("source", "fate"),
    [
        ({"torch": create_point_torch(COUNT, (1e6, 0, 0))}, "OUTSIDE"),
        (
            {
                "gensteps": np.vstack(
                    [CERENKOV_GENSTEP, create_scintillation_genstep(0, LEAD_POSITION)]
                )
            },
            "INVALID",
        ),
    ],
)
@pytest.mark.filterwarnings("ignore:.*Their photons")
def test_photons_that_cannot_start_are_counted_by_fate(simulate, tank_gdml, source, fate):
    with pytest.warns(UserWarning, match=f"20,000 photon.*{fate}"):
        assert simulate(tank_gdml, **source).summary["fates"][fate] == COUNT


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ({}, "exactly one source"),
        ({"photons": INPUT_PHOTONS, "count": 5}, "only with a torch"),
        ({"photons": INPUT_PHOTONS[:, :3]}, r"shape \(N, 4, 4\)"),
        ({"photons": replace_words(INPUT_PHOTONS, 16, np.nan)}, "photon 1: .*not a finite"),
        ({"photons": replace_words(INPUT_PHOTONS, 38, 0)}, "photon 2: its direction is zero"),
        ({"photons": replace_words(INPUT_PHOTONS, 11, -1)}, "photon 0: its wavelength"),
        ({"photons": replace_words(INPUT_PHOTONS, [8, 10], [0, 2])}, "parallel"),
        ({"gensteps": CERENKOV_GENSTEP.astype(float)}, "float32"),
        ({"gensteps": replace_words(CERENKOV_GENSTEP, 0, 15.0)}, "genstep 0: its type"),
        ({"gensteps": replace_words(CERENKOV_GENSTEP, 5, np.inf)}, "not a finite"),
        ({"gensteps": replace_words(CERENKOV_GENSTEP, [9, 10], 0)}, "direction is zero"),
        ({"gensteps": replace_words(CERENKOV_GENSTEP, 15, 0)}, "speed"),
        ({"gensteps": create_cerenkov_genstep((-500, 0, -20))}, "no RINDEX"),
        ({"gensteps": create_opticks_torch(9, 1)}, "shape"),
        ({"torch": create_beam_torch(direction=(0, 0, 0))}, "direction that is not zero"),
        ({"torch": create_beam_torch(polarisation=(0, 0, 2))}, "parallel"),
        ({"torch": create_point_torch(wavelength=0)}, "wavelength"),
        ({"torch": create_point_torch(None)}, "needs a count"),
        ({"torch": create_point_torch(colour=3)}, "unknown field `colour`"),
        ({"torch": create_point_torch(), "slice": 0}, "slice must be"),
        ({"torch": create_point_torch(), "hits": "counts", "time_bins": (10, 5, 5)}, "time bins"),
    ],
)
def test_invalid_source_is_rejected(load_gdml, tank_gdml, source, message):
    with pytest.raises(engine.InputError, match=message):
        engine.simulate(load_gdml(tank_gdml), **source)
