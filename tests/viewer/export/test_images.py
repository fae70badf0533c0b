"""Images of events: photon positions, colours and sensor highlights, without a display."""

from collections import Counter
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from rayloupe import engine, viewer
from rayloupe.engine.events.flags import format_histories
from rayloupe.engine.events.steps import steps_of
from rayloupe.engine.events.tracks import tracks_of
from rayloupe.engine.rendering.palette import RAMP
from rayloupe.engine.rendering.sensor_highlights import SensorHighlights
from rayloupe.viewer.display.glyphs import FLAG_COLOURS, SPECTRUM
from support.events import create_track_event
from support.gdml import create_gdml, format_box, format_physvol, format_volume

pytestmark = pytest.mark.usefixtures("egl")
# A pixel is 1 mm, and the centre of pixel [50, 50] is on the axis.
VIEW = engine.View(eye=(0, 0, 500), look=(0, 0, 0), up=(0, 1, 0), ortho=101, size=(101, 101))
BENT = ("TO SC SD", [(-40, 0, 50, 0), (0, 0, 50, 4), (0, 40, 50, 12)], 460, (0, 0, 1))
STRAIGHT = ("TO AB", [(-40, -30, 50, 0), (40, -30, 50, 8)], 610, (1, 0, 0))
TORCH = {"shape": "point", "position": [0, 0, 0], "wavelength": [400, 480], "count": 3000}


@pytest.fixture
def tubes(load_gdml):
    """Three tubes with ids 1, 3 and 5, each of which contains a cathode."""
    volumes = [format_volume("Cathode", "c"), format_volume("Tube", "t", format_physvol("Cathode"))]
    placed = [format_physvol("Tube", (x, 0, 0)) for x in (-30, 0, 30)]
    return load_gdml(create_gdml([format_box("c", 10), format_box("t", 20)], volumes, placed))


@pytest.fixture
def render_rgba(tubes, backend):
    def render_rgba(event, **changes):
        return viewer.render(tubes, VIEW, event=event, backend=backend, samples=1, **changes).rgba

    return render_rgba


@pytest.fixture
def get_changed_pixels(render_rgba):
    return lambda event, **changes: (render_rgba(event, **changes) != render_rgba(None)).any(axis=2)


@pytest.fixture(scope="module")
def torch_event():
    return engine.simulate("demo:small", torch=TORCH, record=3000, histories=True, backend="cpu")


@pytest.mark.parametrize(("time", "expected"), [(1, (-30, 0)), (4, (0, 0)), (10, (0, 30))])
def test_photon_position_is_interpolated_along_each_step(get_changed_pixels, time, expected):
    rows, columns = np.nonzero(
        get_changed_pixels(create_track_event(BENT), photons="points", time=time)
    )
    assert (columns.mean() - 50, 50 - rows.mean()) == pytest.approx(expected, abs=0.1)


def test_photon_is_drawn_only_while_alive_and_unoccluded(get_changed_pixels):
    assert not any(
        get_changed_pixels(create_track_event(BENT), photons="points", time=t).any()
        for t in (-1, 12.1)
    )
    behind = create_track_event(("TO AB", [(0, 0, -50, 0), (0, 40, -50, 4)]))
    assert [get_changed_pixels(behind, photons="points", time=t).any() for t in (0, 3)] == [
        False,
        True,
    ]


def test_trail_follows_a_scattering_vertex(get_changed_pixels):
    rows, columns = np.nonzero(
        get_changed_pixels(create_track_event(BENT), photons="points", time=6, trail=4)
    )
    assert (columns.min() - 50, 50 - rows.min()) == pytest.approx((-20, 10 + 2), abs=1)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("colour_by", "bent", "straight"),
    [
        ("wavelength", SPECTRUM[460], SPECTRUM[610]),
        ("polarisation", (51, 51, 255), (255, 51, 51)),
        ("interaction", FLAG_COLOURS["SC"], FLAG_COLOURS["TO"]),
        ("time", RAMP[2], RAMP[2]),
    ],
)
@pytest.mark.parametrize("photons", ["points", "tracks"])
def test_colour_by_selects_the_photon_colour(render_rgba, photons, colour_by, bent, straight):
    time = 6 if photons == "points" else None
    rgba = render_rgba(
        create_track_event(BENT, STRAIGHT), photons=photons, time=time, colour_by=colour_by
    )
    assert rgba[[40, 80], [50, 70], :3] == pytest.approx(np.array([bent, straight]), abs=4)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("pattern", "expected"),
    [("*sc*", [1, 0]), (" TO  AB ", [0, 1]), ("*SD|*AB", [1, 1]), ("SC", [0, 0]), ("[(", [0, 0])],
)
def test_history_pattern_filters_tracks(get_changed_pixels, pattern, expected):
    changed = get_changed_pixels(create_track_event(BENT, STRAIGHT), history=pattern)
    assert changed[[20, 80], 50].tolist() == expected
    assert not changed[60:70].any(), "one track is joined to the next"


def test_every_photon_is_drawn_once(get_changed_pixels):
    tracks = [("TO AB", [(x, 20, 50, 0), (x, 40, 50, 2)]) for x in range(-45, 46, 9)]
    expected = np.zeros(101, bool)
    expected[5::9] = True
    for changes in ({}, {"photons": "points", "time": 1}):
        changed = get_changed_pixels(create_track_event(*tracks), **changes)[20]
        assert changed[expected].all()
        assert np.count_nonzero(np.diff(changed)) == 2 * len(tracks)


