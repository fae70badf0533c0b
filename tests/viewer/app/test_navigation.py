import numpy as np
import pytest

from rayloupe import engine
from rayloupe.engine.rendering.camera import Camera
from rayloupe.viewer.app import navigation


@pytest.fixture(params=[(s, o) for s in (1e-3, 1.0, 1e6) for o in (False, True)], ids=str)
def view(request):
    """Views at scales from 1 µm to 1 km, 30 m from the origin, in both projections."""
    scale, orthographic = request.param
    look = np.array([30_000.0, 100, -50])
    return engine.View(
        eye=look + scale * np.array([1, 2, 1]),
        look=look,
        up=(0, 0, 1),
        ortho=scale * orthographic or None,
    )


def project_point(view, point):
    camera = Camera.from_view(view)
    offset = point - camera.eye
    return np.array([offset @ camera.right, offset @ camera.up]) / camera.get_pixel_size(
        offset @ camera.forward
    )


def get_test_point(view):
    camera = Camera.from_view(view)
    return camera.unproject_pixel(200, -90, 0.7 * camera.focus)


def test_zoom_magnifies_about_the_cursor(view):
    point = get_test_point(view)
    nearby_point = point + Camera.from_view(view).right * Camera.from_view(view).focus / 100
    zoomed = navigation.zoom_view(view, point, 2)
    assert project_point(zoomed, point) == pytest.approx([200, -90], abs=1e-3)
    assert project_point(zoomed, nearby_point)[0] - 200 == pytest.approx(
        2 * (project_point(view, nearby_point)[0] - 200), rel=1e-4
    )


def test_pan_moves_the_anchor_with_the_cursor(view):
    point = get_test_point(view)
    assert project_point(navigation.pan_view(view, point, 30, 40), point) == pytest.approx(
        [230, -50], abs=1e-3
    )


def test_orbit_keeps_the_pivot_pixel_and_the_up_direction(view):
    point = get_test_point(view)
    for elevation in (0.3, -9, 9):
        orbited = navigation.orbit_view(view, point, 1.0, elevation)
        assert project_point(orbited, point) == pytest.approx([200, -90], abs=1e-2)
        assert Camera.from_view(orbited).up[2] > 0


def test_flight_does_not_depend_on_the_frame_rate(view):
    heading = np.array([1.0, -1.0, 1.0])
    stepped = view
    for _ in range(50):
        stepped = navigation.fly_view(stepped, heading, 0.02)
    single_step = navigation.fly_view(view, heading, 1.0)
    assert np.subtract(stepped.eye, view.eye) == pytest.approx(
        np.subtract(single_step.eye, view.eye), rel=1e-4
    )
    assert stepped.ortho == pytest.approx(single_step.ortho)


def test_projection_toggle_keeps_the_scale_at_the_look_at_point(view):
    point = Camera.from_view(view).unproject_pixel(200, -90, Camera.from_view(view).focus)
    assert project_point(navigation.toggle_projection(view), point) == pytest.approx(
        [200, -90], abs=1e-3
    )
