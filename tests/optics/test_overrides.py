"""Overrides give the hits of the edited GDML file, and share the geometry's resources."""

import json
import pickle

import numpy as np
import pytest
from scipy import stats

from rayloupe import engine
from rayloupe.engine import InputError, apply_overrides
from rayloupe.engine.transport.input_digests import compute_geometry_digest, hash_geometry_files
from support.wrapped_bar import TORCH, create_bar_gdml

PAINT = {"type": "dielectric_dielectric", "finish": "groundfrontpainted", "REFLECTIVITY": 0.9}
MIRROR = {"type": "dielectric_metal", "model": "unified", "value": 0, "REFLECTIVITY": 0.5}
LOSSY = {"wrapping": PAINT | {"REFLECTIVITY": 0.5}}
CASES = {
    "constant table": ({}, "Glass.ABSLENGTH=5 cm", {"bar": {"ABSLENGTH": 50}}),
    "scaled table": ({}, "material:Gl*.ABSLENGTH=x0.25", {"bar": {"ABSLENGTH": 100}}),
    "removed table": ({"bar": {"RAYLEIGH": 50}}, {"Glass": {"RAYLEIGH": None}}, {}),
    "added table": (
        {},
        {"Glass.RAYLEIGH": {"energy": [2, 4], "values": [9, 1], "unit": "cm"}},
        {"bar": {"RAYLEIGH": [(1239.84198 / 2, 90), (1239.84198 / 4, 10)]}},
    ),
    "surface property": ({"wrapping": PAINT}, "Wrapping.REFLECTIVITY=50%", LOSSY),
    "surface finish": (
        {"wrapping": PAINT},
        ["Wrapping.finish=ground", "Wrapping.sigma_alpha=0.2"],
        {"wrapping": PAINT | {"finish": "ground", "value": 0.2}},
    ),
    "new skin": ({}, {"Foil": MIRROR | {"skin": "Bar"}}, {"wrapping": MIRROR}),
    "replaced skin": (LOSSY, {"Foil": MIRROR | {"skin": ["*/Bar_PV"]}}, {"wrapping": MIRROR}),
    "removed skin": (LOSSY, "Wrapping.skin=none", {}),
    "new border": ({}, {"Foil": MIRROR | {"border": ["Bar", "Win*"]}}, {"coupling": MIRROR}),
    "GDML constant": ({}, "length=3", {"length": 30}),
    "GDML constant with unit": ({}, {"constants": {"length": "30 mm"}}, {"length": 30}),
}


@pytest.fixture
def geometry(load_gdml):
    return load_gdml(create_bar_gdml(wrapping=PAINT))


@pytest.mark.parametrize("case", CASES)
def test_override_gives_the_hits_of_the_edited_gdml(backend, write_file, case):
    original, overrides, edited = CASES[case]
    geometry = engine.load(write_file(create_bar_gdml(**original), "original.gdml"))
    edited_path = write_file(create_bar_gdml(**edited), "edited.gdml")
    unchanged, actual, expected = (
        engine.simulate(source, torch=TORCH, backend=backend, histories=True)
        for source in (geometry, apply_overrides(geometry, overrides), edited_path)
    )
    assert actual.summary["histories"] == expected.summary["histories"]
    assert actual.summary["histories"] != unchanged.summary["histories"]
    assert actual.hit.tobytes() == expected.hit.tobytes()


def test_properties_file_is_recorded_in_a_form_that_needs_no_file(geometry, tmp_path):
    (tmp_path / "length.csv").write_text("wavelength [nm],length [cm]\n400,5\n500,10\n")
    path = tmp_path / "properties.json"
    fields = {"version": 1, "materials": {"Glass": {"ABSLENGTH": "length.csv"}}, "length": 4}
    path.write_text(json.dumps(fields), "utf-8-sig")
    overridden = apply_overrides(geometry, [path, "Glass.ABSLENGTH=x2"])
    assert overridden.overrides == [
        "length=4",
        "material:Glass.ABSLENGTH=400*nm:5*cm;500*nm:10*cm",
        "Glass.ABSLENGTH=x2",
    ]
    assert {path, tmp_path / "length.csv"} < set(overridden.source_paths)
    replayed = apply_overrides(geometry, overridden.overrides)
    assert compute_geometry_digest(replayed) == compute_geometry_digest(overridden)


def test_spectrum_by_wavelength_is_a_density_in_wavelength(load_gdml, backend):
    spectrum = {"wavelength": np.linspace(200, 600, 41), "values": np.ones(41)}
    overrides = {"Glass": {"SCINTILLATIONCOMPONENT1": spectrum, "RINDEX": 1, "ABSLENGTH": None}}
    torch = {"shape": "point", "position": (0, 0, 0), "spectrum": {"material": "Glass"}}
    geometry = load_gdml(create_bar_gdml())
    event = engine.simulate(geometry, torch=torch, count=2000, overrides=overrides, backend=backend)
    assert stats.kstest(event.hit[:, 2, 3], stats.uniform(200, 400).cdf).pvalue > 1e-4


