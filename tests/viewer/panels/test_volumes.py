"""The Volumes panel, in the real window."""

import numpy as np
import pytest

from support.gdml import create_gdml, format_box, format_physvol, format_volume
from support.window_scene import BLOCK, CORE, PLATES, at_both_pixel_ratios, get_initial_view

pytestmark = pytest.mark.slow


def get_appearances(driver, *paths):
    app = driver.app
    return [
        app.document.renderer.get_appearance(app.viewport.view, app.document.geometry.find(path).id)
        for path in paths
    ]


def get_drawn_flags(driver):
    return [appearance.drawn for appearance in get_appearances(driver, BLOCK, CORE, *PLATES)]


@at_both_pixel_ratios
def test_tree_expands_selects_and_hides(open_driver, pixel_ratio):
    driver = open_driver()
    assert "core" not in driver.texts
    driver.click("\uf0da")
    driver.click("core")
    assert driver.view.selected == CORE
    driver.click("\uf06e", 1)
    assert get_drawn_flags(driver) == [False, False, True, True, True]
    driver.click("\uf070")
    assert driver.view == get_initial_view(pixel_ratio).but(selected=CORE)
    driver.click("plate%s##x#2", button=3)
    driver.click("Isolate")
    assert get_drawn_flags(driver) == [False, False, False, False, True]


@at_both_pixel_ratios
def test_search_captures_keys_and_goes_to_a_nested_volume(open_driver, pixel_ratio):
    driver = open_driver()
    driver.send("key ctrl+f")
    driver.type("glass")
    assert driver.has_text("3 found")
    assert driver.view == get_initial_view(pixel_ratio)
    driver.send("key ctrl+a")
    driver.type("g4_cu\n")
    assert driver.view.selected == CORE
    driver.hover(driver.to_screen(0, 0))
    assert "core\nG4_Cu" in driver.texts


@at_both_pixel_ratios
def test_picked_volume_is_revealed_among_a_billion_placements(open_driver, load_gdml):
    solids = [format_box("s0", 8)]
    volumes = [format_volume("L0", "s0")]
    for level in range(1, 10):
        axis = np.eye(3)[level % 3]
        side = 10 ** ((level + 2) // 3)
        size = [10 ** (1 + (level + (2 - (a - 1) % 3)) // 3) for a in range(3)]
        row = [
            format_physvol(f"L{level - 1}", axis * side * (n - 4.5), name=f"n{level}_{n}")
            for n in range(10)
        ]
        solids.append(format_box(f"s{level}", *size))
        volumes.append(format_volume(f"L{level}", f"s{level}", *row, material="G4_AIR"))
    geometry = load_gdml(create_gdml(solids, volumes, [format_physvol("L9")]))
    assert geometry.placed_volumes > 10**9
    driver = open_driver(geometry, eye=(4005, 4005, 5100), look=(4005, 4005, 0), size=(260, 400))
    driver.click(driver.to_screen(0, 0))
    assert driver.view.selected.count("/") == 10
    assert driver.texts.count(driver.view.selected.rpartition("/")[2]) == 2  # the tree, and Details
