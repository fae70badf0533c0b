"""GDML that Geant4 or ROOT opens despite an irregularity, and the warning for each."""

import re

import numpy as np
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

CUBE = create_single_solid_gdml(format_box("s", 20))
CUBE_BOUNDARIES = [(90, "Thing"), (110, "World")]


def trace_along_x(geometry, start=-100):
    return list_boundaries(engine.load(geometry), (start, 0, 0), (1, 0, 0))


def simulate_one_photon(geometry):
    torch = {"shape": "point", "position": [0, 0, 0], "wavelength": 420, "count": 1}
    return engine.simulate(geometry, torch=torch)


def get_warnings(geometry):
    return "\n".join(engine.info(geometry)["warnings"])


def add_entity(text, url):
    return text.replace("<gdml>", f'<!DOCTYPE gdml [<!ENTITY stock SYSTEM "{url}">]><gdml>')


def create_document(*, materials="", define="", material="M"):
    volumes = [format_volume("Thing", "s", material=material)]
    return create_gdml(
        [format_box("s", 20)],
        volumes,
        [format_physvol("Thing")],
        define=define,
        materials=materials,
    )


def create_material(*children, name="M"):
    return format_element("material", *children, name=name)


def get_material(geometry):
    description = geometry.model.description
    return description.materials[description.volumes[0].material]


def create_scaled_cube_gdml(*scale):
    return create_gdml(
        [format_box("s", 20)], [format_volume("Thing", "s")], [format_physvol("Thing", scale=scale)]
    )


def create_cube_gdml_with(markup):
    return create_gdml(
        [format_box("s", 20)], [format_volume("Thing", "s")], [format_physvol("Thing"), markup]
    )


