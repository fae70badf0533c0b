"""The confirmation dialog, in the real window."""

import pytest


@pytest.mark.slow
def test_close_request_asks_and_no_key_discards_the_event(tank_driver):
    import glfw

    tank_driver.app.simulation.update_settings(source="Torch", count=50, record=5)
    tank_driver.send("key ctrl+g")
    glfw.set_window_should_close(tank_driver.window.platform_window.handle, True)
    tank_driver.send("mousemove 2 2")
    assert tank_driver.has_text("event is not saved")
    tank_driver.send("key Return Escape Escape")
    assert not (tank_driver.window.should_exit or tank_driver.has_text("event is not saved"))
    tank_driver.send("key ctrl+q")
    tank_driver.click("Discard and quit")
    assert tank_driver.window.should_exit
