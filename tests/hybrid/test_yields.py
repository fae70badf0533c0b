"""The collector's photon counts against those of Geant4's processes, step by step."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import ks_2samp

from rayloupe import engine
from rayloupe.engine.hybrid.installation import get_data_environment
from support.optics import HC
from support.scintillators import (
    BY_PARTICLE,
    LIGHT_CURVES,
    LINEAR,
    PEAKED_RINDEX,
    create_mixed_tank,
    create_tank,
)

pytestmark = pytest.mark.slow

ALL_LIGHT_CURVES = LIGHT_CURVES | dict.fromkeys(("DEUTERON", "TRITON"), ((0, 0), (10, 3000)))
BY_PARTICLE_COMMAND = "/process/optical/scintillation/setByParticleType true"


@pytest.fixture
def run_geant4(with_geant4, write_file):
    def run_script(gdml, *arguments):
        script = Path(__file__).with_name("geant4_counts.py")
        process = subprocess.run(
            [sys.executable, script, write_file(gdml), *map(str, arguments)],
            env=get_data_environment(),
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert "\nSTEPS" in process.stdout, process.stderr
        return json.loads(process.stdout.partition("\nSTEPS")[2].splitlines()[0])

    return run_script


def compare_component_counts(steps):
    """Assert equal counts, and return the particle names. RESOLUTIONSCALE=0 fixes large counts."""
    particles = set()
    for step in steps:
        energies = np.array(step["photon_energies"])
        if len(energies) > 30:
            expected = [(energies > 2.7).sum(), (energies < 2.7).sum()]
            actual = [
                sum(words[3] for words in step["gensteps"] if words[16] == number)
                for number in (1, 2)
            ]
            assert actual == expected, step["particle"]
            particles.add(step["particle"])
    return particles


@pytest.mark.parametrize(
    ("particle", "energy", "expected_particles"),
    [("neutron", 30, {"proton", "alpha", "C12"}), ("gamma", 15, {"e-", "e+"})],
)
def test_yields_by_particle_match_geant4(run_geant4, particle, energy, expected_particles):
    gdml = create_tank(light_curves=ALL_LIGHT_CURVES, size=800, **BY_PARTICLE)
    steps = run_geant4(gdml, particle, energy, 25, BY_PARTICLE_COMMAND)
    assert compare_component_counts(steps) >= expected_particles


@pytest.mark.parametrize(
    ("particle", "energy", "photons_per_mev", "expected_particles"),
    [
        ("neutron", 0.3, 20_000, {"neutron", "proton"}),
        ("proton", 5, 2000, {"proton"}),
        ("gamma", 0.001, 5_000_000, {"gamma", "e-"}),
    ],
)
def test_birks_law_matches_geant4(
    run_geant4, particle, energy, photons_per_mev, expected_particles
):
    gdml = create_tank("G4_POLYSTYRENE", **LINEAR | {"SCINTILLATIONYIELD": [photons_per_mev]})
    steps = run_geant4(gdml, particle, energy, 8)
    assert compare_component_counts(steps) >= expected_particles


@pytest.mark.filterwarnings("ignore:.*Frank-Tamm")
@pytest.mark.parametrize("energy", [1000, 60])  # at 60 MeV, 1/beta is above the first RINDEX
def test_cerenkov_light_with_peaked_rindex_matches_geant4(run_geant4, load_gdml, backend, energy):
    size = 40 if energy == 1000 else 2
    gdml = create_tank(size=size, RINDEX=PEAKED_RINDEX)
    steps = run_geant4(gdml, "mu-", energy - 3, 200 // size * 2)
    steps = [step for step in steps if step["particle"] == "mu-"]
    expected = np.concatenate([step["photon_energies"] for step in steps])
    rows = [genstep for step in steps for genstep in step["gensteps"]]
    collected = np.array(rows, "u4").view("f4").reshape(-1, 6, 4)
    geometry = load_gdml(gdml)
    track = engine.Track((0, 0, 0), (0, 0, size / 2), kinetic_energy=energy - 3)
    from_track = np.concatenate(
        [engine.track_gensteps(geometry, track, seed=seed) for seed in range(200 // size * 2)]
    )
    for gensteps in (collected, from_track):
        event = engine.simulate(geometry, gensteps=gensteps, record=10**5, backend=backend)
        actual = HC / event.record[:, 0, 2, 3]
        assert abs(len(actual) - len(expected)) < 4 * np.sqrt(2 * len(expected))
        assert ks_2samp(actual, expected).pvalue > 1e-4


@pytest.mark.filterwarnings("ignore:.*RINDEX", "ignore:.*could not be generated")
def test_geant4_command_handles_both_kinds_of_material(with_geant4, load_gdml):
    geometry = load_gdml(create_mixed_tank())
    options = {"particle": "proton", "energy": 150, "hits": "counts", "max_steps": 1}
    gensteps = engine.geant4(geometry, **options).genstep
    counts = gensteps.view("u4")[:, 0, 3]
    is_in_core = gensteps[:, 1, 2] < 49.999
    # A 150 MeV proton loses about 0.6 MeV/mm, and stops or leaves in the linear material.
    assert counts[is_in_core].sum() == pytest.approx(540 * 0.6 * 50, rel=0.15)
    assert 50_000 < counts[~is_in_core].sum() < 120_000
    assert set(gensteps.view("u4")[:, 0, 0]) == {16}
