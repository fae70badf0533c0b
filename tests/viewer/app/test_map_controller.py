"""The lifetime of the grids that the Map panel displays."""

import numpy as np

from rayloupe.engine import Grid
from rayloupe.engine.rendering.grid_store import grid_store
from rayloupe.engine.rendering.grids import get_grid_channel
from rayloupe.viewer.app.map_controller import embed_computed_map


def test_reset_releases_the_computed_map(driver):
    driver.compute_map()
    name = driver.app.viewport.view.grid
    assert grid_store.exists(name)
    driver.app.maps.reset()
    assert not grid_store.exists(name)


def test_embedded_map_outlives_the_application(driver):
    driver.compute_map()
    view = embed_computed_map(driver.app.viewport.view)
    driver.app.close()
    assert get_grid_channel(view).grid.shape == (2, 1, 1)


def test_grid_stays_displayed_after_its_file_is_deleted(driver, tmp_path):
    path = tmp_path / "grid.npy"
    Grid(np.ones((2, 1, 1)), (0, 0, 0), (1, 1, 1)).save(path)
    driver.open_file(path)
    path.unlink()
    driver.app.update()
    driver.wait_for_tasks()
    assert driver.app.notifications.error_text == ""
    assert get_grid_channel(driver.app.viewport.view).grid.shape == (2, 1, 1)