def test_sensors_are_attached_by_glob_and_not_by_larsoft_tags(load_gdml, backend):
    tag = '<auxiliary auxtype="SensDet" auxvalue="SimEnergyDeposit"/></volume>'
    geometry = load_gdml(create_bar_gdml().replace("</volume>", tag))
    actual = engine.simulate(geometry, torch=TORCH, overrides="sensors=Win*", backend=backend)
    plain_geometry = load_gdml(create_bar_gdml())
    expected = engine.simulate(plain_geometry, torch=TORCH, sensors="Window", backend=backend)
    assert actual.hit.tobytes() == expected.hit.tobytes()
    assert actual.sensor_paths == expected.sensor_paths
    assert actual.summary["overrides"] == ["sensors=Win*"]


def test_constant_keeps_earlier_overrides(geometry):
    overrides = ["Glass.ABSLENGTH=x2", "length=4"]
    in_steps = apply_overrides(apply_overrides(geometry, overrides[0]), overrides[1])
    at_once = apply_overrides(geometry, overrides)
    assert compute_geometry_digest(in_steps) == compute_geometry_digest(at_once)


def test_original_geometry_is_unchanged_and_shared(geometry):
    description = pickle.dumps(geometry.model.description)
    overrides = {"Glass.RINDEX": 2, "Wrapping": {"value": 0.5, "skin": "Window"}}
    overridden = apply_overrides(apply_overrides(geometry, overrides), "sensors=Window")
    assert pickle.dumps(geometry.model.description) == description
    assert overridden.base is geometry
    assert overridden.tables is geometry.tables
    assert overridden.copy_counts is geometry.copy_counts


@pytest.mark.parametrize("override", ["Glass.RINDEX=2", "sensors=Window", "length=4"])
def test_override_changes_the_identity_in_a_checkpoint(geometry, override):
    overridden = apply_overrides(geometry, override)
    assert compute_geometry_digest(overridden) != compute_geometry_digest(geometry)
    assert hash_geometry_files(overridden) != hash_geometry_files(geometry)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("Glas.RINDEX=2", "no material or surface is named 'Glas'; did you mean 'Glass'"),
        ("Bar_skin.REFLECTIVITY=1", "did you mean its optical surface 'Wrapping'"),
        ("Glass.abslenght=2", "did you mean 'ABSLENGTH'"),
        ("Glass.REFLECTIVITY=1", "'Glass' is a material"),
        ("Wrapping.finish=grond", "did you mean 'ground'"),
        ("Wrapping.REFLECTIVITY=98", "probability from 0 to 1, got 98"),
        ("Wrapping.polish=0.5", "has the model unified, which has no polish"),
        ("Glass.ABSLENGTH=5 ns", "with a unit such as"),
        ("Glass.ABSLENGTH=-1", "must not be negative"),
        ("Glass.RINDEX=0", "must be positive"),
        ("Glass.RAYLEIGH=x2", "no RAYLEIGH to scale"),
        ("Glass.WLSTIMECONSTANT=1:2", "must be one number"),
        ("Glass.ABSLENGTH=missing.csv", "missing.csv: No such file"),
        ("lenght=2", "no GDML constant is named 'lenght'; did you mean 'length'"),
        ("Foil.skin=Bar", "A new surface needs a property"),
        ("Wrapping.skin=Barr", "did you mean 'Bar'"),
        ("Wrapping.border=Bar,Walls", "no placement of 'Bar' touches one of 'Walls'"),
        ("Wrapping.border=Walls,World", "matches only the world"),
        ("sensors=Widow", "did you mean 'Window'"),
        ({"materials": {"Glass": 1.5}}, "'Glass' must map names to values, got 1.5"),
        ("Glass.RINDEX", "no such properties file"),
    ],
)
def test_invalid_override_names_the_cause(geometry, overrides, message):
    with pytest.raises(InputError, match=message):
        apply_overrides(geometry, overrides)


def test_skin_on_only_some_copies_is_rejected(load_gdml):
    physvol = (
        '<physvol name="Second"><volumeref ref="Window"/><position name="p" x="50"/></physvol>'
    )
    text = create_bar_gdml(wrapping=PAINT).replace("<physvol>", f"{physvol}<physvol>", 1)
    with pytest.raises(InputError, match="only some copies of 'Window'"):
        apply_overrides(load_gdml(text), "Wrapping.skin=Second")


def test_override_without_effect_warns(geometry, load_gdml):
    with pytest.warns(UserWarning, match="attached to no volume"):
        apply_overrides(geometry, ["Wrapping.skin=none", "Wrapping.REFLECTIVITY=1"])
    exported = load_gdml(create_bar_gdml(bar={"GROUPVEL": 200}))
    with pytest.warns(UserWarning, match="still comes from the file's GROUPVEL"):
        apply_overrides(exported, "Glass.RINDEX=2")


def test_overridden_group_velocity_survives_a_later_index(load_gdml, backend):
    geometry = load_gdml(create_bar_gdml(bar={"RINDEX": None}))
    overridden = apply_overrides(geometry, ["Glass.GROUPVEL=10", "Glass.RINDEX=1"])
    event = engine.simulate(overridden, torch=TORCH, backend=backend)
    assert np.min(event.hit_time) > 1  # 10 mm of glass at 10 mm/ns
