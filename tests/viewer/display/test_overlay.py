"""The occlusion and clipping of events by the ray-traced depth, without a display."""

import numpy as np
import pytest

from rayloupe import engine, viewer
from support.events import save_event
from support.gdml import (
    create_gdml,
    create_single_solid_gdml,
    format_box,
    format_physvol,
    format_volume,
)

pytestmark = pytest.mark.usefixtures("egl")
VIEW = engine.View(eye=(0, 0, 0), look=(0, 0, -30_000), up=(0, 1, 0), fov=20, size=(240, 160))


def get_changed_pixels(geometry, event, view=VIEW, **options):
    """Return the (H, W) mask of the pixels that `event` changes."""
    without_event, with_event = (
        viewer.render(geometry, view, event=drawn_event, **options).rgba
        for drawn_event in (None, event)
    )
    return (without_event != with_event).any(axis=2)


@pytest.fixture
def wall(load_gdml):
    return load_gdml(
        create_single_solid_gdml(format_box("s", 40_000, 40_000, 100), position=(0, 0, -30_050))
    )


@pytest.mark.slow
@pytest.mark.parametrize("ortho", [None, 10_000])
@pytest.mark.parametrize("slant", [0, 0.9])
def test_occlusion_resolves_one_millimetre_at_30_metres(load_gdml, tmp_path, backend, ortho, slant):
    normal = np.array([0, np.sin(slant), np.cos(slant)])
    along = np.array([0, np.cos(slant), -np.sin(slant)])
    face = np.array([0, 0, -30_000])
    wall = load_gdml(
        create_single_solid_gdml(
            format_box("s", 40_000, 40_000, 100),
            position=face - 50 * normal,
            rotation=(slant, 0, 0),
        )
    )
    endpoints = face + np.outer((-1, 1), 4000 * np.array([1, 0, 0]) + 1700 * along)
    for gap, columns in ((1, 115), (-1, 0)):
        event = save_event(
            tmp_path / "event", [np.column_stack([endpoints + gap * normal, (0, 1)])]
        )
        changed = get_changed_pixels(wall, event, VIEW.but(ortho=ortho), backend=backend).any(
            axis=0
        )
        assert changed.sum() >= columns if columns else not changed.any()
        assert np.count_nonzero(np.diff(changed)) <= 2, "the track has gaps"


def test_track_is_hidden_where_it_enters_a_wall(wall, tmp_path):
    event = save_event(tmp_path, [[(-3000, 0, -29_990, 0), (3000, 0, -30_010, 1)]])
    columns = np.flatnonzero(get_changed_pixels(wall, event).any(axis=0))
    assert (columns.min(), columns.max()) == (
        pytest.approx(120 - 45, abs=1),
        pytest.approx(119, abs=1),
    )


def test_track_that_passes_the_eye_is_clipped(wall, tmp_path):
    changed = get_changed_pixels(
        wall, save_event(tmp_path, [[(0, -500, 9000, 0), (0, -500, -29_000, 1)]])
    )
    assert changed[90:, 119:121].any(axis=1).all()
    assert not changed[:85].any()


def test_time_clips_tracks_and_hides_later_hits(wall, tmp_path):
    event = save_event(
        tmp_path, [[(0, 0, -29_000, 0), (4000, 0, -29_000, 10)]], hits=[(0, 3000, -30_000, 10)]
    )
    full, half = (get_changed_pixels(wall, event, VIEW.but(time=time)) for time in (None, 5))
    assert half[80].sum() == pytest.approx(full[80].sum() / 2, abs=1)
    assert full[:60].any()
    assert not half[:60].any()


def test_gensteps_are_drawn_as_segments(wall, tmp_path):
    changed = get_changed_pixels(
        wall, save_event(tmp_path, steps=[((0, -3000, -29_000), (0, 3000, -29_000))])
    )
    assert changed[35:125, 120].all()


@pytest.mark.slow
def test_opticks_event_is_drawn(opticks_files):
    event = engine.load_event(opticks_files / "small_sphere_event")
    assert (len(event.hit), event.record.shape) == (155, (1000, 32, 4, 4))
    assert (
        0.1
        < get_changed_pixels(
            opticks_files / "small_sphere", event, engine.View(size=(240, 160))
        ).mean()
        < 0.7
    )


def test_markers_blend_with_translucent_volumes_in_depth_order(load_gdml, tmp_path, backend):
    """The centre of a marker has its colour blended with that of the panes in front of it."""
    placed = [format_physvol("Pane", (0, 0, z)) for z in (-1000, -2000)] + [
        format_physvol("Wall", (0, 0, -3000))
    ]
    volumes = [format_volume("Pane", "s"), format_volume("Wall", "s")]
    geometry = load_gdml(create_gdml([format_box("s", 9000, 9000, 10)], volumes, placed))
    view = VIEW.but(ortho=1000, size=(31, 31), styles=[("Pane", "#2060ff", 0.4)])
    pane = engine.render(geometry, view, styles=[("Pane", "#2060ff")]).rgba[15, 15, :3]

    def render_centre_pixel(z):
        event = save_event(tmp_path, hits=[(0, 0, z, 0)])
        return viewer.render(geometry, view, event=event, backend=backend).rgba[15, 15, :3]

    marker_colour = render_centre_pixel(-500)
    assert render_centre_pixel(-1500) == pytest.approx(0.4 * pane + 0.6 * marker_colour, abs=2)
    assert render_centre_pixel(-2500) == pytest.approx(0.64 * pane + 0.36 * marker_colour, abs=2)
    assert (render_centre_pixel(-3500) == engine.render(geometry, view).rgba[15, 15, :3]).all()


def test_annotations_are_drawn_over_the_event(wall, tmp_path):
    event = save_event(tmp_path, [[(-9000, 0, -29_000, 0), (9000, 0, -29_000, 1)]])
    changed = get_changed_pixels(wall, event, VIEW.but(slice=True, gizmo=True))
    assert changed[79:81, 40:160].any(axis=0).all()
    assert not (changed[:, :36].any() or changed[:78].any() or changed[82:].any())
