"""Optical physics against closed-form results, and against the tmm package."""

import numpy as np
import pytest
from scipy import stats

from rayloupe.engine.geometry.affine import create_affine
from support.gdml import format_physvol
from support.optics import (
    HC,
    LIGHT_SPEED,
    OpticalGeometryBuilder,
    create_beam_torch,
    is_within_binomial_error,
)

pytestmark = pytest.mark.usefixtures("first_stage")

GREEN_SPECTRUM = [(560, 0), (520, 1), (480, 0)]
# The complex index and thickness in nm of a coating and of bialkali, as on JUNO's photocathodes.
PHOTOCATHODE_LAYERS = [(1.9 + 0j, 40), (2.7 + 1.5j, 22)]


def create_shifter_gdml(position=None, rotation=None, thickness=1e-3, **properties):
    """Return a detector with a wavelength-shifting film that converts blue light to green."""
    builder = OpticalGeometryBuilder()
    defaults = {
        "WLSABSLENGTH": [(470, 1e9), (460, 1e-3)],
        "WLSCOMPONENT": GREEN_SPECTRUM,
        "WLSTIMECONSTANT": [2],
    }
    shifter = builder.add_material("Shifter", RINDEX=1, **defaults | properties)
    film = format_physvol(builder.add_block("Film", shifter, (300, 300, thickness)))
    vacuum = builder.add_material("Vacuum", RINDEX=1)
    return builder.create_detector_gdml(vacuum, 400, film, position=position, rotation=rotation)


def create_photocathode_gdml(**properties):
    """Return glass below z = 0 and vacuum above it, with PHOTOCATHODE_LAYERS between them."""
    builder = OpticalGeometryBuilder()
    layer_properties = {}
    for number, (index, thickness) in enumerate(PHOTOCATHODE_LAYERS, 1):
        layer_properties[f"FILM{number}_REALRINDEX"] = index.real
        layer_properties[f"FILM{number}_IMAGINARYRINDEX"] = index.imag
        layer_properties[f"FILM{number}_THICKNESS"] = [f"{thickness}*nm"]
    vacuum = builder.add_block("Vacuum", builder.add_material("Empty", RINDEX=1), (1000, 1000, 10))
    pyrex = builder.add_material("Pyrex", RINDEX=1.48)
    glass = builder.add_block("Glass", pyrex, 2000, format_physvol(vacuum, (0, 0, 5)))
    surface = builder.add_surface("dielectric_dielectric", **layer_properties, **properties)
    builder.add_border(surface, "Glass", "Vacuum")
    return builder.create_gdml(glass)


@pytest.mark.parametrize(
    ("wavelength", "expected_length"),
    [(128, 700), (127.995, 400), (127.99, 100), (400, 1000), (30, 1000)],
)
def test_absorption_resolves_a_narrow_ultraviolet_line(simulate, wavelength, expected_length):
    builder = OpticalGeometryBuilder()
    lengths = [(900, 1000), (128.02, 1000), (128, 700), (127.99, 100), (127.98, 1000)]
    argon = builder.add_material("Argon", RINDEX=1.3, ABSLENGTH=lengths)
    gdml = builder.create_detector_gdml(argon, 1000)
    event = simulate(gdml, create_beam_torch(50_000, wavelength=wavelength))
    assert is_within_binomial_error(len(event.hit), 50_000, np.exp(-500 / expected_length))
    assert event.hit[:, 0, 3] == pytest.approx(500 * 1.3 / LIGHT_SPEED)


def test_light_travels_at_the_group_velocity(simulate):
    builder = OpticalGeometryBuilder()
    wavelengths = np.linspace(700, 300, 81)
    indices = np.column_stack([wavelengths, 1.4 + 5000 / wavelengths**2])
    glass = builder.add_material("Glass", RINDEX=indices.tolist())
    torch = create_beam_torch(10, wavelength=450, time=7)
    times = simulate(builder.create_detector_gdml(glass, 2000), torch).hit[:, 0, 3]
    assert times == pytest.approx(7 + 1000 * (1.4 + 15_000 / 450**2) / LIGHT_SPEED, rel=2e-5)


