"""The transfer of pixels to OpenGL, in the real window."""

import gc
import weakref
from contextlib import ExitStack

import pytest

from rayloupe import engine
from support.gdml import create_single_solid_gdml, format_box
from support.window_driver import open_window_driver

pytestmark = pytest.mark.usefixtures("display")
VIEW = engine.View(eye=(0, 0, 1000), look=(0, 0, 0), up=(0, 1, 0), cuts=(), size=(640, 480))


@pytest.fixture
def open_without_panels(backend):
    with ExitStack() as stack:

        def open_without_panels(geometry, **options):
            driver = stack.enter_context(
                open_window_driver(geometry, backend, VIEW, panels=False, **options)
            )
            driver.send("mousemove 400 300")
            return driver

        yield open_without_panels


@pytest.fixture
def cube(load_gdml):
    return load_gdml(create_single_solid_gdml(format_box("s", 400)))


@pytest.mark.slow
def test_transfer_mode_matches_the_backend_and_context(open_without_panels, cube, backend):
    from rayloupe.viewer.gl import describe_context

    transfer_mode = open_without_panels(cube).window.display.pixels.transfer_mode
    gpu_mode = "shared buffers" if "NVIDIA" in describe_context() else "host copy"
    assert transfer_mode == ("host memory" if backend.name == "cpu" else gpu_mode)


@pytest.fixture
def sharing_failure(monkeypatch):
    """Make the creation of buffers that are shared with CUDA fail."""

    def reject_sharing(_size):
        raise engine.MissingRequirementError("another GPU draws the window")

    monkeypatch.setattr("rayloupe.viewer.gl.pixels.SharedPixels", reject_sharing)


@pytest.mark.slow
@pytest.mark.usefixtures("sharing_failure")
def test_host_copy_is_used_when_sharing_fails(open_without_panels, cube, backend):
    displayed = open_without_panels(cube).window.display.compositor.read_pixels()
    assert (displayed == engine.render(cube, VIEW, backend=backend).rgba).all()


@pytest.mark.usefixtures("sharing_failure")
def test_host_copy_does_not_retain_the_renderer_of_a_replaced_geometry(
    open_without_panels, cube, write_file
):
    driver = open_without_panels(cube)
    renderer_reference = weakref.ref(driver.app.document.renderer)
    pixel_buffers = driver.window.display.pixels
    driver.drop(write_file(create_single_solid_gdml(format_box("s", 100)), "other.gdml"))
    gc.collect()
    assert driver.window.display.pixels is pixel_buffers
    assert renderer_reference() is None
