"""Invalid volumes: an error by default, and omitted and listed with `keep_going`."""

import json
import math

import numpy as np
import pytest

from rayloupe import engine
from rayloupe.engine.readers.demo.markup import format_element
from support.gdml import create_gdml, format_boolean, format_box, format_physvol, format_volume
from support.rays import list_boundaries

INVALID_SOLIDS = {
    "unreadable": [format_box("bad", "undefined")],
    "invalid dimension": [format_box("bad", -1)],
    "unknown kind": [format_element("teapot", name="bad")],
    "undefined": [],
    "unreadable operand": [format_box("a", "undefined"), format_boolean("union", "bad", "s", "a")],
    "invalid operand": [format_box("a", -1), format_boolean("union", "bad", "s", "a")],
}


def create_document(solids):
    """Cube is at x = 50, and at x = -30 through the rotation of its invalid mother."""
    volumes = [
        format_volume("Cube", "s"),
        format_volume("Broken", "bad", format_physvol("Cube", (10, 0, 0))),
    ]
    placements = [
        format_physvol("Broken", (-20, 0, 0), (0, 0, math.pi)),
        format_physvol("Cube", (50, 0, 0)),
    ]
    return create_gdml([format_box("s", 10), *solids], volumes, placements)


def list_omitted(geometry):
    return [volume["name"] for volume in engine.info(geometry)["omitted"]]


@pytest.mark.slow
@pytest.mark.parametrize("case", INVALID_SOLIDS)
def test_invalid_volume_is_omitted_and_its_daughters_keep_their_positions(write_file, case):
    path = write_file(create_document(INVALID_SOLIDS[case]))
    for _ in range(2):  # the second pass hits the cache
        with pytest.raises(engine.InputError, match=r"test.gdml:\d+: .*--keep-going"):
            engine.load(path)
        geometry = engine.load(path, keep_going=True)
        assert list_omitted(geometry) == ["Broken"]
        distances = [distance for distance, _ in list_boundaries(geometry, (-100, 0, 0), (1, 0, 0))]
        assert distances == pytest.approx([65, 75, 145, 155])


@pytest.mark.parametrize(
    ("placement", "name"),
    [
        (format_physvol("Undefined"), "Undefined"),
        (format_physvol("Group"), "Undefined"),
        (format_physvol("Cube", scale=(2, 1, -1)), "Cube"),
        (format_element("physvol", format_element("file", name="gone.gdml")), "gone.gdml"),
        (
            format_element(
                "divisionvol", format_element("volumeref", ref="Cube"), axis="kPhi", number=2
            ),
            "Cube",
        ),
    ],
)
def test_invalid_placement_is_omitted(write_file, placement, name):
    volumes = [
        format_volume("Cube", "s"),
        format_element("assembly", format_physvol("Undefined"), name="Group"),
    ]
    path = write_file(
        create_gdml([format_box("s", 10)], volumes, [placement, format_physvol("Cube")])
    )
    with pytest.raises(engine.InputError, match="--keep-going"):
        engine.load(path)
    geometry = engine.load(path, keep_going=True)
    assert (list_omitted(geometry), geometry.placed_volumes) == ([name], 2)


def test_invalid_world_is_replaced_by_a_box(write_file):
    text = create_gdml(
        [format_box("s", 10)],
        [format_volume("Cube", "s")],
        [format_physvol("Cube", (50, 0, 0))],
        world=-1,
    )
    geometry = engine.load(write_file(text), keep_going=True)
    assert list_omitted(geometry) == ["World"]
    assert engine.trace(geometry, [[0, 0, 0]], [[1, 0, 0]]).distance.tolist() == [45]


def test_commands_list_every_omitted_volume(run_cli, write_file, tmp_path):
    names = [f"V{index}" for index in range(150)]
    solids = [format_box(name, -1) for name in names]
    volumes = [format_volume(name, name) for name in names]
    path = write_file(create_gdml(solids, volumes, map(format_physvol, names)))
    assert run_cli("info", path)[0] == 2
    status, output, _ = run_cli("info", path, "--keep-going", "--json")
    assert (status, [volume["name"] for volume in json.loads(output)["omitted"]]) == (0, names)
    rays = tmp_path / "rays.npz"
    np.savez(rays, origin=[[0.0, 0, 0]], direction=[[1.0, 0, 0]])
    status, _, errors = run_cli("trace", path, rays, "-o", tmp_path / "out.npz", "--keep-going")
    assert (status, errors.count("omitted volume")) == (0, len(names))


def test_incomplete_geometry_is_not_simulated_even_after_saving(write_file, tmp_path):
    geometry = engine.load(write_file(create_document([format_box("bad", -1)])), keep_going=True)
    with pytest.raises(engine.InputError, match="x must be positive"):
        engine.simulate(
            geometry, torch={"shape": "point", "position": [0, 0, 0], "wavelength": 420, "count": 1}
        )
    engine.convert(geometry, tmp_path / "saved")
    with pytest.raises(engine.InputError, match="--keep-going"):
        engine.load(tmp_path / "saved")
    assert list_omitted(engine.load(tmp_path / "saved", keep_going=True)) == ["Broken"]
