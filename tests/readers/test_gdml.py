"""GDML encodings, includes and setups, and the model's data that ray tests do not cover."""

import gzip

import pytest

from rayloupe import engine
from rayloupe.engine.readers.demo.markup import format_element
from support.gdml import (
    create_gdml,
    create_single_solid_gdml,
    format_box,
    format_physvol,
    format_volume,
)
from support.rays import list_boundaries

MINIMAL_GDML = create_single_solid_gdml(format_box("s", 20)).replace("Thing", "Détecteur")
DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>'


def trace_along_x(geometry):
    return list_boundaries(engine.load(geometry), (-100, 0, 0), (1, 0, 0))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("bom.gdml", MINIMAL_GDML.encode("utf-8-sig")),
        ("crlf.gdml", MINIMAL_GDML.replace("\n", "\r\n")),
        ("utf16.gdml", MINIMAL_GDML.replace("UTF-8", "UTF-16").encode("utf-16")),
        ("notepad.gdml", MINIMAL_GDML.encode("utf-16")),
        ("latin.gdml", MINIMAL_GDML.replace("UTF-8", "ISO-8859-1").encode("latin-1")),
        ("UPPER.GDML", MINIMAL_GDML),
        ("PACKED.GDML.GZ", gzip.compress(MINIMAL_GDML.encode())),
        ("a directory/50% größer #1.gdml", MINIMAL_GDML),
        ("undeclared.xml", MINIMAL_GDML.replace(DECLARATION, "")),
        (
            "namespace.gdml",
            MINIMAL_GDML.replace("<gdml>", '<gdml xmlns="http://example.org/gdml">'),
        ),
        ("comments.gdml", MINIMAL_GDML.replace("<solids>", "<solids><!-- a note --><?tool x?>")),
    ],
    ids=lambda item: item if isinstance(item, str) and len(item) < 40 else "",
)
def test_encoding_and_file_name_variants_open(write_file, name, content):
    assert trace_along_x(write_file(content, name)) == [(90, "Détecteur"), (110, "World")]


def add_entity(text, path):
    return text.replace("<gdml>", f'<!DOCTYPE gdml [<!ENTITY sizes SYSTEM "{path}">]>\n<gdml>')


@pytest.mark.parametrize("entity", ["parts/sizes.xml", "my parts/größe 1.xml"])
def test_entities_and_includes_resolve_from_any_working_directory(write_file, monkeypatch, entity):
    write_file('<constant name="side" value="4*cm"/>', f"my detector/{entity}")
    module = create_gdml(
        [format_box("inner", "side")], [format_volume("Inner", "inner")], [], define="&sizes;"
    )
    write_file(
        add_entity(module, entity).replace("World", "Unused").replace("hall", "unused"),
        "my detector/module.gdml",
    )
    include = format_element("physvol", format_element("file", name="module.gdml", volname="Inner"))
    main_path = write_file(create_gdml([], [], [include]), "my detector/top.gdml")
    monkeypatch.chdir(main_path.parents[1])
    assert (
        trace_along_x(main_path)
        == trace_along_x("my detector/top.gdml")
        == [(80, "Inner"), (120, "World")]
    )


@pytest.mark.parametrize(("path", "encoding"), [("gone.xml", "UTF-8"), ("my sizes.xml", "UTF-16")])
def test_unreadable_entity_is_an_error(write_file, path, encoding):
    text = add_entity(create_single_solid_gdml(format_box("s", 1), define="&sizes;"), path).replace(
        "UTF-8", encoding
    )
    with pytest.raises(engine.InputError, match=path):
        engine.load(write_file(text.encode(encoding)))


def test_error_in_entity_names_the_entity_file(write_file):
    write_file('\n\n<constant name="side" value="2*cubit"/>', "sizes.xml")
    text = create_single_solid_gdml(format_box("s", 1), define="&sizes;")
    with pytest.raises(engine.InputError, match=r"sizes.xml:3: <constant name=.side.>.*cubit"):
        engine.load(write_file(add_entity(text, "sizes.xml")))


