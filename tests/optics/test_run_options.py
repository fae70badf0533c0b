"""Re-emission, WLS time profiles, sources in materials without RINDEX, and protected inputs."""

import json
import warnings

import numpy as np
import pytest

from rayloupe import engine
from support.gdml import format_physvol
from support.optics import (
    OpticalGeometryBuilder,
    create_beam_torch,
    create_point_torch,
    pack_genstep,
)

MISSING_RINDEX = r"\.gdml:\d+: material 'Opaque' has no RINDEX"


@pytest.fixture
def opaque_core(load_gdml):
    builder = OpticalGeometryBuilder()
    core = builder.add_block("Core", builder.add_material("Opaque", SCINTILLATIONCOMPONENT1=1), 20)
    oil = builder.add_material("Oil", RINDEX=1, SCINTILLATIONCOMPONENT1=1)
    return load_gdml(builder.create_detector_gdml(oil, 100, format_physvol(core)))


@pytest.fixture
def reemitting_tank(write_file):
    builder = OpticalGeometryBuilder()
    properties = {"ABSLENGTH": 10, "REEMISSIONPROB": 1, "SCINTILLATIONCOMPONENT1": 1}
    return write_file(
        builder.create_detector_gdml(builder.add_material("Oil", RINDEX=1, **properties), 100)
    )


PHOTONS = np.array([[(0, 0, 0, 0), (0, 0, 1, 0), (1, 0, 0, 420), (0, 0, 0, 0)]] * 7)
GENSTEP_ROWS = (0, 0, 0, 0), (0, 0, 1, 1), (0, 1, 1, 100), (0.5, 400, 500, 0), (1, 1, 1, 1)


@pytest.mark.parametrize(
    "source",
    [
        {"torch": create_point_torch(7)},
        {"photons": PHOTONS},
        {"gensteps": pack_genstep(16, 7, *GENSTEP_ROWS)},
    ],
)
def test_source_without_rindex_is_reported(simulate, opaque_core, source):
    with pytest.warns(UserWarning, match=f"{MISSING_RINDEX}, and 7 photon"):
        assert simulate(opaque_core, **source).summary["fates"]["SA"] == 7


def test_photons_that_only_reach_material_without_rindex_are_not_reported(simulate, opaque_core):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert simulate(opaque_core, create_beam_torch(7, (0, 0, -30))).summary["fates"]["SA"] == 7


def test_cerenkov_genstep_error_names_material_without_rindex(simulate, opaque_core):
    with pytest.raises(engine.InputError, match=r"\.gdml:\d+: material 'Opaque'"):
        simulate(opaque_core, gensteps=pack_genstep(15, 7, *GENSTEP_ROWS))


def test_light_map_names_material_without_rindex(opaque_core, backend):
    options = {"voxels": 1, "photons": 10, "backend": backend}
    with pytest.warns(UserWarning, match=MISSING_RINDEX):
        engine.light_map(opaque_core, **options)
    with pytest.raises(engine.InputError, match=MISSING_RINDEX):
        engine.light_map(opaque_core, born_in=["Core"], **options)


@pytest.mark.filterwarnings("ignore:.*REEMISSIONPROB")
def test_reemission_is_applied_only_on_request(run_cli, reemitting_tank, write_file, tmp_path):
    torch = write_file(json.dumps(create_beam_torch(200)), "torch.json")
    summaries = []
    for flags in ((), ("--reemission",)):
        arguments = "--torch", torch, "-o", tmp_path / "event", "--overwrite", "--json", *flags
        summaries.append(json.loads(run_cli("simulate", reemitting_tank, *arguments)[1]))
    ignored, applied = summaries
    assert ignored["fates"]["SD"] < 10
    assert applied["fates"]["SD"] == 200
    assert (ignored["reemission"], applied["reemission"]) == (False, True)
    assert ignored["inputs"] != applied["inputs"]


@pytest.mark.filterwarnings("ignore:.*REEMISSIONPROB")
def test_light_map_applies_reemission_only_on_request(reemitting_tank):
    options = {"voxels": 1, "photons": 200}
    assert engine.light_map(reemitting_tank, reemission=True, **options).values.item() == 1
    assert engine.light_map(reemitting_tank, **options).values.item() < 0.5


@pytest.mark.parametrize(
    ("suffix", "fixed", "random"),
    [
        ("", "delta,exponential", "exponential,delta"),
        ("2", "exponential,delta", "delta,exponential"),
    ],
)
def test_wls_processes_have_independent_time_profiles(
    simulate, load_gdml, tmp_path, suffix, fixed, random
):
    builder = OpticalGeometryBuilder()
    properties = {
        f"WLSABSLENGTH{suffix}": [(600, 1e12), (451, 1e12), (450, 1e-3), (400, 1e-3)],
        f"WLSCOMPONENT{suffix}": [(550, 1), (500, 1)],
        f"WLSTIMECONSTANT{suffix}": [1000],
    }
    material = builder.add_material("Shifter", RINDEX=1, **properties)
    tank = load_gdml(builder.create_detector_gdml(material, 100))
    assert simulate(tank, create_beam_torch(200), wls_delay=random).hit_time.std() > 500
    simulate(tank, create_beam_torch(200), wls_delay=fixed, output=tmp_path / "event")
    replay = simulate(tank, gensteps=tmp_path / "event/genstep.npy")
    assert replay.summary["wls_delay"] == fixed
    assert replay.hit_time == pytest.approx([1000] * 200, abs=1)


@pytest.mark.parametrize(("flag", "name"), [("--photons", "hit"), ("--gensteps", "genstep")])
def test_output_cannot_overwrite_source(run_cli, simulate, write_file, tmp_path, flag, name):
    builder = OpticalGeometryBuilder()
    output = tmp_path / "event"
    tank = write_file(builder.create_detector_gdml(builder.add_material("Air", RINDEX=1), 100))
    simulate(tank, create_point_torch(20), output=output)
    expected = {path: path.read_bytes() for path in output.iterdir()}
    status, _, errors = run_cli(
        "simulate", tank, flag, output / f"{name}.npy", "-o", output, "--overwrite"
    )
    assert status == 2
    assert f"{name}.npy" in errors
    assert {path: path.read_bytes() for path in output.iterdir()} == expected