CUBE_VOLUME = format_volume("Thing", "s")
NO_MATERIALS = create_document().replace("<materials></materials>", "&stock;")
WARNING_CASES = {
    "rounded scale": (
        create_scaled_cube_gdml(1.0004, 1.0004, 1),
        r":11: <physvol>.*resizes no volume",
    ),
    "large scale": (create_scaled_cube_gdml(-2, -3, 1), r":11: <physvol>.*resizes no volume"),
    "rounded mirror": (
        create_scaled_cube_gdml(1, 1, -0.9999),
        r":11: <physvol>.*resizes no volume",
    ),
    "no materialref": (re.sub("<materialref[^>]*>", "", CUBE), r":10: .*no <materialref>"),
    "empty physvol": (create_cube_gdml_with("<physvol/>"), r":11: <physvol>.*no <volumeref>"),
    "empty replica": (create_cube_gdml_with('<replicavol number="2"/>'), r":11: .*no <volumeref>"),
    "empty division": (create_cube_gdml_with("<divisionvol/>"), r":11: .*no <volumeref>"),
    "text after root": (CUBE + "7,3  All <", r":15: text after the geometry"),
    "second root": (CUBE + "</gdml>", r":15: text after the geometry"),
    "no closing tag": (CUBE.replace("</gdml>", ""), r":15: text after the geometry"),
    "forward volume": (
        CUBE.replace(CUBE_VOLUME, "").replace("</structure>", CUBE_VOLUME + "</structure>"),
        r":11: <volumeref>.*defined after this use",
    ),
    "forward material": (
        create_document().replace("<setup", f"<materials>{create_material()}</materials><setup"),
        r":13: <material.*after its first use",
    ),
    "feet": (
        create_single_solid_gdml(
            format_element("box", name="s", x="20/304.8", y=1, z=1, lunit="ft")
        ),
        r':6: <box name="s">: lunit="ft"',
    ),
    "inches": (
        create_single_solid_gdml(
            format_box("s", "a"),
            define=format_element("quantity", name="a", value="20/25.4", unit="in"),
        ),
        r':3: <quantity name="a">: unit="in"',
    ),
    "misspelt material": (CUBE.replace("G4_Fe", "G4_FE"), r":10: .*did you mean 'G4_Fe'"),
    "remote materials": (
        add_entity(create_document(materials="&stock;"), "https://materials.invalid/a.xml"),
        r":4: <materials>.*nothing is fetched",
    ),
    "missing materials section": (add_entity(NO_MATERIALS, "a b.xml"), r":2: .*a b.xml: no such"),
    "unused unreadable solid": (
        create_single_solid_gdml(format_box("s", 20), format_box("t", "a")),
        r":7: .*No placed volume",
    ),
    "unit on a solid": (
        CUBE.replace('name="s"', 'name="s" unit="cm"'),
        r""":6: <box name="s">: unit="cm" is ignored.*did you mean 'lunit'""",
    ),
    "lunit on a position": (
        create_single_solid_gdml(format_box("s", 20), position=(0, 0, 0)).replace(
            'name="v"', 'name="v" lunit="cm"'
        ),
        r""":11: <position.*lunit="cm" is ignored.*did you mean 'unit'""",
    ),
    "misspelt attribute": (
        CUBE.replace("<physvol", '<physvol copyNumber="3"'),
        r":11: <physvol>.*did you mean 'copynumber'",
    ),
    "misspelt child": (
        create_document(
            materials=create_material(format_element("propery", name="RINDEX", ref="n"))
        ),
        r":4: <propery.*did you mean 'property'",
    ),
    "duplicate material": (
        create_document(
            materials="\n".join(create_material(format_element("D", value=d)) for d in (1, 2))
        ),
        r':5: <material name="M">: duplicate.*test.gdml:4',
    ),
    "duplicate position": (
        create_single_solid_gdml(
            format_box("s", 20),
            define="".join(format_element("position", name="p", x=x) for x in (1, 2)),
        ),
        r':3: <position name="p">: duplicate',
    ),
    "two positions": (
        CUBE.replace("</physvol>", '<position x="9"/><position x="0"/></physvol>'),
        r":11: <position>.*duplicate position",
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("case", WARNING_CASES)
def test_irregular_gdml_opens_with_located_warning(load_gdml, case):
    text, pattern = WARNING_CASES[case]
    geometry = load_gdml(text)
    assert trace_along_x(geometry) == CUBE_BOUNDARIES
    assert re.search("test.gdml" + pattern, get_warnings(geometry)), get_warnings(geometry)


@pytest.mark.parametrize(
    "text",
    [
        CUBE.replace("G4_Fe", "G4_BlackBody"),
        CUBE.replace("G4_Fe", "G4_NYLON-6/6"),
        CUBE.replace('name="s"', 'name="s" aunit="deg" unit="mm"'),
        create_document(materials=create_material(format_element("D", value=1)) * 2),
    ],
    ids=["new NIST name", "NIST alias", "redundant units", "identical duplicate"],
)
def test_harmless_gdml_has_no_warning(load_gdml, text):
    assert get_warnings(load_gdml(text)) == ""


def test_commands_print_geometry_warnings(run_cli, write_file, tmp_path):
    np.savez(tmp_path / "rays.npz", origin=[[0.0, 0, 0]], direction=[[1.0, 0, 0]])
    path = write_file(WARNING_CASES["unit on a solid"][0])
    status, _, errors = run_cli("trace", path, tmp_path / "rays.npz", "-o", tmp_path / "out.npz")
    assert status == 0
    assert 'warning: test.gdml:6: <box name="s">: unit="cm"' in errors


def test_assembly_scale_moves_members_without_resizing_them(load_gdml):
    group = format_element("assembly", format_physvol("Thing", (10, 0, 0)), name="Group")
    text = create_gdml(
        [format_box("s", 20)],
        [CUBE_VOLUME, group],
        [format_physvol("Group", (5, 0, 0), scale=(2, 2, 2))],
    )
    assert trace_along_x(load_gdml(text)) == [(115, "Thing"), (135, "World")]


def test_division_with_rounded_width_fills_its_mother(load_gdml):
    cell = format_element("volumeref", ref="Thing")
    division = format_element(
        "divisionvol", cell, axis="kXAxis", number=3, width=6.66667, unit="mm"
    )
    geometry = load_gdml(
        create_gdml(
            [format_box("s", 20)],
            [CUBE_VOLUME, format_volume("Row", "s", division)],
            [format_physvol("Row")],
        )
    )
    distances = [distance for distance, _ in trace_along_x(geometry)]
    assert distances == [round(90 + 20 * index / 3, 6) for index in range(4)]
    assert "reduced to fit" in get_warnings(geometry)


def test_world_assembly_gets_an_enclosing_box(load_gdml):
    group = format_element(
        "assembly",
        format_physvol("Thing", (-50, 0, 0)),
        format_physvol("Thing", (300, 0, 0)),
        name="Top",
    )
    geometry = load_gdml(
        create_gdml([format_box("s", 20)], [CUBE_VOLUME, group], []).replace('f="World', 'f="Top')
    )
    traced = engine.trace(geometry, [[-100, 0, 0], [300, 0, 0]], [[1, 0, 0]] * 2)
    assert (traced.distance.tolist(), list(traced.before)) == ([40, 10], ["Top", "Thing"])
    assert engine.info(geometry)["extent"][1][0] > 310


def test_world_reference_without_pointer_suffix_must_be_unambiguous(load_gdml):
    text = CUBE.replace('name="World"', 'name="World0x0x7f02"')
    assert "'World0x0x7f02' is used" in get_warnings(load_gdml(text))
    with pytest.raises(engine.InputError, match="'World0x1' or 'World0x0x7f02'"):
        load_gdml(text.replace("Thing", "World0x1"))


@pytest.mark.slow
def test_include_from_working_directory_is_part_of_cache_key(write_file, monkeypatch):
    main_path = write_file(
        create_gdml(
            [], [], [format_element("physvol", format_element("file", name="m/part.gdml"))]
        ),
        "top/top.gdml",
    )
    for directory, size in (("first", 20), ("second", 40), ("first", 20), ("first", 60)):
        module = (
            create_gdml([], [], [], world=size).replace("World", "Part").replace("hall", "part")
        )
        path = write_file(module, f"{directory}/m/part.gdml")
        monkeypatch.chdir(path.parents[1])
        for geometry in (
            engine.load(main_path),
            engine.load(main_path),
        ):  # the second is a cache hit
            assert trace_along_x(geometry)[0] == (100 - size / 2, "Part")
            assert path.resolve() in [source.resolve() for source in geometry.source_paths]
    monkeypatch.chdir(main_path.parent)
    with pytest.raises(engine.InputError, match="no such file"):
        engine.load(main_path)
    write_file(module.replace("60", "10"), "top/m/part.gdml")
    assert get_warnings(main_path) == ""
    monkeypatch.chdir(path.parents[1])
    assert "Geant4 would read the different file" in get_warnings(main_path)


def test_nonstandard_density_unit_and_constant_property_keep_their_values(load_gdml):
    children = (
        format_element("D", value=8.5, unit="g/cc"),
        format_element("property", name="YIELD", ref="y"),
    )
    define = format_element("constant", name="y", value=9)
    material = get_material(
        load_gdml(create_document(materials=create_material(*children), define=define))
    )
    assert (material.density, material.properties) == (pytest.approx(8.5), {"YIELD": [[9]]})


def test_density_error_leaves_properties_valid(load_gdml):
    children = (
        format_element("D", value=1, unit="stone"),
        format_element("property", name="RINDEX", ref="n"),
    )
    define = format_element("matrix", name="n", coldim=2, values="2*eV 1.3 3*eV 1.4")
    material = get_material(
        load_gdml(create_document(materials=create_material(*children), define=define))
    )
    assert material.density is None
    assert "test.gdml:4: <D>" in material.density_error
    assert (list(material.properties), material.property_errors) == (["RINDEX"], {})


@pytest.mark.parametrize(
    "define",
    [
        format_element("matrix", name="n", coldim=2, values="2*eV 30**m"),
        format_element("matrix", name="n", coldim=2, values="2*eV 1 3*eV"),
        format_element("constant", name="a", value="1/0")
        + format_element("matrix", name="n", coldim=2, values="2 a"),
    ],
    ids=["overflow", "incomplete row", "invalid constant"],
)
def test_table_error_stops_only_simulation(load_gdml, define):
    children = format_element("D", value=2), format_element("property", name="RINDEX", ref="n")
    geometry = load_gdml(create_document(materials=create_material(*children), define=define))
    assert trace_along_x(geometry) == CUBE_BOUNDARIES
    assert get_material(geometry).density == 2
    with pytest.raises(engine.InputError, match=r"test.gdml:3: <matrix"):
        simulate_one_photon(geometry)


def test_invalid_material_constant_still_invalidates_a_solid(load_gdml):
    define = format_element("constant", name="a", value="1/0") + format_element(
        "matrix", name="n", coldim=1, values="a"
    )
    with pytest.raises(engine.InputError, match=r":6: <box.*'a' is invalid: test.gdml:3"):
        load_gdml(create_single_solid_gdml(format_box("s", "a"), define=define))


def test_border_with_unknown_physvol_stops_only_simulation(load_gdml):
    references = (
        format_element("physvolref", ref="Thing_PV"),
        format_element("physvolref", ref="gone"),
    )
    border = format_element("bordersurface", *references, name="b", surfaceproperty="paint")
    text = create_single_solid_gdml(
        format_box("s", 20), format_element("opticalsurface", name="paint")
    )
    geometry = load_gdml(text.replace("</structure>", border + "</structure>"))
    with pytest.raises(engine.InputError, match="unknown physvol 'gone'"):
        simulate_one_photon(geometry)


def test_optical_surface_has_schema_defaults(load_gdml):
    geometry = load_gdml(
        create_single_solid_gdml(
            format_box("s", 20), format_element("opticalsurface", name="paint")
        )
    )
    surface = geometry.model.description.surfaces[0]
    actual = surface.model, surface.finish, surface.type, surface.value
    assert actual == ("glisur", "polished", "dielectric_dielectric", 1)


def test_tessellated_solid_without_facets_is_empty_and_warns(load_gdml):
    geometry = load_gdml(create_single_solid_gdml(format_element("tessellated", name="s")))
    assert engine.trace(geometry, [[-100, 0, 0]], [[1, 0, 0]]).distance[0] > 1000
    assert re.search(r"test.gdml:6: <tessellated.*no volume.*no facets", get_warnings(geometry))


OVERFLOWING_DEFINES = {
    "product": '<constant name="a" value="1e200*1e200"/>',
    "power": '<variable name="a" value="10^400"/>',
    "expression": '<expression name="a">1e200*1e200</expression>',
    "derived": '<constant name="b" value="10^400"/><constant name="a" value="2*b"/>',
}


@pytest.mark.parametrize("case", OVERFLOWING_DEFINES)
def test_unused_overflowing_constant_opens_with_a_warning(load_gdml, case):
    geometry = load_gdml(
        create_single_solid_gdml(format_box("s", 20), define=OVERFLOWING_DEFINES[case])
    )
    assert trace_along_x(geometry) == CUBE_BOUNDARIES
    assert re.search(r'test.gdml:3: <\w+ name="a">', get_warnings(geometry))


@pytest.mark.parametrize("case", OVERFLOWING_DEFINES)
@pytest.mark.parametrize(
    ("size", "position"), [("a", ""), (20, '<position x="a"/>')], ids=["solid", "placement"]
)
def test_used_overflowing_constant_is_rejected(load_gdml, case, size, position):
    text = create_single_solid_gdml(format_box("s", size), define=OVERFLOWING_DEFINES[case])
    with pytest.raises(engine.InputError, match=r"""x="a": 'a' is invalid: test.gdml:3"""):
        load_gdml(text.replace("</physvol>", f"{position}</physvol>"))


def test_unused_constant_that_divides_by_zero_is_rejected(load_gdml):
    define = format_element("constant", name="a", value="1/0")
    with pytest.raises(engine.InputError, match=r"test.gdml:3: <constant.*cannot be evaluated"):
        load_gdml(create_single_solid_gdml(format_box("s", 20), define=define))