def test_micrometre_film_has_the_same_yield_30_m_from_the_origin(simulate):
    rotation = 0.3, 1.0, -2.0
    axis = np.reshape(create_affine(angles=rotation, passive=True), (3, 4))[:, 2]
    shifted_counts = []
    for position in (np.zeros(3), np.array([24_000, -15_000, 10_000])):
        torch = create_beam_torch(100_000, position - 50 * axis, axis, radius=100)
        event = simulate(create_shifter_gdml(position, rotation), torch)
        shifted_counts.append((event.hit[:, 2, 3] > 470).sum())
        assert len(event.hit) == 100_000
    assert is_within_binomial_error(shifted_counts[0], 100_000, 1 - np.exp(-1))
    assert abs(shifted_counts[0] - shifted_counts[1]) <= 2  # both use the same random numbers


@pytest.mark.parametrize("mean", [0.6, 2.5, 40])
def test_shifter_emits_a_poisson_number_of_photons(simulate, mean):
    gdml = create_shifter_gdml(thickness=1, WLSMEANNUMBERPHOTONS=[mean])
    event = simulate(gdml, create_beam_torch(5000, (0, 0, -50)), histories=True)
    photon_indices = event.hit.view(np.uint32)[:, 3, 2]
    hits_per_photon = np.bincount(photon_indices, minlength=5000)
    assert (np.diff(photon_indices.astype(int)) >= 0).all()
    assert hits_per_photon.mean() == pytest.approx(mean, abs=4.5 * np.sqrt(mean / 5000))
    assert hits_per_photon.var() == pytest.approx(mean, rel=0.12)
    summary = event.summary
    assert summary["fates"]["AB"] == (hits_per_photon == 0).sum()
    assert summary["photons"] == sum(summary["fates"].values())
    assert summary["photons"] == sum(summary["histories"].values())
    assert summary["generated"] == 5000


def test_unbounded_shifter_cascade_is_capped_and_counted(simulate):
    gdml = create_shifter_gdml(thickness=100, WLSABSLENGTH=1e-3, WLSMEANNUMBERPHOTONS=[50])
    with pytest.warns(UserWarning, match="counted as CAPPED"):
        summary = simulate(gdml, create_beam_torch(3, (0, 0, -60)), max_steps=2000).summary
    assert summary["photons"] == sum(summary["fates"].values()) > 3


@pytest.mark.parametrize("wls_delay", ["exponential", "delta"])
def test_second_shifter_has_a_separate_spectrum_and_delay(simulate, wls_delay):
    gdml = create_shifter_gdml(
        thickness=1,
        WLSABSLENGTH2=[(470, 1e9), (460, 3e-3)],
        WLSCOMPONENT2=[(700, 1), (600, 1)],
        WLSTIMECONSTANT2=[5000],
    )
    hits = simulate(gdml, create_beam_torch(40_000, (0, 0, -1)), wls_delay=wls_delay).hit
    red_hits = hits[hits[:, 2, 3] > 590]
    assert is_within_binomial_error(len(red_hits), 40_000, 0.25)
    energy_cdf = stats.uniform(HC / 700, HC / 600 - HC / 700).cdf
    assert stats.kstest(HC / red_hits[:, 2, 3], energy_cdf).pvalue > 1e-4
    delays = red_hits[:, 0, 3] - (1 + np.linalg.norm(red_hits[:, 0, :3], axis=1)) / LIGHT_SPEED
    if wls_delay == "delta":
        assert np.allclose(delays, 5000, atol=0.01)
    else:
        assert stats.kstest(delays, "expon", (0, 5000)).pvalue > 1e-4


def test_scintillator_reemits_with_its_reemission_probability(simulate):
    builder = OpticalGeometryBuilder()
    oil = builder.add_material(
        "Oil",
        RINDEX=1.5,
        ABSLENGTH=[(470, 1e12), (460, 0.1)],
        REEMISSIONPROB=0.8,
        SCINTILLATIONCOMPONENT1=GREEN_SPECTRUM,
    )
    gdml = builder.create_detector_gdml(oil, 100)
    event = simulate(gdml, create_beam_torch(), histories=True, reemission=True)
    assert set(event.summary["histories"]) == {"TO AB", "TO RE SD"}
    assert is_within_binomial_error(len(event.hit), 20_000, 0.8)


