"""The shortcuts dialog, in the real window."""

from support.window_scene import at_both_pixel_ratios, get_initial_view


@at_both_pixel_ratios
def test_dialog_lists_every_shortcut_and_captures_keys(open_driver, pixel_ratio):
    driver = open_driver()
    driver.send("key F1")
    listed = [command for command in driver.window.layout.commands if command.menu and command.key]
    assert {command.title for command in listed if command.key != "f1"} <= set(driver.texts)
    assert len({command.key for command in listed}) == len(listed)
    driver.send("key m")
    driver.send("key Escape")
    assert driver.view == get_initial_view(pixel_ratio)
    assert not driver.has_text("Orbit")
    assert not driver.window.should_exit
