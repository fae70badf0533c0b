"""A baseline distinguishes placements of one name, and survives harmless edits."""

import json
from pathlib import Path

import pytest

from rayloupe import engine
from support.gdml import create_gdml, format_box, format_physvol, format_volume


def create_row(moved_index, *, address=0, offset=0, order=range(10), style="address", depth=0.5):
    """Return cubes 20 mm apart, of which the one at `moved_index` overlaps its predecessor."""
    placements = [
        format_physvol(
            "Cube",
            (offset + 20 * index - (10 + depth) * (index == moved_index), 0, 0),
            name="pmt" if style == "plain" else f"pmt0x{address + index + 16:x}",
            copynumber=position if style == "numbered" else 0,
        )
        for position, index in enumerate(order)
    ]
    return create_gdml([format_box("cube", 10)], [format_volume("Cube", "cube")], placements)


def get_outcome(report):
    """Return the status of each overlap, and the number of fixed overlaps."""
    return [overlap.status for overlap in report.overlaps], len(report.fixed)


@pytest.fixture(params=[1, 2])
def version(request):
    return request.param


@pytest.fixture
def compare_with_baseline(load_gdml, write_file, version):
    def compare_geometries(before, after):
        fields = engine.overlaps(load_gdml(before)).as_dict() | {"format": version}
        for overlap in fields["overlaps"] if version == 1 else ():
            del overlap["a_keys"], overlap["b_keys"]
        baseline = write_file(json.dumps(fields), "baseline.json")
        return get_outcome(engine.overlaps(load_gdml(after), baseline=baseline))

    return compare_geometries


STYLES = pytest.mark.parametrize("style", ["address", "plain", "numbered"])


@STYLES
@pytest.mark.parametrize("moved_index", [1, 3, 7])
def test_overlap_between_other_placements_is_new(style, moved_index, compare_with_baseline):
    after = create_row(moved_index, address=256, style=style)
    assert compare_with_baseline(create_row(2, style=style), after) == (["new"], 1)


@pytest.mark.slow
@STYLES
@pytest.mark.parametrize(
    "edit",
    [
        {},
        {"order": range(9, -1, -1)},
        {"order": range(-2, 10)},
        {"order": range(1, 10)},
        {"depth": 0.1},
    ],
    ids=["exported", "reversed", "inserted", "removed", "shallower"],
)
def test_overlap_stays_known_after_harmless_edit(style, edit, compare_with_baseline):
    after = create_row(2, address=256, style=style, **edit)
    assert compare_with_baseline(create_row(2, style=style), after) == (["known"], 0)


@STYLES
@pytest.mark.parametrize("version", [2])
def test_overlap_stays_known_when_all_placements_move(style, compare_with_baseline):
    after = create_row(2, address=256, style=style, offset=333)
    assert compare_with_baseline(create_row(2, style=style), after) == (["known"], 0)


def test_mothers_of_one_name_are_distinguished(compare_with_baseline):
    def create_modules(faulty_index):
        modules = [
            format_volume(
                f"Module0x{index}",
                "module",
                format_physvol("Cube", name="a"),
                format_physvol("Cube", (9 if index == faulty_index else 11, 0, 0), name="b"),
            )
            for index in range(3)
        ]
        placements = [
            format_physvol(f"Module0x{i}", (0, 200 * i, 0), name=f"m0x{i}") for i in range(3)
        ]
        solids = [format_box("cube", 10), format_box("module", 100)]
        return create_gdml(solids, [format_volume("Cube", "cube"), *modules], placements)

    assert compare_with_baseline(create_modules(0), create_modules(0)) == (["known"], 0)
    assert compare_with_baseline(create_modules(0), create_modules(2)) == (["new"], 1)


def test_stored_version_2_report_serves_as_a_baseline(load_gdml):
    baseline = Path(__file__).with_name("report-2.json")
    assert get_outcome(engine.overlaps(load_gdml(create_row(2)), baseline=baseline)) == (
        ["known"],
        0,
    )
