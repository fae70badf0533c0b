"""VolumeSelection: glob precedence, defaults, and the tables that kernels read."""

import numpy as np
import pytest

from rayloupe import engine
from rayloupe.engine.backends.structs import get_constants
from rayloupe.engine.geometry.glob_search import has_match
from rayloupe.engine.geometry.match_graph import get_match_graph
from rayloupe.engine.geometry.selection import VolumeSelection
from support.gdml import create_gdml, format_box, format_physvol, format_volume

CELLS = {"left/a", "left/b", "right/a", "right/b"}


@pytest.fixture
def geometry(load_gdml):
    cells = [format_physvol("Cell", (x, 0, 0), name=name) for name, x in (("a", -9), ("b", 9))]
    modules = [
        format_physvol("Module", (0, y, 0), name=name) for name, y in (("left", -50), ("right", 50))
    ]
    solids = [format_box("cell", 10), format_box("module", 50)]
    volumes = [format_volume("Cell", "cell"), format_volume("Module", "module", *cells)]
    return load_gdml(create_gdml(solids, volumes, modules))


def create_volume_mask(geometry, name):
    return np.array([volume.name == name for volume in geometry.volumes])


def get_selected_paths(geometry, selection):
    ids = filter(selection.contains, range(geometry.placed_volumes))
    return {geometry.placed(id).path.removeprefix("World_PV/") for id in ids}


@pytest.mark.parametrize(
    ("include", "exclude", "expected"),
    [
        ([], [], set()),
        (["Cell"], [], CELLS),
        (["left/**"], [], {"left", "left/a", "left/b"}),
        (["Cell"], ["right/b"], CELLS - {"right/b"}),
        (["right/b"], ["Cell"], {"right/b"}),
        (["Cell"], ["Cell"], CELLS),
    ],
)
def test_most_specific_glob_decides_and_include_wins_ties(geometry, include, exclude, expected):
    selection = VolumeSelection.from_globs(geometry, include, exclude)
    assert get_selected_paths(geometry, selection) == expected


def test_default_applies_where_no_glob_matches(geometry):
    default = create_volume_mask(geometry, "Module")
    selection = VolumeSelection.from_globs(geometry, exclude=["left"], default=default)
    assert get_selected_paths(geometry, selection) == {"right"}


def test_restrict_keeps_only_masked_volumes(geometry):
    selection = VolumeSelection.from_globs(geometry, ["left/**"])
    subset = selection.restrict(create_volume_mask(geometry, "Cell"))
    assert get_selected_paths(geometry, subset) == {"left/a", "left/b"}


def test_kernel_arrays_agree_with_contains(geometry):
    selection = VolumeSelection.from_globs(geometry, ["Cell"], ["right/b"])
    entries, daughter_entries = selection.build_arrays()
    for id in range(geometry.placed_volumes):
        levels = geometry.iterate_path_levels(np.array([id]))
        world_placement = len(geometry.model.placements)
        entry = entries[0]
        for placement in [world_placement, *(records[0] for _, records, _ in levels)]:
            entry = entries[daughter_entries[entry["daughter_offset"] + placement]]
        assert bool(entry["flags"] & get_constants()["SELECTED"]) == selection.contains(id)


@pytest.mark.slow
def test_glob_search_agrees_with_the_match_graph():
    geometry = engine.load("demo:small")
    rng = np.random.default_rng(0)
    patterns = {"material:*", "volume:a/b", "*/*", "/", "//"}
    for id in rng.integers(geometry.tables.subtree_sizes[-1], size=8).tolist():
        names = geometry.placed(id).path.split("/")
        for replacement in ("*", "**", "absent", "?*", "", names[-1]):
            changed_names = names[rng.integers(3) :] or ["*"]
            changed_names[rng.integers(len(changed_names))] = replacement
            patterns |= {"/".join(changed_names) + suffix for suffix in ("", "/*", "/**")}
    # One graph of all patterns would have a node for each combination of their states.
    expected = {
        pattern for pattern in patterns if get_match_graph(geometry, [pattern]).matched.any()
    }
    assert 10 < len(expected) < len(patterns) - 10
    assert {pattern for pattern in patterns if has_match(geometry, pattern)} == expected
