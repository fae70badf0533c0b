"""Ray steps and volume counts, against stored Geant4 results."""

import csv

import numpy as np
import pytest

from rayloupe import engine
from support.rays import DATA, find_mismatched_rays

REAL_GEOMETRIES = """
    lhcb_calos bmn mu2e dune_fd_1x2x6 microboone ldmx atf2 epic_drich athena_xifu legend200
    legend1000 epic_pfrich sipm_8x8_csi raindrop_scint wls_box cats_lartpc opnovice
    charge_exchange cms_envelopes cms_ee_back_dee alice_znenv b5_replica g4vg_solids g01_solids
    g01_scaled_solids g01_scale g01_assembly g01_division g01_entity g01_loop g01_matrices_loops
    g01_multiunion g01_optical_surfaces g01_param_tube param_polycone replica_phi replica_rho
    freecad_mirror overlap_boxes
""".split()
EDGE_CASE_GEOMETRIES = """
    divided_tube film_far_out flush_booleans many_holes mirror_in_assembly reflected_solid
    thin_torus units
""".split()

# The indices of the only rays that differ. docs/validation.md explains each.
KNOWN_MISMATCHES = {"ldmx": [763], "g01_solids": [434, 1825]}


def find_gdml_path(reference_data, name):
    suffixes = (".gdml", ".gdml.gz", "/detector.gdml", "/entity.gdml")
    paths = (reference_data / f"gdml/{name}{suffix}" for suffix in suffixes)
    return next(path for path in paths if path.exists())


def find_mismatches(gdml_path, rays_path, backend):
    expected = dict(np.load(rays_path))
    actual = engine.trace(gdml_path, expected["origin"], expected["direction"], backend=backend)
    return find_mismatched_rays(actual, expected).tolist()


@pytest.mark.slow
@pytest.mark.parametrize("name", REAL_GEOMETRIES)
def test_rays_in_real_geometry_match_geant4(reference_data, name, backend):
    rays_path = reference_data / f"truth/{name}.rays.npz"
    mismatches = find_mismatches(find_gdml_path(reference_data, name), rays_path, backend)
    assert mismatches == KNOWN_MISMATCHES.get(name, [])


@pytest.mark.parametrize("name", REAL_GEOMETRIES)
def test_volume_counts_match_geant4(reference_data, name):
    with (reference_data / "truth/census.tsv").open() as table:
        expected = next(row for row in csv.DictReader(table, delimiter="\t") if row["name"] == name)
    actual = engine.info(find_gdml_path(reference_data, name))
    assert actual["placed_volumes"] == int(expected["placements_expanded"])
    assert actual["logical_volumes"] == int(expected["logical_volumes"])
    assert actual["depth"] == int(expected["depth"])


@pytest.mark.slow
@pytest.mark.parametrize("name", EDGE_CASE_GEOMETRIES)
def test_rays_in_edge_case_geometry_match_geant4(reference_data, name, backend):
    directory = reference_data / "awkward"
    assert (
        find_mismatches(directory / f"{name}.gdml", directory / f"{name}.rays.npz", backend) == []
    )


@pytest.mark.parametrize("name", ["primitives", "composites", "repeats"])
def test_rays_in_random_geometry_match_geant4(name, backend):
    gdml_path = DATA / f"geant4/{name}.gdml.gz"
    assert find_mismatches(gdml_path, DATA / f"geant4/{name}.rays.npz", backend) == []
