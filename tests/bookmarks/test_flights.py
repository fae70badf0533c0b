"""Camera interpolation between two views."""

import itertools
import math

import numpy as np
import pytest

from rayloupe.bookmarks import Flight
from rayloupe.engine import View
from rayloupe.engine.rendering.camera import Camera, get_view_height

Z_AXIS = (0, 0, 1)


def create_view(look, height, **fields):
    """Return a view along +y whose image is `height` mm high at `look`."""
    eye = np.add(look, (0, -height / 2, 0))
    return View(eye=eye, look=look, up=Z_AXIS, fov=90, **fields)


def create_random_view(rng):
    look = rng.normal(size=3) * 10 ** rng.uniform(0, 4.5)
    height = 10 ** rng.uniform(-3, 5)
    distance = height * 10 ** rng.uniform(-0.5, 1)
    return View(
        eye=look + distance * rng.normal(size=3),
        look=look,
        up=Z_AXIS if rng.random() < 0.6 else rng.normal(size=3),
        fov=rng.uniform(5, 120),
        near=distance * rng.choice([0, 0.2]),
        ortho=height if rng.random() < 0.4 else None,
        slice=rng.random() < 0.1,
    )


def project_points(view, points):
    """Return the (2, N) positions of `points` from the image centre, in image heights."""
    camera = Camera.from_view(view)
    offsets = points - camera.eye
    heights = camera.get_pixel_size(offsets @ camera.forward) * view.size[1]
    return np.array([offsets @ camera.right, offsets @ camera.up]) / heights


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(30))
def test_image_changes_continuously(seed):
    """The views range from 1 um to 100 m, with any orientation and either projection."""
    rng = np.random.default_rng(seed)
    flight = Flight(create_random_view(rng), create_random_view(rng))
    views = [flight.at(fraction) for fraction in np.linspace(0, 1, 401)]
    assert (views[0], views[-1]) == (flight.start, flight.end)
    offsets = rng.uniform(-0.05, 0.05, (8, 3))
    displacements = []
    for view, next_view in itertools.pairwise(views):
        points = view.look + get_view_height(view) * offsets
        displacement = project_points(view, points) - project_points(next_view, points)
        displacements.append(abs(displacement).max())
    assert max(displacements) < 0.1
    assert max(displacements[0], displacements[-1]) < 1e-3
    assert 0.4 <= flight.seconds <= 2


def test_zoom_interpolates_height_geometrically():
    flight = Flight(create_view((3e4, 0, 0), 1e5), create_view((3e4, 0, 0), 1e-3))
    assert get_view_height(flight.at(0.5)) == pytest.approx(10, rel=1e-9)


def test_long_pan_zooms_out_until_both_ends_are_visible():
    """The path is a geodesic of the hyperbolic plane: a half ellipse between the two ends."""
    flight = Flight(create_view((-2e4, 0, 0), 0.01), create_view((2e4, 0, 0), 0.01))
    for fraction in (0.2, 0.45, 0.5, 0.9):
        view = flight.at(fraction)
        assert math.hypot(view.look[0], get_view_height(view) / 2) == pytest.approx(2e4, rel=1e-9)
    assert get_view_height(flight.at(0.5)) == pytest.approx(4e4)


def test_horizon_stays_level_during_a_half_orbit():
    start = View(eye=(4, 0, 3), look=(0, 0, 0), up=Z_AXIS)
    flight = Flight(start, start.but(eye=(-4, 0, -3)))
    for fraction in np.linspace(0, 1, 21):
        camera = Camera.from_view(flight.at(fraction))
        assert (camera.right[2], camera.focus) == pytest.approx((0, 5))
        assert abs(camera.eye[2]) <= 3 + 1e-12


@pytest.mark.parametrize(("up", "half_roll"), [((1, 0, 0), 45), ((0, 0, -1), 90), ((0, 1, 1), 0)])
def test_change_of_up_takes_the_shortest_roll(up, half_roll):
    start = create_view((0, 0, 0), 200)
    camera = Camera.from_view(Flight(start, start.but(up=up)).at(0.5))
    assert camera.forward == pytest.approx((0, 1, 0))
    assert camera.up[2] == pytest.approx(math.cos(math.radians(half_roll)))


def test_transition_to_orthographic_keeps_ray_origin_and_height():
    start = create_view((0, 0, 0), 200)
    flight = Flight(start, start.but(ortho=200))
    for fraction in np.linspace(0, 1, 101):
        view = flight.at(fraction)
        assert Camera.from_view(view).focus - view.near == pytest.approx(100)
        assert get_view_height(view) == pytest.approx(200)


def test_cuts_and_time_are_interpolated():
    start = create_view((0, 0, 0), 200, cuts=[(2, 0, 0, 20)], time=0)
    middle = Flight(start, start.but(cuts=[(1, 0, 0, 30)], time=50)).at(0.5)
    assert middle.cuts[0] == pytest.approx((1, 0, 0, 20))
    assert middle.time == pytest.approx(25)


def test_other_fields_switch_halfway():
    start = create_view((0, 0, 0), 200)
    flight = Flight(start, start.but(hide=["Air"]))
    assert flight.at(0.49).hide == ()
    assert flight.at(0.5).hide == ("Air",)


def test_opposite_cut_and_absent_time_are_not_interpolated():
    start = create_view((0, 0, 0), 200, cuts=[(2, 0, 0, 20)], time=0)
    end = start.but(cuts=[(-1, 0, 0, 0)], time=None)
    view = Flight(start, end).at(0.6)
    assert (view.cuts, view.time) == (end.cuts, None)


def test_flight_to_the_same_view_is_stationary():
    view = create_view((1, 2, 3), 10)
    middle = Flight(view, view).at(0.3)
    assert (*middle.eye, *middle.look, middle.fov) == pytest.approx((*view.eye, *view.look, 90))
