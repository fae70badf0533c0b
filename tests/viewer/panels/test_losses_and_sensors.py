"""The Losses panel, and the Hits panel's map and sensor table, in the real window."""

import pytest

from rayloupe import engine

pytestmark = pytest.mark.slow


def test_losses_are_ranked_and_colour_the_volumes(tank_driver):
    simulation = tank_driver.app.simulation
    simulation.update_settings(source="Torch", position=(0, 0, 0), count=500, record=0)
    user_style = engine.Style("Walls", "#102030")
    tank_driver.app.viewport.update_view(styles=[user_style])
    tank_driver.request_panel("Losses")
    tank_driver.click("Simulate with losses")
    assert tank_driver.texts.index("Walls") < tank_driver.texts.index("AB")

    tank_driver.click("Colour the volumes")
    assert engine.Style("volume:Walls", "#ff3c1e") in tank_driver.view.styles
    simulation.update_settings(seed=1, count=50)
    tank_driver.send("key ctrl+g")
    loss_styles = engine.create_loss_styles(tank_driver.app.events.event)
    assert tank_driver.view.styles == (user_style, *loss_styles)
    tank_driver.click("Colour the volumes")
    assert tank_driver.view.styles == (user_style,)


def test_hit_map_and_sensor_table_show_every_hit(tank_driver):
    tank_driver.app.simulation.update_settings(source="Torch", count=50, record=5)
    tank_driver.send("key ctrl+g")
    event = tank_driver.app.events.event
    tank_driver.request_panel("Hits")
    tank_driver.click("Hit map")
    assert tank_driver.has_text(f"{len(event.hit)} hits;")
    tank_driver.click("Sensors")
    assert str(len(event.hit)) in tank_driver.texts
    ((index, path),) = event.sensor_paths.items()
    tank_driver.click(f"sensor {index}")
    assert tank_driver.view.selected == path
