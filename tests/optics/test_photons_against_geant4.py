"""Photon histories, hit times and wavelengths against stored Geant4 results."""

import gzip
import json
from collections import Counter

import numpy as np
import pytest

from rayloupe import engine
from support.optics import compute_histogram_p_value, create_surface_cases
from support.rays import DATA

pytestmark = pytest.mark.slow

REFERENCE_CASES = """raindrop brewster_s brewster_p rayleigh_tank mie_slab wls_fibre bar_ground
bar_frontpainted bar_backpainted mini_detector""".split()
SURFACE_CASES = dict(create_surface_cases())
MIN_P_VALUE = 1e-4


def load_reference(name):
    return json.loads(gzip.decompress((DATA / f"geant4/optical/{name}.json.gz").read_bytes()))


def assert_matches_reference(event, reference):
    assert engine.compare(event, reference)["p"] > MIN_P_VALUE
    assert set(event.summary["fates"]) == {"AB", "SA", "SD", "MI"}, "a photon was lost or capped"
    assert bool(len(event.hit)) == ("SD" in reference["final"])
    if not len(event.hit):
        return
    for name, values in {"time": event.hit[:, 0, 3], "wavelength": event.hit[:, 2, 3]}.items():
        edges = reference["edges"][name]
        actual = np.bincount(np.searchsorted(edges, values, "right"), minlength=len(edges) + 1)
        expected = reference["final"]["SD"][name]["histogram"]
        assert compute_histogram_p_value(actual, expected) > MIN_P_VALUE, name


@pytest.mark.parametrize("name", REFERENCE_CASES)
def test_reference_case_matches_geant4(reference_data, simulate, name):
    stem = reference_data / "optical" / name
    event = simulate(f"{stem}.gdml", f"{stem}.source.json", histories=True)
    assert_matches_reference(event, json.loads(stem.with_suffix(".g4.json").read_text()))


@pytest.mark.parametrize("name", SURFACE_CASES)
def test_surface_model_matches_geant4(simulate, name):
    reference = load_reference(name)
    event = simulate(SURFACE_CASES[name], reference["source"], histories=True)
    assert_matches_reference(event, reference)


@pytest.mark.parametrize("name", ["sipm_8x8_csi", "wls_box", "epic_drich", "legend200"])
def test_real_detector_matches_geant4(reference_data, simulate, name):
    geometry = engine.load(next(reference_data.glob(f"gdml/{name}.gdml*")))
    for material in geometry.model.description.materials:
        material.properties.pop("WLSMEANNUMBERPHOTONS", None)  # as in the Geant4 run
    reference = load_reference(name)
    assert_matches_reference(simulate(geometry, reference["source"], histories=True), reference)


def test_legend200_losses_match_geant4(reference_data, simulate):
    reference = load_reference("legend200_losses")
    geometry = engine.load(reference_data / "gdml/legend200.gdml.gz")
    summary = simulate(geometry, reference["source"], count=30_000, losses=True).summary
    actual = Counter()
    for fate, volume, material, surface, count in map(dict.values, summary["losses"]):
        actual[fate, volume.partition("0x")[0], material, surface] += count  # as Geant4 names it
    expected = {tuple(row[:4]): row[4] for row in reference["losses"]}
    assert sum(actual.values()) == summary["photons"]
    keys = list(dict(actual) | expected)
    counts = ([table.get(key, 0) for key in keys] for table in (actual, expected))
    assert compute_histogram_p_value(*counts) > MIN_P_VALUE


def test_demo_sphere_matches_geant4(simulate):
    reference = load_reference("sphere")
    event = simulate("demo:sphere", reference["source"], histories=True)
    assert_matches_reference(event, reference)


@pytest.mark.parametrize(
    ("material_name", "key", "factor"),
    [("Glass", "RINDEX", 1.1), ("Scintillator", "ABSLENGTH", 0.9)],
)
def test_perturbed_property_fails_the_comparison(simulate, material_name, key, factor):
    geometry = engine.load("demo:sphere")
    materials = geometry.model.description.materials
    material = next(material for material in materials if material.name == material_name)
    for row in material.properties[key]:
        row[1] *= factor
    reference = load_reference("sphere")
    event = simulate(geometry, reference["source"], histories=True)
    assert engine.compare(event, reference)["p"] < MIN_P_VALUE