TWO_SETUPS = create_single_solid_gdml(format_box("s", 20)).replace(
    "</gdml>", '<setup name="Part" version="1"><world ref="Thing"/></setup></gdml>'
)


@pytest.mark.parametrize(("setup", "expected_count"), [(None, 2), ("Part", 1)])
def test_setup_selects_the_world(write_file, setup, expected_count):
    assert engine.load(write_file(TWO_SETUPS), setup=setup).placed_volumes == expected_count


def test_several_setups_without_default_require_a_choice(write_file):
    """Geant4 also builds no world from such a file."""
    with pytest.raises(engine.InputError, match="choose from Main, Part"):
        engine.load(write_file(TWO_SETUPS.replace("Default", "Main")))


def test_duplicate_solid_name_uses_first_definition_and_warns(load_gdml):
    geometry = load_gdml(create_single_solid_gdml(format_box("s", 20), format_box("s", 40)))
    assert trace_along_x(geometry)[0] == (90, "Thing")
    assert "same name" in engine.info(geometry)["warnings"][0]


@pytest.fixture
def tank_description(load_gdml):
    """The description of a tank with a material, a skin surface and auxiliary entries."""
    define = format_element("matrix", name="n", coldim=2, values="3*eV 1.4  2*eV 1.3")
    define += format_element("matrix", name="y", coldim=1, values="9/keV")
    tables = (
        format_element("property", name="RINDEX", ref="n"),
        format_element("property", name="YIELD", ref="y"),
    )
    water = format_element(
        "material", *tables, format_element("D", value=998, unit="kg/m3"), name="Water0x7f"
    )
    surface = format_element(
        "opticalsurface", name="paint", model=1, finish="groundfrontpainted", type=0
    )
    tags = format_element("auxiliary", auxtype="SensDet", auxvalue="pmt")
    tags += format_element("auxiliary", auxtype="Color", auxvalue="#ff000000")
    skin = format_element(
        "skinsurface", format_element("volumeref", ref="Tank"), name="skin", surfaceproperty="paint"
    )
    volumes = [format_volume("Tank", "s", tags, material="Water0x7f"), skin]
    solids = [format_box("s", 1), surface]
    text = create_gdml(solids, volumes, [format_physvol("Tank")], define=define, materials=water)
    return load_gdml(text).model.description


def test_material_has_stripped_name_density_and_sorted_tables(tank_description):
    material = tank_description.materials[tank_description.volumes[0].material]
    assert (material.name, material.density) == ("Water", pytest.approx(0.998))
    assert material.properties == {"RINDEX": [[2e-6, 1.3], [3e-6, 1.4]], "YIELD": [[9000]]}


def test_surface_choices_are_read_by_name_or_index(tank_description):
    surface = tank_description.surfaces[tank_description.skins[0].surface]
    actual = surface.model, surface.finish, surface.type
    assert actual == ("unified", "groundfrontpainted", "dielectric_metal")


def test_auxiliary_entries_are_stored_and_set_the_colour(tank_description):
    tank = tank_description.volumes[0]
    assert (tank.auxiliary[0].value, tank.colour) == ("pmt", (1, 0, 0, 1))


def test_assembly_imprints_have_geant4_names_and_copy_numbers(load_gdml):
    pair = format_element(
        "assembly",
        format_physvol("Cube", (5, 0, 0)),
        format_physvol("Cube", (-5, 0, 0)),
        name="Pair",
    )
    geometry = load_gdml(
        create_gdml(
            [format_box("c", 1)],
            [format_volume("Cube", "c"), pair],
            [format_physvol("Pair"), format_physvol("Pair", (0, 9, 0))],
        )
    )
    last_placement = geometry.placed(4)
    assert (last_placement.path, last_placement.copy) == ("World_PV/av_1_impr_2_Cube_pv_1", 4)
    assert last_placement.matrix[:, 3].tolist() == [-5, 9, 0]
