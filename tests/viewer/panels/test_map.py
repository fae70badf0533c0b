"""The Map panel, in the real window."""

import threading

import numpy as np
import pytest

from rayloupe import engine
from rayloupe.engine import Grid
from rayloupe.engine.rendering.grids import get_grid_channel
from rayloupe.viewer.app.event_state import EventEntry

pytestmark = pytest.mark.slow

LOW = (-100, -100, -100)
HIGH = (100, 100, 100)
MIN_COLOUR = (68, 1, 84)
MAX_COLOUR = (253, 231, 37)


def read_colour(driver, point):
    x, y = map(int, driver.project(point))
    return tuple(driver.read_screen()[y, x].tolist())


def get_displayed_grid(driver):
    return get_grid_channel(driver.view).grid


def configure_map(driver, **changes):
    driver.app.maps.update_settings(
        box=(LOW, HIGH), covers_everything=False, voxels=(3, 2, 2), **changes
    )
    driver.choose_menu_item("Panels", "Map")


def test_dropped_grid_is_drawn_sampled_and_reloaded(tank_driver, tmp_path):
    values = np.array([1.5, 250]).reshape(2, 1, 1)
    grid = Grid(values, LOW, HIGH, "dose", "Gy", values / 10)
    left = (-50, 0, 0)
    right = (50, 0, 0)
    grid.save(path := tmp_path / "dose.npy")
    tank_driver.drop(path)
    assert (read_colour(tank_driver, left), read_colour(tank_driver, right)) == (
        MIN_COLOUR,
        MAX_COLOUR,
    )
    tank_driver.hover(tank_driver.project(right))
    assert tank_driver.has_text("250 ± 25 Gy")
    tank_driver.click("Position")  # near its low end
    assert -100 <= tank_driver.view.cuts[0][3] < -50 and tank_driver.view.grid_plane is None
    tank_driver.send("key ctrl+z")
    tank_driver.choose_menu_item("Layer", "error")
    tank_driver.hover(tank_driver.project(left))
    assert tank_driver.has_text("0.15 Gy")

    Grid(values[::-1], LOW, HIGH, error=values[::-1]).save(path, overwrite=True)
    tank_driver.wait_until(lambda: get_displayed_grid(tank_driver).quantity == "value")
    tank_driver.wait_until_settled()
    assert read_colour(tank_driver, left) == MAX_COLOUR
    path.write_bytes(b"half a file")
    tank_driver.wait_until(lambda: "last valid grid" in tank_driver.error_text)
    tank_driver.click("Dismiss")
    assert (read_colour(tank_driver, left), tank_driver.error_text) == (MAX_COLOUR, "")
    tank_driver.click("Close")
    assert read_colour(tank_driver, left) != MAX_COLOUR


def test_plain_array_is_positioned_styled_and_bookmarked(tank_driver, tmp_path):
    np.save(tmp_path / "plain.npy", np.arange(27.0).reshape(3, 3, 3))
    tank_driver.choose_menu_item("Panels", "Map")
    tank_driver.fill("grid", "plain.npy")
    tank_driver.fill("High, mm x", "77")
    for label in ("Surface", "Log"):
        tank_driver.click(label)
    tank_driver.fill("Level", "12.5")
    view = tank_driver.view
    assert (view.grid_box[1][0], view.grid_as, view.grid_level) == (77, "surface", 12.5)
    tank_driver.fill("High, mm x", "-1e9")
    assert "higher on each axis" in tank_driver.error_text
    tank_driver.click("Dismiss")
    image = tank_driver.read_viewport()
    tank_driver.send("key b")
    tank_driver.choose_menu_item("Panels", "Map")
    tank_driver.click("Close")
    tank_driver.send("key 1")
    assert tank_driver.view == view
    assert (tank_driver.read_viewport() == image).all()


def test_computed_map_matches_light_map_and_is_saved(tank_driver, tank_path, backend, tmp_path):
    configure_map(tank_driver, photons=40, wavelength=420, per_sensor=True)
    tank_driver.click("Start")
    options = {"box": (LOW, HIGH), "voxels": (3, 2, 2), "photons": 40, "wavelength": 420}
    expected = engine.light_map(tank_path, backend=backend, **options)
    assert (get_displayed_grid(tank_driver).values == expected.values).all()
    tank_driver.fill("Sensor", "7")
    assert "a sensor must be" in tank_driver.error_text and tank_driver.view.grid_sensor is None
    tank_driver.fill("Sensor", "0")
    assert get_grid_channel(tank_driver.view).quantity.endswith("of sensor 0")
    tank_driver.click("Save")
    assert tank_driver.view.grid == str(tmp_path / "map.npy")
    assert (engine.load_grid("map.npy").sensor(0).values == expected.values).all()
    tank_driver.click("Save")
    assert "already exists" in tank_driver.error_text


def test_map_updates_progressively_and_survives_stop(tank_driver, monkeypatch):
    next_pass = threading.Semaphore(0)

    def compute_gated_map(*arguments, watch, **options):
        return engine.light_map(
            *arguments, watch=lambda grid: (watch(grid), next_pass.acquire(timeout=60)), **options
        )

    monkeypatch.setattr("rayloupe.viewer.app.map_settings.light_map", compute_gated_map)
    configure_map(tank_driver, photons=10**9, wavelength=420)
    tank_driver.hover("Start")
    tank_driver.send("click 1", settle=False)
    images = []
    emitted_count = 0
    for passes in (1, 4):
        next_pass.release(passes)
        tank_driver.wait_until(
            lambda n=emitted_count: (
                tank_driver.view.grid and get_displayed_grid(tank_driver).born.min() > n
            )
        )
        tank_driver.wait_until(lambda: tank_driver.window.is_image_complete)
        images.append(tank_driver.read_viewport())
        emitted_count = get_displayed_grid(tank_driver).born.min()
    assert (images[0] != images[1]).any()
    tank_driver.send("mousemove {:.0f} {:.0f} click 1".format(*tank_driver.find_widget("map")))
    next_pass.release()
    tank_driver.click("Save")
    assert emitted_count <= engine.load_grid("map.npy").born.min() < 10**9


def test_score_sums_events_of_the_simulation_settings(tank_driver, tank_path, backend):
    tank_driver.app.simulation.update_settings(source="Torch", position=(10, 0, -20), count=500)
    configure_map(tank_driver, events=3)
    tank_driver.choose_menu_item("quantity", "track length")
    tank_driver.click("Start")
    torch = {"shape": "point", "position": (10, 0, -20), "wavelength": (420, 420), "count": 500}
    options = {"score": "length", "score_box": (LOW, HIGH), "score_voxels": (3, 2, 2)}
    events = [
        engine.simulate(tank_path, torch=torch, event_number=n, backend=backend, **options)
        for n in range(3)
    ]
    scores = [event.scores["length"] for event in events]
    assert get_displayed_grid(tank_driver).values == pytest.approx(
        sum(score.values for score in scores)
    )
    assert get_displayed_grid(tank_driver).error ** 2 == pytest.approx(
        sum(score.error**2 for score in scores)
    )

    tank_driver.app.events.show_event(EventEntry(events[0]))
    tank_driver.choose_menu_item("Panels", "Map")
    tank_driver.click("track length")
    assert get_displayed_grid(tank_driver) is scores[0]
