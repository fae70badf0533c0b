"""The placement tree, exact globs and `search`."""

import itertools
from fnmatch import fnmatchcase

import pytest

from rayloupe import engine
from rayloupe.engine.geometry.match_graph import get_match_graph
from rayloupe.engine.geometry.tree import get_ancestry, get_child_nodes, get_root_node
from rayloupe.engine.inspection import edits
from support.gdml import create_gdml, format_box, format_physvol, format_volume


def list_subtree(geometry, node=None):
    nodes = [node or get_root_node(geometry)]
    for child in get_child_nodes(geometry, nodes[0]):
        nodes += list_subtree(geometry, child)
    return nodes


def get_matching_ids(geometry, glob):
    graph = get_match_graph(geometry, [glob])
    return list(graph.iterate_copy_ids(graph.get_matches(glob)))


def test_tree_numbers_copies_depth_first(ambiguous_geometry):
    nodes = list_subtree(ambiguous_geometry)
    assert [node.id for node in nodes] == list(range(25))
    assert [ambiguous_geometry.find(node.path).id for node in nodes] == list(range(25))


def test_ancestry_labels_distinguish_repeated_names(ambiguous_geometry):
    labels = [node.label for node in get_ancestry(ambiguous_geometry, 14)]
    assert labels == ["World_PV", "r2", "tube#1"]


def test_child_nodes_can_be_listed_by_page(ambiguous_geometry):
    nodes = list_subtree(ambiguous_geometry)
    assert get_child_nodes(ambiguous_geometry, nodes[1], 2, 4) == nodes[4:6]


def test_copy_and_subtree_globs_match_exactly(ambiguous_geometry):
    geometry = ambiguous_geometry
    for node in list_subtree(geometry):
        assert get_matching_ids(geometry, edits.get_copy_glob(node.path)) == [node.id]
        subtree_ids = [descendant.id for descendant in list_subtree(geometry, node)]
        assert get_matching_ids(geometry, edits.subtree_glob(node.path)) == subtree_ids


def test_volume_and_material_globs_match_only_their_scope(ambiguous_geometry):
    assert len(get_matching_ids(ambiguous_geometry, edits.get_volume_glob("G4_Cu"))) == 9
    assert len(get_matching_ids(ambiguous_geometry, edits.material_glob("G4_Cu"))) == 12


def test_path_globs_agree_with_fnmatch(ambiguous_geometry):
    nodes = list_subtree(ambiguous_geometry)
    rack_patterns = ["*", "r", "r?", "*2", "*/r"]
    part_patterns = ["*", "a*", "*y", "x/*", "t*#1"]
    for rack_pattern, part_pattern in itertools.product(rack_patterns, part_patterns):
        glob = f"World_PV/{rack_pattern}/{part_pattern}"
        expected = [node.id for node in nodes if fnmatchcase(node.path, glob)]
        assert get_matching_ids(ambiguous_geometry, glob) == expected, glob


@pytest.mark.parametrize(
    ("text", "expected_ids"),
    [
        ("A[B", [4, 12, 20]),
        ("g4_air", [1, 9, 17]),
        ("r2/tu", [13, 14]),
        ("r?", [9]),
        (" ", []),
        ("nothing", []),
    ],
)
def test_search_matches_names_paths_and_globs(ambiguous_geometry, text, expected_ids):
    assert [node.id for node in engine.search(ambiguous_geometry, text).nodes] == expected_ids


def test_trillion_copies_are_searched_without_enumeration(load_gdml):
    volumes = [format_volume("L0", "s")]
    for level in range(12):
        daughters = [format_physvol(f"L{level}", name="n")] * 10
        volumes.append(format_volume(f"L{level + 1}", "s", *daughters))
    geometry = load_gdml(
        create_gdml([format_box("s", 1)], volumes, [format_physvol("L12", name="top")])
    )
    result = engine.search(geometry, "L0", limit=3)
    assert result.total == 10**12
    assert len(result.nodes) == 3
    last = geometry.placed(geometry.placed_volumes - 1)
    assert get_matching_ids(geometry, edits.get_copy_glob(last.path)) == [last.id]
