"""Edits of a view's visibility and styles."""

import pytest

from rayloupe.engine import View
from rayloupe.engine.inspection import edits
from rayloupe.engine.rendering.image_api import get_renderer

COPPER_GLOB = edits.material_glob("G4_Cu")
COPPER_IDS = {rack_id + offset for rack_id in (1, 9, 17) for offset in (1, 3, 5, 7)}
PART_GLOB = edits.get_copy_glob("World_PV/r/a*")  # a copper part
PART_ID = 2


@pytest.fixture
def renderer(ambiguous_geometry):
    return get_renderer(ambiguous_geometry, "cpu", None)


def get_drawn_ids(renderer, view):
    ids = range(renderer.geometry.placed_volumes)
    return {id for id in ids if renderer.get_appearance(view, id).drawn}


def test_latest_visibility_edit_takes_precedence(renderer):
    other_ids = get_drawn_ids(renderer, View()) - COPPER_IDS
    view = edits.show_volumes(edits.hide_volumes(View(), COPPER_GLOB), PART_GLOB)
    assert get_drawn_ids(renderer, view) == other_ids | {PART_ID}
    assert get_drawn_ids(renderer, edits.hide_volumes(view, COPPER_GLOB)) == other_ids


def test_isolation_overrides_earlier_edits(renderer):
    view = edits.hide_volumes(View(), COPPER_GLOB)
    view = edits.isolated(view, edits.subtree_glob("World_PV/r"))
    assert get_drawn_ids(renderer, view) == set(range(2, 9))
    assert get_drawn_ids(renderer, edits.isolated(view, edits.get_copy_glob("World_PV/r"))) == {1}


def test_latest_style_overrides_only_the_fields_that_it_sets(renderer):
    view = edits.styled(edits.styled(View(), PART_GLOB, "#111111", 0.2), COPPER_GLOB, "#222222")
    appearance = renderer.get_appearance(view, PART_ID)
    assert (appearance.colour, appearance.opacity) == ("#222222", 0.2)
    assert len(edits.styled(view, COPPER_GLOB, "#333333").styles) == 2


def test_reset_appearance_discards_every_edit():
    view = edits.isolated(View(hide="a", show="b"), PART_GLOB)
    view = edits.styled(edits.hide_volumes(view, COPPER_GLOB), PART_GLOB, "#111111")
    assert edits.reset_appearance(view) == View()


def test_missing_lists_unmatched_globs_and_paths(ambiguous_geometry):
    view = View(hide=["ab", "Old"], styles=[("r/old/**", "#000000")], selected="r/older")
    assert edits.missing(ambiguous_geometry, view) == ["Old", "r/old/**", "r/older"]
