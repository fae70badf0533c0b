"""The Event, Histories, Photon, Compare and Hits panels, in the real window."""

import numpy as np
import pytest
from PIL import Image

from rayloupe import engine
from rayloupe.bookmarks import view_in_picture
from rayloupe.engine.rendering.renderer import Renderer
from rayloupe.viewer.app.event_state import EventEntry
from support.events import create_track_event
from support.window_scene import BLOCK

pytestmark = pytest.mark.slow

BOUNCED = ("TO SR SA", [(-100, -300, 400, 0), (-100, -100, 200, 4), (-100, 100, 400, 8)])
ABSORBED = ("TO AB", [(100, -300, 400, 0), (100, 100, 400, 8)])


@pytest.fixture
def driver(open_driver):
    driver = open_driver()
    hit = np.zeros((3, 4, 4), np.float32)
    hit[:, 0, 3] = (1, 2, 8)
    hit[:, 2, 3] = (400, 420, 440)
    driver.app.events.show_event(
        EventEntry(create_track_event(BOUNCED, ABSORBED, ABSORBED, hit=hit))
    )
    driver.send("mousemove 1 1")
    return driver


def test_playback_advances_time_without_ray_tracing(driver, monkeypatch):
    draw_calls = []
    with monkeypatch.context() as patch:
        patch.setattr(Renderer, "draw", lambda *arguments, **_: draw_calls.append(arguments))
        driver.send("key space", settle=False)
        driver.wait_until(lambda: (driver.view.time or 0) > 0.3)
        driver.send("key space")
    assert (driver.view.photons, draw_calls) == ("points", [])
    paused_time = driver.view.time
    driver.send("key period")
    assert driver.view.time == pytest.approx(paused_time + 0.08)
    driver.request_panel("Event")
    driver.click("##playback time")
    assert 0 < driver.view.time < 1
    driver.click("All times")
    assert driver.view.time is None


def test_screenshot_matches_the_viewport_with_an_event(driver):
    driver.request_panel("Event")
    for label, choice in (("Photons", "points"), ("Colour", "time"), ("Sensors", "charge")):
        driver.choose_menu_item(label, choice)
    view = driver.view
    displayed = driver.read_viewport()
    assert (view.photons, view.colour_by, view.sensors) == ("points", "time", "charge")
    assert view.time == 4
    driver.send("key p")
    assert view_in_picture("rayloupe-001.png") == view
    assert (np.array(Image.open("rayloupe-001.png"))[..., :3] == displayed).all()


def test_history_pattern_filters_tracks_and_photon_picking(driver):
    driver.request_panel("Histories")
    assert driver.has_text("3 of 3 photons")
    driver.click("0")
    assert driver.view.history == "TO AB"
    assert driver.has_text("2 of 3 photons")
    on_bounced = driver.project((-100, -200, 300))
    driver.send("key z")
    driver.click(on_bounced)
    assert driver.view.photon is None
    driver.fill("pattern", "*sr*")
    driver.click(on_bounced)
    assert driver.view.photon == 0
    assert driver.has_text("specular reflection")
    assert driver.has_text(f"at {BLOCK.rpartition('/')[2]} (")
    driver.click("All")
    driver.click("Next##photon")
    assert driver.has_text("absorbed in the bulk")


def test_compare_panel_shows_chi_squared(driver):
    driver.app.events.show_event(
        EventEntry(create_track_event(*[BOUNCED] * 100, *[ABSORBED] * 300))
    )
    driver.request_panel("Compare")
    driver.click("Use as B")
    assert driver.has_text("chi-squared 0.0 for 1 d.o.f.")
    driver.app.events.show_event(
        EventEntry(create_track_event(*[BOUNCED] * 200, *[ABSORBED] * 200))
    )
    driver.request_panel("Hits")
    assert driver.has_text(f"chi-squared {2 * 50**2 / 150 + 2 * 50**2 / 250:.1f} for 1 d.o.f.")
    driver.fill("reference", "missing")
    assert "no such event directory" in driver.error_text


def test_hits_panel_draws_logarithmic_plots(driver):
    driver.request_panel("Hits")
    driver.click("Logarithmic")
    assert not driver.error_text


def test_event_with_only_hit_counts_opens(open_driver, tmp_path):
    photons = np.zeros((5, 4, 4), np.float32)
    photons[:, 1, 2], photons[:, 2] = 1, (1, 0, 0, 420)
    engine.simulate("demo:small", photons=photons, hits="counts", output=tmp_path / "counts")
    driver = open_driver()
    driver.drop(tmp_path / "counts")
    assert driver.error_text == ""
    assert driver.app.events.event.summary["generated"] == 5
