"""Each invalid GDML file exits with status 2 and one message: file, line, element and cause."""

import gzip
import re

import pytest

from rayloupe.engine.readers.demo.markup import format_element
from support.gdml import (
    create_gdml,
    create_single_solid_gdml,
    format_boolean,
    format_box,
    format_physvol,
    format_volume,
)

VALID_GDML = create_single_solid_gdml(format_box("s", 1))
VARIABLES = '<variable name="i" value="0"/><variable name="j" value="0"/>'


def create_loop_gdml(*loops):
    body = format_box("b[i][j]", 1)
    for attributes in loops:
        body = f"<loop {attributes}>{body}</loop>"
    return create_single_solid_gdml(format_box("s", 1), body, define=VARIABLES)


def create_doubling_gdml(kind):
    """Return GDML whose size doubles at each level of nested booleans, assemblies or volumes."""
    if kind == "boolean":
        solids = [
            format_box("u0", 1),
            *(format_boolean("union", f"u{i + 1}", f"u{i}", f"u{i}") for i in range(60)),
        ]
        return create_single_solid_gdml(*solids, format_boolean("union", "s", "u60", "u60"))
    placement_pairs = [format_physvol(f"V{i}") * 2 for i in range(70)]
    levels = [
        format_element("assembly", pair, name=f"V{i + 1}")
        if kind == "assembly"
        else format_volume(f"V{i + 1}", "s", pair)
        for i, pair in enumerate(placement_pairs)
    ]
    return create_gdml(
        [format_box("s", 1)], [format_volume("V0", "s"), *levels], [format_physvol("V70")]
    )


def create_repeat_gdml(rule):
    return create_gdml(
        [format_box("s", 10)],
        [format_volume("Cell", "s"), format_volume("Row", "s", rule)],
        [format_physvol("Row")],
    )


CELL_REFERENCE = format_element("volumeref", ref="Cell")
REPLICATE_ALONG_X = format_element(
    "replicate_along_axis", format_element("direction", x=1), format_element("width", value=1)
)
BILLION_LAUGHS_ENTITIES = "".join(f'<!ENTITY e{i + 1} "{f"&e{i};" * 10}">' for i in range(12))
SELF_INTERSECTING_POINTS = [
    format_element("rzpoint", r=r, z=z) for r, z in ((1, 0), (5, 9), (5, 0), (1, 4))
]

