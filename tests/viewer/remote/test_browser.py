"""The application in headless Chromium. The tests share one server, and reset its view."""

import json
from contextlib import chdir, contextmanager

import numpy as np
import pytest
from PIL import Image

from rayloupe import engine, viewer
from rayloupe.bookmarks import Bookmark
from rayloupe.engine import View
from rayloupe.engine.rendering.camera import get_view_height
from support.browser import open_page, read_canvas, wait_for_state
from support.gdml import create_gdml, format_box, format_physvol, format_volume
from support.web_app import run_web_app

pytestmark = pytest.mark.slow

PAGE_SIZE = (860, 560)
SAMPLES = 2
VIEW = View(eye=(0, 0, 1500), look=(0, 0, 0), up=(0, 1, 0), cuts=())
FILE_NAME = "<img src=x onerror=alert(1)>.gdml"
OVERLAP_DEPTH = 20


def create_scene_gdml():
    """A glass block at the origin, and a cube above it that overlaps it."""
    return create_gdml(
        [format_box("large", 300), format_box("small", 100)],
        [
            format_volume("Block", "large", material="Glass"),
            format_volume("Cube", "small", material="G4_Cu"),
        ],
        [
            format_physvol("Block", name="block"),
            format_physvol("Cube", (0, 200 - OVERLAP_DEPTH, 0), name="cube"),
        ],
        define='<matrix name="index" coldim="2" values="2*eV 1.4 4*eV 1.7"/>',
        materials="""<material name="Glass" Z="10"><property name="RINDEX" ref="index"/>
            <D value="2.5"/><atom value="20"/></material>""",
        world=4000,
    )


class BrowserDriver:
    def __init__(self, web_app, page):
        self.web_app = web_app
        self.app = web_app.app
        self.page = page
        self.wait_until = web_app.wait_until

    @property
    def view(self):
        return self.app.viewport.view

    @property
    def centre(self):
        """The centre of the viewport, in CSS pixels."""
        area = self.web_app.layout.area
        ratio = self.page.evaluate("devicePixelRatio")
        return (area.left + area.width / 2) / ratio, (area.top + area.height / 2) / ratio

    def click(self, *labels):
        for label in labels:
            self.wait_until(lambda label=label: self.web_app.has_widget(label))
            self.web_app.call(str)  # a new window has its final position in its second frame
            self.wait_for_still_image()
            self.page.mouse.click(*self.web_app.find_widget(label))

    def show_panel(self, title):
        self.web_app.call(lambda: self.app.ui.request_panel(title))

    def wait_for_still_image(self):
        self.wait_until(lambda: self.web_app.is_settled)
        if not self.app.player.is_playing:
            wait_for_state(self.page, "exact")

    def read_viewport(self):
        area = self.web_app.layout.area
        pixels = read_canvas(self.page)
        return pixels[area.top : area.top + area.height, area.left : area.left + area.width]

    def assert_viewport_equals_render(self):
        self.wait_for_still_image()
        geometry = self.app.document.geometry
        expected = viewer.render(geometry, self.view, samples=SAMPLES, backend="cpu").rgba[..., :3]
        assert len(np.unique(expected)) > 20
        # The last frame may still be on its way when the canvas reports the previous one as exact.
        self.wait_until(lambda: np.array_equal(self.read_viewport(), expected))

    def drop(self, path):
        devtools = self.page.context.new_cdp_session(self.page)
        data = {"items": [], "files": [str(path)], "dragOperationsMask": 1}
        for event_type in ("dragEnter", "dragOver", "drop"):
            parameters = {"type": event_type, "x": 400, "y": 300, "data": data}
            devtools.send("Input.dispatchDragEvent", parameters)

    def download(self, action):
        with self.page.expect_download() as download:
            action()
        return download.value


@pytest.fixture(scope="module")
def web_app(egl, tmp_path_factory):
    directory = tmp_path_factory.mktemp("browser")
    (directory / FILE_NAME).write_text(create_scene_gdml())
    with (
        chdir(directory),
        run_web_app(FILE_NAME, VIEW, samples=SAMPLES, backend="cpu") as web_app,
    ):
        yield web_app


@contextmanager
def open_driver(browser, web_app, url=None, size=PAGE_SIZE, **options):
    with open_page(browser, url or web_app.url, size, **options) as page:
        wait_for_state(page, "exact")
        yield BrowserDriver(web_app, page)
        assert page.script_errors == []
        assert all(url.startswith("http://127.0.0.1:") for url in page.requested_urls)


