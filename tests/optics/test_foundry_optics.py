"""The optical model of a CSGFoundry, which is built from Opticks's arrays."""

import numpy as np
import pytest
from scipy import stats

from rayloupe import engine
from support.optics import HC, create_beam_torch, is_within_binomial_error

WAVELENGTHS_NM = np.arange(60, 821)
BIN_COUNT = 4096
TAIL_FRACTION = 0.05  # the probability in each high-resolution tail of the inverse CDF
EMISSION = stats.triang(0.3, 2.0, 0.5)  # eV, from 620 to 496 nm
SHIFTED = stats.triang(0.8, 1.7, 0.3)
PHOTON_COUNT = 20_000


def create_icdf(distribution, margin=None):
    ranges = [(0, 1), (0, TAIL_FRACTION), (1 - TAIL_FRACTION, 1)]
    if margin:
        ranges = [
            (TAIL_FRACTION - margin, 1 - TAIL_FRACTION + margin),
            (0, TAIL_FRACTION + margin),
            (1 - TAIL_FRACTION - margin, 1),
        ]
    quantiles = np.array([np.linspace(a, b, BIN_COUNT, endpoint=bool(margin)) for a, b in ranges])
    return HC / distribution.ppf(quantiles)[:, :, None]


def write_foundry(directory, *, reemission=0.0, has_wls=False):
    """An oil sphere that absorbs below 450 nm, inside a surface that detects everything."""
    directory.mkdir()
    nodes = np.zeros((2, 16), np.float32)
    nodes[:, 3] = 1000, 100  # radii
    nodes.view(np.uint32)[:, [6, 14]] = [(0, 101), (1, 101)]  # boundary index and sphere type
    prims = np.zeros((2, 16), np.int32)
    prims[:, 0] = 1
    prims[:, 1] = 0, 1
    solids = np.zeros((1, 12), np.int32)
    solids[0, 4] = 2
    instances = np.eye(4, dtype=np.float32)[None]
    instances.view(np.int32)[0, :3, 3] = 1
    boundaries = np.zeros((2, 4, 2, len(WAVELENGTHS_NM), 4))
    boundaries[:, ::3, 0] = 1.5, 1e12, 1e12, 0
    boundaries[:, ::3, 1] = 200, 0, 1e12, 0
    boundaries[1, 2, 0, :, 0] = 1
    oil = boundaries[1, 3]
    length = np.where(WAVELENGTHS_NM < 450, 0.01, 1e12)
    oil[0, :, 3] = reemission
    oil[(1, ..., 2) if has_wls else (0, ..., 1)] = length
    arrays = {"node": nodes, "prim": prims, "solid": solids, "inst": instances, "bnd": boundaries}
    arrays |= {"tran": np.eye(4, dtype=np.float32)[None], "icdf": create_icdf(EMISSION)}
    if has_wls:
        arrays["wls_icdf"] = np.concatenate([create_icdf(EMISSION), create_icdf(SHIFTED)])
        arrays |= {"wls_mat_map": np.int32([0, -1, 3]), "wls_time_constants": np.float32([1, 500])}
        (directory / "mat_names.txt").write_text("Unused\nRock\nOil\n")
    for name, array in arrays.items():
        np.save(directory / f"{name}.npy", array)
    (directory / "bnd_meta.txt").write_text("Rock///Rock\nRock//cathode/Oil\n")
    return directory


@pytest.mark.slow
@pytest.mark.parametrize("margin", [None, 0.005])
def test_reemission_follows_icdf_without_a_flag(simulate, run_cli, tmp_path, margin):
    directory = write_foundry(tmp_path / "CSGFoundry", reemission=0.8)
    if margin:
        np.save(directory / "icdf.npy", create_icdf(EMISSION, margin))
        (directory / "icdf_meta.txt").write_text(f"hd_factor:20\nmargin:{margin}\n")
    assert run_cli("convert", directory, "-o", tmp_path / "converted")[0] == 0
    for path in (directory, tmp_path / "converted"):
        hits = simulate(engine.load(path, cache=False), create_beam_torch(PHOTON_COUNT)).hit
        assert is_within_binomial_error(len(hits), PHOTON_COUNT, 0.8)
        assert stats.kstest(HC / hits[:, 2, 3], EMISSION.cdf).pvalue > 1e-4


def test_constant_icdf_gives_a_spectral_line(simulate, tmp_path):
    directory = write_foundry(tmp_path / "CSGFoundry", reemission=1)
    np.save(directory / "icdf.npy", np.full((3, BIN_COUNT, 1), 500.0))
    hits = simulate(engine.load(directory, cache=False), create_beam_torch(100)).hit
    assert hits[:, 2, 3] == pytest.approx(np.full(100, 500), abs=0.01)


def test_wavelength_shifting_follows_the_fork_arrays(simulate, tmp_path):
    geometry = engine.load(write_foundry(tmp_path / "CSGFoundry", has_wls=True), cache=False)
    hits = simulate(geometry, create_beam_torch(PHOTON_COUNT)).hit
    assert len(hits) == PHOTON_COUNT
    assert stats.kstest(HC / hits[:, 2, 3], SHIFTED.cdf).pvalue > 1e-4
    assert stats.kstest(hits[:, 0, 3] - 0.5, "expon", (0, 500)).pvalue > 1e-4


@pytest.mark.parametrize("name", ["icdf.npy", "wls_icdf.npy", "wls_mat_map.npy"])
def test_damaged_spectrum_stops_only_simulation(simulate, tmp_path, name):
    directory = write_foundry(tmp_path / "CSGFoundry", reemission=0.5, has_wls=True)
    np.save(directory / name, np.zeros(2))
    geometry = engine.load(directory, cache=False)
    with pytest.raises(engine.InputError, match=name):
        simulate(geometry, create_beam_torch(10))


def test_icdf_of_a_real_export_matches_its_original_spectrum(opticks_files):
    directory = opticks_files / "small_sphere/CSGFoundry"
    materials = engine.load(directory).model.description.materials
    properties = next(m for m in materials if m.name == "Scintillator").properties
    assert properties["SCINTILLATIONCOMPONENT1"] != properties["FASTCOMPONENT"]
    energies = np.linspace(1.7e-6, 4.2e-6, 500)
    distributions = []
    for key in ("SCINTILLATIONCOMPONENT1", "FASTCOMPONENT"):
        x, y = np.transpose(properties[key])
        integral = np.append(0, np.cumsum(np.diff(x) * (y[1:] + y[:-1])))
        distributions.append(np.interp(energies, x, integral / integral[-1]))
    assert distributions[0] == pytest.approx(distributions[1], abs=3e-4)