def test_sensors_are_coloured_by_charge_or_first_hit_time(render_rgba):
    hit = np.zeros((5, 4, 4), np.float32)
    sensor = np.zeros(5, [("placement", "i8")])
    hit[:, 0, 3] = [4, 1, 2, 3, 9]
    sensor["placement"] = [2, 2, 2, 2, 6]
    hit[:, 0, 0] = [-30] * 4 + [30]
    hit[:, 0, 2] = 5
    hit[:, 1, 2] = -1
    event = create_track_event(hit=hit, hit_sensor=sensor)

    def get_sensor_colours(event=event, **changes):
        return list(map(tuple, render_rgba(event, **changes)[50, [20, 50, 80], :3].tolist()))

    brightest, unlit, dimmest = get_sensor_colours(sensors="charge")
    assert (brightest, dimmest) == (RAMP[-1], RAMP[0])
    assert max(unlit) < max(get_sensor_colours(None)[1]) / 2
    assert get_sensor_colours(sensors="charge", time=2.5) == [
        RAMP[2],
        unlit,
        unlit,
    ]  # 2 is half way to 4
    assert get_sensor_colours(sensors="time") == [RAMP[0], unlit, RAMP[-1]]
    assert get_sensor_colours(create_track_event(hit=hit), sensors="charge") == [
        brightest,
        unlit,
        dimmest,
    ]


def test_counted_and_full_hits_give_the_same_highlights(torch_event):
    geometry = engine.load("demo:small")
    cpu = engine.select_backend("cpu")
    counted = engine.simulate(geometry, torch=TORCH, hits="counts", backend=cpu)
    view = engine.View(sensors="charge")
    a, b = (
        SensorHighlights(geometry, event, cpu).get_highlights(view)
        for event in (torch_event, counted)
    )
    assert len(a) > 50
    assert (a == b).all()


def test_device_records_match_counted_histories_and_host_image(torch_event, backend):
    resident = replace(torch_event, record=backend.to_device(torch_event.record))
    histories = tracks_of(resident, backend).histories
    assert Counter(dict(zip(histories.texts, histories.counts, strict=True))) == Counter(
        torch_event.summary["histories"]
    )
    a, b = (
        viewer.render("demo:small", size=(80, 60), event=event, backend=backend, samples=1).rgba
        for event in (torch_event, resident)
    )
    assert (a == b).all()


def test_steps_end_on_the_hit_sensor(torch_event, backend):
    geometry = engine.load("demo:small")
    tracks = tracks_of(torch_event, backend)
    photons = torch_event.hit.view(np.uint32)[:20, 3, 2].tolist()
    for photon, sensor in zip(photons, torch_event.hit_sensor["placement"], strict=False):
        steps = steps_of(geometry, tracks, photon)
        assert (steps[-1].flag, steps[-1].beyond) == ("SD", sensor)
        assert steps[-1].surface
        for step, next_step in pairwise(steps):
            assert next_step.inside == (step.beyond if step.flag == "BT" else step.inside)


def test_selected_photon_is_drawn_in_full_at_any_time(render_rgba):
    event = create_track_event(BENT, STRAIGHT)
    rgba = render_rgba(event, photon=0, time=-1)
    assert (rgba[[50, 20], [30, 50]] == 255).all()
    assert (rgba[80] == render_rgba(None)[80]).all()
    with pytest.raises(engine.InputError, match="not among the 2"):
        render_rgba(event, photon=2)


def test_opticks_event_has_histories_and_sensor_charges(opticks_files, backend):
    event = engine.load_event(opticks_files / "small_sphere_event")
    tracks = tracks_of(event, backend)
    histories = tracks.histories
    assert [histories.texts[i] for i in histories.photon_history_indices] == format_histories(
        np.asarray(event.seq[:, 0]), tracks.flag_names
    )
    assert tracks.kept("*SD").sum() == len(event.hit)
    highlights = SensorHighlights(engine.load(opticks_files / "small_sphere"), event, backend)
    assert highlights.compute_charges(len(event.hit)).sum() == len(event.hit)
    assert len(highlights.housings) > 1


@pytest.mark.slow
@pytest.mark.parametrize("grid_as", ["slice", "surface", "volume"])
def test_grid_occludes_tracks_behind_it(render_rgba, grid_as):
    """The grid spans z from 20 to 60 mm, and its slice and isosurface are at z = 40 mm."""
    values = np.tile(np.linspace(1, 2, 40), (2, 2, 1))
    grid_fields = {"grid": engine.Grid(values, (-50, -50, 20), (50, 50, 60)), "grid_as": grid_as}
    grid_fields |= {"grid_range": (0, 3), "grid_level": 1.5, "hide": "*"}

    def render_track_pixel(z, **changes):
        event = create_track_event(("TO AB", [(-40, 0, z, 0), (40, 0, z, 8)]))
        return render_rgba(event, **grid_fields | changes)[50, 50, :3].astype(float)

    track_colour = render_track_pixel(70, grid=None)
    grid_colour = render_rgba(None, **grid_fields)[50, 50, :3]
    background = render_rgba(None, **grid_fields | {"grid": None})[50, 50, :3]
    transmittance = np.exp(-4 / 100 * 0.5 * 40) if grid_as == "volume" else 0
    assert render_track_pixel(61) == pytest.approx(track_colour, abs=1)
    assert render_track_pixel(19) == pytest.approx(
        grid_colour + transmittance * (track_colour - background), abs=2
    )
    assert (
        np.abs(render_track_pixel(45) - track_colour).max()
        < np.abs(render_track_pixel(25) - track_colour).max()
    )