@pytest.fixture(scope="module")
def shared_driver(browser, web_app):
    permissions = ["clipboard-read", "clipboard-write"]
    with open_driver(browser, web_app, permissions=permissions) as driver:
        yield driver


@pytest.fixture
def driver(shared_driver, web_app):
    app = web_app.app

    def reset_app():
        app.events.clear()
        app.viewport.go_home()
        app.notifications.dismiss_errors()

    web_app.call(reset_app)
    shared_driver.page.mouse.move(1, 1)
    for title in ("Measure", "Volumes"):  # Sections and Simulate draw handles over the image
        shared_driver.show_panel(title)
        shared_driver.wait_for_still_image()
    yield shared_driver
    assert "internal error" not in app.notifications.error_text


def test_still_image_equals_render(driver):
    driver.assert_viewport_equals_render()
    assert driver.page.title() == f"rayloupe: {FILE_NAME}"
    assert driver.page.locator("img").count() == 0


def test_search_pick_and_cut(driver):
    driver.click("find")
    driver.page.keyboard.type("cubx")  # with no pause after the click; C and U are shortcuts
    driver.page.keyboard.press("Backspace")
    driver.page.keyboard.insert_text("e")
    driver.page.keyboard.press("Enter")
    driver.wait_until(lambda: driver.view.selected == "World_PV/cube")
    assert driver.view.cuts == ()

    driver.web_app.call(driver.app.viewport.go_home)
    driver.page.mouse.click(*driver.centre)
    driver.wait_until(lambda: driver.view.selected == "World_PV/block")
    driver.click("Cut through")
    driver.wait_until(lambda: driver.view.cuts)
    driver.assert_viewport_equals_render()


def test_drag_wheel_pinch_and_command_key(driver):
    mouse, keyboard = driver.page.mouse, driver.page.keyboard
    home_view = driver.view
    x, y = driver.centre
    mouse.move(x, y)
    mouse.down()
    mouse.move(x + 60, y, steps=3)
    mouse.up()
    driver.wait_until(lambda: driver.view.eye[0] < -100)
    keyboard.press("Meta+z")
    driver.wait_until(lambda: driver.view == home_view)

    driver.web_app.call(lambda: driver.app.viewport.update_view(ortho=1000))
    mouse.wheel(0, -100)
    driver.wait_until(lambda: get_view_height(driver.view) == pytest.approx(1000 / 1.25))
    keyboard.down("Control")  # how a browser reports a pinch on a trackpad
    mouse.wheel(0, -10)
    keyboard.up("Control")
    driver.wait_until(lambda: get_view_height(driver.view) == pytest.approx(800 / np.exp(0.1)))


def test_two_fingers_zoom(driver):
    driver.web_app.call(lambda: driver.app.viewport.update_view(ortho=1000))
    x, y = driver.centre
    devtools = driver.page.context.new_cdp_session(driver.page)
    for event_type, offsets in (("Start", (-20, 20)), ("Move", (-40, 40)), ("End", ())):
        points = [{"x": x + offset, "y": y} for offset in offsets]
        parameters = {"type": f"touch{event_type}", "touchPoints": points}
        devtools.send("Input.dispatchTouchEvent", parameters)
    driver.wait_until(lambda: get_view_height(driver.view) == pytest.approx(500))


def test_clipboard_works_in_both_directions(driver):
    page = driver.page
    driver.click("find")
    page.keyboard.press("Control+a")
    page.evaluate("navigator.clipboard.writeText('blöck')")
    page.keyboard.press("Control+v")
    page.keyboard.type("!")
    page.keyboard.press("Control+a")
    page.keyboard.press("Control+x")
    driver.wait_until(lambda: page.evaluate("navigator.clipboard.readText()") == "blöck!")
    page.keyboard.press("Escape")


def test_bookmark_is_added_downloaded_and_named_in_a_url(driver):
    driver.web_app.call(lambda: driver.app.viewport.update_view(eye=(900, 0, 900)))
    driver.page.keyboard.press("b")
    (bookmark,) = driver.wait_until(driver.app.document.bookmarks.read)
    download = driver.download(lambda: driver.click("File", "Download the bookmarks"))
    (entry,) = json.loads(download.path().read_text())["bookmarks"]
    assert entry["view"]["eye"] == [900, 0, 900]

    driver.web_app.call(driver.app.viewport.go_home)
    driver.page.goto(f"{driver.web_app.url}&bookmark={bookmark.name}")
    driver.wait_until(lambda: driver.view.eye == (900, 0, 900))
    assert driver.page.url == driver.web_app.url
    driver.app.document.bookmarks.remove(bookmark.name)


