"""The default camera and cuts."""

import numpy as np
import pytest

from rayloupe import engine
from support.gdml import (
    create_gdml,
    create_single_solid_gdml,
    format_box,
    format_physvol,
    format_volume,
)


def get_visible_paths(geometry, **changes):
    ids = np.unique(engine.render(geometry, samples=1, **changes).volume)
    return [geometry.placed(id).path.removeprefix("World_PV/") for id in ids.tolist() if id >= 0]


@pytest.mark.parametrize("side", [1e-3, 1.0, 5e4])
def test_solid_of_any_size_is_framed(load_gdml, side):
    geometry = load_gdml(create_single_solid_gdml(format_box("s", side), position=(20_000, 0, 0)))
    image = engine.render(geometry, size=(160, 90), samples=1)
    is_solid = image.volume == 1
    assert is_solid.mean() > 0.15
    assert not is_solid[[0, -1]].any()
    assert not is_solid[:, [0, -1]].any()
    assert image.view.cuts == ()


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, ["Can_PV", "Can_PV/Core_PV"]),
        ({"eye": (300, 200, 100)}, ["Can_PV"]),
        ({"cuts": ()}, ["Can_PV"]),
    ],
)
def test_closed_detector_is_cut_open_unless_eye_or_cuts_are_set(load_gdml, changes, expected):
    solids = [format_box("can", 100), format_box("core", 30)]
    volumes = [
        format_volume("Core", "core", material="G4_Cu"),
        format_volume("Can", "can", format_physvol("Core")),
    ]
    geometry = load_gdml(create_gdml(solids, volumes, [format_physvol("Can")]))
    assert get_visible_paths(geometry, size=(64, 64), **changes) == expected


def test_target_is_framed_and_not_occluded():
    geometry = engine.load("demo:small")
    path = "pool_pv/liner_pv/buffer_pv/large_PMT_pv100"
    target_id = geometry.find(path).id
    ids = engine.render(geometry, target=path, size=(64, 64), samples=1).volume
    assert ((ids >= target_id) & (ids < target_id + 10)).mean() > 0.15


def test_missing_target_is_rejected():
    with pytest.raises(engine.InputError, match="has no daughter 'lid'"):
        engine.render("demo:small", target="pool_pv/lid")


def test_empty_world_is_drawn(load_gdml):
    assert get_visible_paths(load_gdml(create_gdml([], [], [])), size=(16, 16)) == ["World_PV"]