def test_touching_layers_have_no_air_gap(simulate):
    """At 60 degrees, even the thinnest air gap would cause total internal reflection."""
    builder = OpticalGeometryBuilder()
    quartz = builder.add_material("Quartz", RINDEX=1.46)
    glue = builder.add_material("Glue", RINDEX=1.46)
    layers = [
        ("Below", quartz, 10.1, -5.085),
        ("Between", glue, 0.07, 0),
        ("Above", quartz, 10.1, 5.085),
    ]
    physvols = [
        format_physvol(builder.add_block(name, material, (300, 300, thickness)), (0, 0, z))
        for name, material, thickness, z in layers
    ]
    position = np.array([30_000, 0, 0])
    air = builder.add_material("Air", RINDEX=1)
    gdml = builder.create_detector_gdml(air, 400, *physvols, position=position)
    torch = create_beam_torch(position=position - (0, 0, 5), direction=(3**0.5, 0, 1), radius=2)
    histories = simulate(gdml, torch, histories=True).summary["histories"]
    assert all(history.startswith("TO BT BT BR BT BT BR") for history in histories)


def test_default_max_steps_allows_100000_reflections(simulate):
    builder = OpticalGeometryBuilder()
    fibre = builder.add_block("Fibre", builder.add_material("Core", RINDEX=1.6), (0.1, 0.1, 40_000))
    builder.add_border(builder.add_surface(REFLECTIVITY=0, EFFICIENCY=1), "Fibre", "Walls")
    air = builder.add_material("Air", RINDEX=1)
    gdml = builder.create_detector_gdml(air, (10, 10, 40_000), format_physvol(fibre))
    event = simulate(gdml, create_beam_torch(4, (0, 0, -19_000), (0.3, 0.2, 1), radius=0.01))
    assert event.hit[:, 0, 2].tolist() == [20_000] * 4
    assert event.hit[:, 0, 3] == pytest.approx(39_000 * 1.13**0.5 * 1.6 / LIGHT_SPEED, rel=1e-5)


@pytest.mark.slow
def test_no_light_leaks_from_a_perfect_mirror_box(simulate):
    builder = OpticalGeometryBuilder()
    vacuum = builder.add_material("Vacuum", RINDEX=1)
    cell = builder.add_block("Cell", vacuum, 1, skin=builder.add_surface(REFLECTIVITY=1))
    gdml = builder.create_gdml(cell, (30_000, 0, 0), (1, 2, 3))
    torch = create_beam_torch(2000, (30_000, 0, 0), (1, 1, 0.3), radius=0.2)
    with pytest.warns(UserWarning, match="CAPPED"):
        event = simulate(gdml, torch, max_steps=2000)
    assert event.summary["fates"] == {"AB": 0, "SA": 0, "SD": 0, "MI": 0, "CAPPED": 2000}


@pytest.mark.slow
@pytest.mark.parametrize("polarisation", "sp")
@pytest.mark.parametrize(
    ("degrees", "is_from_glass"), [(0, True), (30, True), (60, True), (85, True), (50, False)]
)
def test_thin_films_agree_with_the_tmm_package(simulate, polarisation, degrees, is_from_glass):
    tmm = pytest.importorskip("tmm")
    sign = 1 if is_from_glass else -1
    angle = np.radians(degrees)
    indices, thicknesses = zip((1.48, np.inf), *PHOTOCATHODE_LAYERS, (1, np.inf), strict=True)
    expected = tmm.coh_tmm(polarisation, indices[::sign], thicknesses[::sign], angle, 420)
    probabilities = {
        "BR": expected["R"],
        "BT": expected["T"],
        "SD": 0.4 * (1 - expected["R"] - expected["T"]),
    }

    direction = np.array([np.sin(angle), 0, sign * np.cos(angle)])
    electric_field = (0, 1, 0) if polarisation == "s" else np.cross(direction, (0, 1, 0))
    torch = create_beam_torch(200_000, -direction, direction, polarisation=electric_field)
    event = simulate(create_photocathode_gdml(EFFICIENCY=0.4), torch, histories=True)
    histories = event.summary["histories"]
    for flag, probability in probabilities.items():
        count = sum(histories[history] for history in histories if history.startswith(f"TO {flag}"))
        assert is_within_binomial_error(count, 200_000, max(probability, 0)), flag


@pytest.mark.slow
def test_quantum_efficiency_refers_to_normal_incidence(simulate):
    gdml = create_photocathode_gdml(QUANTUMEFFICIENCY=0.3)
    event = simulate(gdml, create_beam_torch(100_000, (0, 0, -1)), histories=True)
    histories = event.summary["histories"]
    assert is_within_binomial_error(histories["TO SD"], 100_000, 0.3)
    assert "TO BT SD" not in histories  # light from the vacuum side is not detected