CASES = {
    "unknown solid": (
        VALID_GDML.replace('ref="s"', 'ref="ss"'),
        r':10: <solidref> in <volume name="Thing">: unknown solid .ss.',
    ),
    "unknown volume": (
        VALID_GDML.replace('ref="Thing"', 'ref="Other"'),
        r":11: <volumeref>.*unknown volume 'Other'",
    ),
    "unknown name": (
        create_single_solid_gdml(format_box("s", "side")),
        r':6: <box name="s">: x="side": unknown name',
    ),
    "unknown unit": (
        create_single_solid_gdml(format_element("orb", name="s", r=1, lunit="cubit")),
        r':6: <orb name="s">: lunit="cubit" must be one of .*mm',
    ),
    "wrong unit": (
        create_single_solid_gdml(format_element("orb", name="s", r=1, lunit="deg")),
        r':6: <orb name="s">: lunit="deg"',
    ),
    "unknown kind": (
        create_single_solid_gdml(format_element("teapot", name="s")),
        r':6: <teapot name="s">: unknown kind of solid',
    ),
    "decimal comma": (
        create_single_solid_gdml(format_box("s", "1,5")),
        r':6: <box name="s">: x="1,5"',
    ),
    "negative box": (
        create_single_solid_gdml(format_box("s", -1)),
        r':6: <box name="s">: x must be positive',
    ),
    "inverted tube": (
        create_single_solid_gdml(format_element("tube", name="s", rmin=5, rmax=2, z=1, deltaphi=1)),
        r":6: <tube.*rmin \(5 mm\) must be less",
    ),
    "no phi": (
        create_single_solid_gdml(format_element("tube", name="s", rmax=2, z=1)),
        r":6: <tube.*deltaphi must be positive",
    ),
    "self-intersecting torus": (
        create_single_solid_gdml(format_element("torus", name="s", rmax=5, rtor=2, deltaphi=1)),
        r":6: <torus.*less than rtor",
    ),
    "self-intersecting profile": (
        create_single_solid_gdml(
            format_element("genericPolycone", *SELF_INTERSECTING_POINTS, name="s")
        ),
        r":6: <genericPolycone.*crosses itself",
    ),
    "empty multiUnion": (  # Geant4 crashes on this
        create_single_solid_gdml(format_element("multiUnion", name="s")),
        r':6: <multiUnion name="s">: ',
    ),
    "huge angle": (
        create_single_solid_gdml(
            format_element("tube", name="s", rmax=2, z=1, startphi=1e30, deltaphi=1)
        ),
        r":6: <tube.*over 1e\+12",
    ),
    "position out of range": (
        create_single_solid_gdml(format_box("s", 1), position=(1e300, 0, 0)),
        r":11: <volume.*reaches beyond",
    ),
    "many sides": (
        create_single_solid_gdml(
            format_element(
                "polyhedra",
                *(format_element("zplane", rmax=1, z=z) for z in (0, 1)),
                name="s",
                numsides="1e9",
            )
        ),
        r":6: <polyhedra.*facets",
    ),
    "self-referencing boolean": (
        create_single_solid_gdml(format_boolean("union", "s", "s", "s")),
        r":6: <first> in <union.*unknown solid",
    ),
    "self-containing volume": (
        create_gdml(
            [format_box("s", 1)],
            [format_volume("A", "s", format_physvol("A"))],
            [format_physvol("A")],
        ),
        r":10: .*'A' would contain itself",
    ),
    "includes itself": (
        create_gdml([], [], [format_element("physvol", format_element("file", name="test.gdml"))]),
        r":9: <file.*would contain itself",
    ),
    "missing include": (
        create_gdml([], [], [format_element("physvol", format_element("file", name="gone.gdml"))]),
        r":9: <file.*gone.gdml: no such file",
    ),
    "resizing placement": (
        create_gdml(
            [format_box("s", 1)], [format_volume("A", "s")], [format_physvol("A", scale=(2, 1, -1))]
        ),
        r":11: <physvol>.*both mirror and resize",
    ),
    "truncated": (VALID_GDML[:200], r":\d+: not well-formed XML"),
    "empty": ("", r":1: not well-formed XML"),
    "not GDML": ("<html/>", r":1: <html>: this is not GDML"),
    "no setup": (re.sub("<setup.*", "", VALID_GDML), r":2: <gdml>: it has no <setup>"),
    "infinite loop": (
        create_loop_gdml('for="i" from="1" to="5" step="0"'),
        r":7: <loop>.*never ends",
    ),
    "long loop": (
        create_loop_gdml('for="i" from="1" to="2e9" step="1"'),
        r":7: <loop>.*over 2,000,000",
    ),
    "nested loops": (
        create_loop_gdml(
            'for="i" from="1" to="1e5" step="1"', 'for="j" from="1" to="1e5" step="1"'
        ),
        r":7: <loop>.*over 2,000,000",
    ),
    "overflowing power": (
        create_single_solid_gdml(format_box("s", "9^9^9^9")),
        r":6: <box.*cannot be evaluated",
    ),
    "entity bomb": (
        VALID_GDML.replace(
            "<gdml>", f'<!DOCTYPE gdml [<!ENTITY e0 "ha">{BILLION_LAUGHS_ENTITIES}]><gdml>&e12;'
        ),
        r":\d+: not well-formed XML.*amplification",
    ),
    "doubling booleans": (
        create_doubling_gdml("boolean"),
        r':67: <union name="s">: .*over 500,000 primitives',
    ),
    "doubling assemblies": (create_doubling_gdml("assembly"), r":81: <physvol>.*over 4,000,000"),
    "doubling volumes": (create_doubling_gdml("volume"), r":\d+: <volume.*placed volumes"),
    "many replicas": (
        create_repeat_gdml(
            format_element("replicavol", CELL_REFERENCE, REPLICATE_ALONG_X, number="2e9")
        ),
        r":11: <replicavol>.*4,000,000 copies",
    ),
    "division exceeds mother": (
        create_repeat_gdml(
            format_element("divisionvol", CELL_REFERENCE, axis="kXAxis", number=3, width=4)
        ),
        r":11: <divisionvol>.*number=3 copies of width=4 .*overfill",
    ),
    "unknown axis": (
        create_repeat_gdml(format_element("divisionvol", CELL_REFERENCE, axis="x", number=3)),
        r':11: <divisionvol>.*axis="x" must be one of kXAxis',
    ),
    "box by phi": (
        create_repeat_gdml(format_element("divisionvol", CELL_REFERENCE, axis="kPhi", number=3)),
        r":11: <divisionvol>.*cannot be divided",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_invalid_gdml_exits_with_one_located_message(run_cli, write_file, case):
    text, message = CASES[case]
    status, output, errors = run_cli("info", write_file(text), "--json")
    assert (status, output, errors.count("\n")) == (2, "", 1)
    assert re.search("test.gdml" + message, errors), errors


def test_remote_entity_is_not_fetched(run_cli, write_file):
    doctype = '<!DOCTYPE gdml [<!ENTITY far SYSTEM "http://example.invalid/a.xml">]><gdml>&far;'
    status, _, errors = run_cli("info", write_file(VALID_GDML.replace("<gdml>", doctype)))
    assert status == 2
    assert "nothing is fetched" in errors


def test_truncated_gzip_file_is_rejected(run_cli, write_file):
    status, _, errors = run_cli(
        "info", write_file(gzip.compress(VALID_GDML.encode())[:-30], "cut.gdml.gz")
    )
    assert status == 2
    assert "cut.gdml.gz: cannot be read" in errors


def test_line_number_above_16_bits_is_reported(run_cli, write_file):
    text = create_single_solid_gdml(format_box("s", "side")).replace(
        "<solids>", "<solids>" + "\n" * 70_000
    )
    assert "test.gdml:70006: <box" in run_cli("info", write_file(text))[2]
