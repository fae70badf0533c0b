"""Warnings about optical properties and border surfaces."""

import re

import pytest

from rayloupe import engine
from rayloupe.engine.geometry.borders import check_borders
from rayloupe.engine.optics.model import get_optical_model
from support.gdml import format_physvol
from support.optics import HC, OpticalGeometryBuilder


@pytest.fixture
def get_warnings(load_gdml, backend):
    def get_warnings(material=(), surface=()):
        builder = OpticalGeometryBuilder()
        glass = builder.add_material("Glass", **dict(material))
        block = builder.add_block("Block", glass, 10, skin=builder.add_surface(**dict(surface)))
        gdml = builder.create_detector_gdml(
            builder.add_material("Air", RINDEX=1), 100, format_physvol(block)
        )
        return get_optical_model(load_gdml(gdml), (), backend).warnings

    return get_warnings


def create_table(*energies_ev):
    return [(HC / energy, 1.5 + index / 100) for index, energy in enumerate(energies_ev)]


@pytest.mark.parametrize(
    ("material", "surface", "cause"),
    [
        ({"ABSLENGHT": 1}, {}, "'Glass': ABSLENGHT .* mean ABSLENGTH"),
        ({"rindex": 1}, {}, "mean RINDEX"),
        ({"REFRACTIVE_INDEX": 1}, {}, "mean RINDEX"),
        ({"SCINTILLATIONCOMPONENT": 1}, {}, "mean SCINTILLATIONCOMPONENT1"),
        ({"WSLABSLENGTH": 1}, {}, "mean WLSABSLENGTH"),
        ({}, {"EFICIENCY": 1}, "mean EFFICIENCY"),
        ({}, {"REFLECTIVITY": 90}, "REFLECTIVITY is a probability, but reaches 90"),
        ({}, {"REFLECTIVITY": 0, "EFFICIENCY": 25}, "EFFICIENCY is a probability"),
        ({}, {"REFLECTIVITY": 0.7, "TRANSMITTANCE": 0.5}, "sum reaches 1.2"),
        ({}, {"SPECULARLOBECONSTANT": 0.9, "BACKSCATTERCONSTANT": 0.2}, "sum reaches 1.1"),
        ({}, {"EFFICIENCY": 0.3}, "REFLECTIVITY is missing"),
        ({"RINDEX": create_table(0.002, 0.004)}, {}, "RINDEX has energies from 0.002 to 0.004 eV"),
        ({"ABSLENGTH": create_table(128, 826)}, {}, "ABSLENGTH has energies from 128 to 826 eV"),
        ({"RAYLEIGH": create_table(2e6, 4e6)}, {}, "outside optical energies"),
        ({"RINDEX": create_table(2, 4e6)}, {}, "partly far outside"),
        ({"REFLECTIVITY": 0.9}, {}, "a property of an optical surface"),
        ({}, {"ABSLENGTH": 10}, "a property of a material"),
        ({"SCINTILLATIONRISETIME1": 1}, {}, "must be a matrix of one column"),
    ],
)
def test_suspicious_property_gets_one_warning_with_its_line(get_warnings, material, surface, cause):
    (warning,) = get_warnings(material, surface)
    assert re.match(rf".*test.gdml:\d+: .*{cause}", warning)


@pytest.mark.parametrize(
    ("material", "surface"),
    [
        (
            dict.fromkeys(("PPOABSLENGTH", "GdABSLENGTH", "PPOTIMECONSTANT", "KINDEX", "LOSS"), 1),
            {},
        ),
        ({"ABSLENGTH": 1, "ABSLENGTH0": 1}, {"COATEDTHICKNESS": [1e-4]}),
        ({"ALPHASCINTILLATIONYIELD": create_table(1e3, 1e9)}, {}),
        ({"RINDEX": create_table(12, 3, 0.5)}, {"RINDEX": 1}),  # Geant4 sorts the rows
        ({"REFLECTIVITY": 0.9, "ABSLENGTH": 5}, {"REFLECTIVITY": 0.9, "ABSLENGTH": 5}),
        ({}, {"REFLECTIVITY": [(600, 1), (400, 0)], "TRANSMITTANCE": [(600, 0), (400, 1)]}),
    ],
)
def test_valid_properties_get_no_warning(get_warnings, material, surface):
    assert get_warnings(material, surface) == []


@pytest.mark.slow
@pytest.mark.parametrize("name", ["epic_pfrich", "sipm_8x8_csi", "legend200", "opnovice"])
def test_real_files_get_no_warning_with_a_line(reference_data, backend, name):
    geometry = engine.load(next(reference_data.glob(f"gdml/{name}.gdml*")))
    messages = get_optical_model(geometry, (), backend).warnings
    assert [message for message in messages if ".gdml" in message] == []


def create_bordered_pair(
    first_position, second_position, cell_positions=((0, 0, 0),), rotation=None
):
    """Two 10 mm cubes with a border between them, in each copy of a 40 mm cell."""
    builder = OpticalGeometryBuilder()
    first, second = (builder.add_block(name, "G4_Fe", 10) for name in ("First", "Second"))
    cell = builder.add_block(
        "Cell",
        "G4_Fe",
        40,
        format_physvol(first, first_position),
        format_physvol(second, second_position),
    )
    builder.add_border(builder.add_surface(), first, second)
    cells = (
        format_physvol(cell, position, rotation, name=f"cell{i}")
        for i, position in enumerate(cell_positions)
    )
    return builder.create_gdml(builder.add_block("Hall", "G4_Fe", 400, *cells))


@pytest.mark.parametrize(
    ("arguments", "is_touching"),
    [
        (((0, 0, 0), (10, 0, 0)), True),
        (((0, 0, 0), (10.001, 0, 0)), False),
        (((5, 0, 0), (15, 0, 0), [(0, 0, 0)], (0.3, 0.2, 0.1)), True),
        (((4, 0, 0), (15, 0, 0), [(0, 0, 0)], (0.3, 0.2, 0.1)), False),
        (((-15, 0, 0), (15, 0, 0), [(0, 0, 0), (40, 0, 0)]), True),  # across adjacent cells
        (((-15, 0, 0), (15, 0, 0), [(0, 0, 0), (41, 0, 0)]), False),
    ],
)
def test_border_between_separated_siblings_warns(load_gdml, arguments, is_touching):
    messages = check_borders(load_gdml(create_bordered_pair(*arguments)))
    assert len(messages) == (not is_touching)
    assert all(
        re.search(r"test.gdml:\d+: .*'First_Second'.*never touch", message) for message in messages
    )


@pytest.mark.parametrize(("offset", "is_touching"), [(0, False), (15, True)])
def test_border_with_separated_grandmother_warns(load_gdml, offset, is_touching):
    builder = OpticalGeometryBuilder()
    wrap = builder.add_block(
        "Wrap", "G4_Fe", 40, format_physvol(builder.add_block("Bar", "G4_Fe", 10), (offset, 0, 0))
    )
    builder.add_border(builder.add_surface(), "Bar", "Hall")
    geometry = load_gdml(
        builder.create_gdml(builder.add_block("Hall", "G4_Fe", 400, format_physvol(wrap)))
    )
    assert len(check_borders(geometry)) == (not is_touching)