def test_overlap_is_found_and_shown(driver):
    home_view = driver.view
    driver.show_panel("Overlaps")
    driver.click("Check")
    (overlap,) = driver.wait_until(lambda: driver.app.overlaps.report).overlaps
    assert overlap.depth_mm == pytest.approx(OVERLAP_DEPTH, abs=0.01)
    driver.click("20 mm")
    driver.wait_until(lambda: driver.app.overlaps.selected_overlap and driver.view != home_view)


@pytest.mark.filterwarnings("ignore:there is no sensor")
def test_simulation_is_streamed(driver):
    before = driver.read_viewport()
    driver.web_app.call(lambda: driver.app.simulation.update_settings(count=500, record=50))
    driver.show_panel("Simulate")
    driver.click("Run")
    event = driver.wait_until(lambda: driver.app.events.event)
    assert event.summary["photons"] == 500
    driver.web_app.call(lambda: driver.app.player.seek(None))
    driver.wait_for_still_image()
    driver.wait_until(lambda: not np.array_equal(driver.read_viewport(), before))


def test_screenshot_downloads_and_restores_its_view_when_dropped(driver, tmp_path):
    driver.web_app.call(lambda: driver.app.viewport.update_view(eye=(0, 900, 900)))
    download = driver.download(lambda: driver.page.keyboard.press("p"))
    assert download.suggested_filename == "rayloupe-001.png"
    download.save_as(path := tmp_path / "a view.png")
    expected = engine.render(FILE_NAME, driver.view, samples=SAMPLES, backend="cpu").rgba
    np.testing.assert_array_equal(Image.open(path).convert("RGBA"), expected)

    driver.web_app.call(driver.app.viewport.go_home)
    driver.drop(path)
    driver.wait_until(lambda: driver.view.eye == (0, 900, 900))


def test_dropped_directory_is_uploaded_whole(driver, tmp_path):
    hits = np.zeros((10_000, 4, 4), np.float32)  # several chunks
    hits[:, 0, 3] = np.arange(len(hits))
    np.save(tmp_path / "hit.npy", hits)
    driver.web_app.call(lambda: driver.app.viewport.update_view(time=-1.0))  # draws no markers
    driver.drop(tmp_path)
    np.testing.assert_array_equal(driver.wait_until(lambda: driver.app.events.event).hit, hits)


def test_video_downloads(driver, imageio_ffmpeg):
    bookmarks = driver.app.document.bookmarks
    bookmarks.add(Bookmark("only stop", driver.view, samples=1))
    download = driver.download(lambda: driver.click("File", "Save a video of the bookmarks"))
    bookmarks.remove("only stop")
    assert imageio_ffmpeg.count_frames_and_secs(download.path()) == (15, pytest.approx(0.5, 0.2))


def test_lost_connection_and_reload_keep_the_state(driver):
    driver.page.mouse.click(*driver.centre)
    driver.wait_until(lambda: driver.view.selected)
    driver.page.mouse.move(1, 1)
    view = driver.view
    driver.page.evaluate("document.querySelector('canvas').getContext('2d').reset()")
    driver.page.evaluate("sockets.at(-1).close()")
    driver.assert_viewport_equals_render()
    assert driver.page.evaluate("sockets.length") == 2
    driver.page.reload()
    wait_for_state(driver.page, "exact")
    driver.assert_viewport_equals_render()
    assert driver.view == view


def test_watcher_follows_and_changes_nothing(driver, browser, web_app):
    home_view = driver.view
    with open_driver(browser, web_app, web_app.watch_url, (430, 300)) as watcher:
        watcher.page.mouse.click(215, 150)
        watcher.page.keyboard.press("o")
        assert driver.view == home_view
        driver.page.keyboard.press("m")
        driver.wait_until(lambda: driver.view == home_view.but(shade="normal"))
        watcher.assert_viewport_equals_render()


def test_high_density_page_resizes_and_picks(driver, browser, web_app):
    with open_driver(browser, web_app, size=(700, 100), device_scale_factor=2) as dense:
        dense.page.set_viewport_size({"width": 720, "height": 180})
        dense.wait_until(lambda: read_canvas(dense.page).shape == (360, 1440, 3))
        dense.assert_viewport_equals_render()
        x, y = dense.centre
        dense.page.mouse.click(x, y - 0.19 * dense.view.size[1] / 2)
        dense.wait_until(lambda: dense.view.selected == "World_PV/cube")
