"""Bookmarks, PNG metadata and tours, through the command line."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from rayloupe import bookmarks, engine, viewer
from rayloupe.engine import View
from support.events import save_event
from support.gdml import create_gdml, format_box, format_physvol, format_volume

SAMPLE_PATH = Path(__file__).parents[1] / "data/formats/picture_v1.png"
FRONT_FLAGS = "--size 48x32 --eye 0,0,1500 --look 0,0,0 --up 0,1,0".split()


def create_detector_gdml(**x_positions):
    """Return GDML with a 300 mm cube for each of "iron" and "lead" in `x_positions`."""
    volumes = [format_volume("Iron", "s"), format_volume("Lead", "s", material="G4_Pb")]
    placements = [
        format_physvol(name.title(), (x, 0, 0), name=name) for name, x in x_positions.items()
    ]
    return create_gdml([format_box("s", 300)], volumes, placements)


@pytest.fixture(autouse=True)
def _write_geometry(write_file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_file(create_detector_gdml(iron=-300, lead=300), "g.gdml")


@pytest.fixture
def add_bookmark(run_cli):
    def run_add(*arguments):
        status, output, errors = run_cli("bookmark", "add", "g.gdml", *arguments)
        assert (status, output) == (0, ""), errors

    return run_add


@pytest.fixture
def render_png(run_cli):
    def run_render(*flags):
        status, _, errors = run_cli("render", "g.gdml", "-o", "out.png", *flags)
        assert status == 0, errors
        return np.array(Image.open("out.png"))

    return run_render


@pytest.fixture
def list_bookmarks(run_cli):
    def run_list(*flags):
        return json.loads(run_cli("bookmark", "list", "g.gdml", "--json", *flags)[1])["bookmarks"]

    return run_list


def test_add_list_and_remove_commands(run_cli, add_bookmark, list_bookmarks):
    assert list_bookmarks() == []
    add_bookmark("front", *FRONT_FLAGS, "--note", "both\x1b[2J blocks")
    add_bookmark()
    add_bookmark("apart", "--bookmarks", "other.json")
    add_bookmark(
        "front", "--bookmark", "front", "--fov", 20, "--note", "closer\x1b[2J", "--replace"
    )
    assert [(row["name"], row["view"]["fov"]) for row in list_bookmarks()] == [
        ("front", 20),
        ("view", 45),
    ]
    assert run_cli("bookmark", "list", "g.gdml")[1].splitlines()[1:] == [
        r"  1  front  closer\x1b[2J",
        "  2  view",
    ]
    thumbnail = bookmarks.list_bookmarks("g.gdml")[0].decode_thumbnail()
    expected = engine.render("g.gdml", bookmarks.recall("g.gdml", "front").view, size=(160, 107))
    assert abs(thumbnail - expected.rgba.astype(int)).mean() < 3

    assert run_cli("bookmark", "remove", "g.gdml", "front")[0] == 0
    assert [
        row["name"] for row in list_bookmarks() + list_bookmarks("--bookmarks", "other.json")
    ] == ["view", "apart"]
    bookmarks.remove_bookmark("g.gdml", "view")
    assert list_bookmarks() == []


@pytest.mark.slow
@pytest.mark.parametrize(
    "flags",
    [
        [*FRONT_FLAGS, *"--cut 1,0,1,100 --hide Lead --shade normal --samples 1".split()],
        "--size 40x40 --target lead --ortho 700".split(),
        "--size 40x40 --no-cut --opacity Iron=0.5 --select lead --wedge 0,90 --edges".split(),
        "--size 200x160 --slice --colour Lead=red --background light --gizmo".split(),
    ],
)
def test_bookmark_and_png_reproduce_the_image_of_their_flags(
    add_bookmark, render_png, backend, flags
):
    backend_flags = "--backend", backend.name
    add_bookmark("x", *flags, *backend_flags)
    expected = render_png(*flags, *backend_flags)
    assert len(np.unique(expected)) > 4
    assert np.array_equal(render_png("--bookmark", "x", *backend_flags), expected)
    shutil.copy("out.png", "sent.PNG")
    samples = flags[-2:] if "--samples" in flags else []
    assert np.array_equal(render_png("--bookmark", "sent.PNG", *samples, *backend_flags), expected)
    assert np.array_equal(viewer.render("g.gdml", bookmark="x", backend=backend).rgba, expected)


def test_flags_override_the_bookmark(add_bookmark, render_png):
    add_bookmark("x", *FRONT_FLAGS, "--hide", "Lead", "--shade", "normal")
    changes = "--size 30x20 --hide Iron --fov 60".split()
    expected = render_png(*FRONT_FLAGS, "--shade", "normal", *changes)
    assert np.array_equal(render_png("--bookmark", "x", *changes), expected)
    render_png("--bookmark", "x", "--target", "iron")
    assert bookmarks.view_in_picture("out.png").look == pytest.approx((-300, 0, 0), abs=0.1)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flags", "equivalent"),
    [
        ("--colour Lead=blue", "--hide Iron --colour Lead=blue"),
        ("--opacity Lead=0.5", "--hide Iron --colour Lead=red --opacity Lead=0.5"),
        ("--show Iron", "--colour Lead=red"),
        ("--hide * --show Iron", "--hide Lead"),
        ("--isolate Iron", "--hide Lead"),
    ],
)
def test_flags_override_the_styles_of_a_bookmark(render_png, flags, equivalent):
    styles = [("Iron", None, None, False), ("Lead", "#ff0000", None, True)]
    bookmarks.add_bookmark("g.gdml", "x", styles=styles)
    actual = render_png("--bookmark", "x", *FRONT_FLAGS, *flags.split())
    assert np.array_equal(actual, render_png(*FRONT_FLAGS, *equivalent.split()))


@pytest.mark.slow
def test_window_opens_at_a_bookmark(run_cli, add_bookmark, render_png, display):
    add_bookmark("x", *FRONT_FLAGS, "--hide", "Iron", "--bookmarks", "f.json")
    flags = "--bookmark x --bookmarks f.json --size 320x200".split()
    assert run_cli("g.gdml", *flags, "--frames", 8, "--screenshot", "shot.png")[0] == 0
    assert np.array_equal(np.array(Image.open("shot.png")), render_png(*flags))
    assert bookmarks.view_in_picture("shot.png") == bookmarks.view_in_picture("out.png")


def test_target_follows_geometry_edits_and_is_reported_when_removed(
    run_cli, add_bookmark, write_file, list_bookmarks
):
    add_bookmark(
        "x", "--target", "lead", "--size", "21x21", "--show", "G4_Fe", "--show", "World/lead"
    )
    write_file(create_detector_gdml(lead=9000, iron=0), "g.gdml")
    image = viewer.render("g.gdml", bookmark="x")
    assert engine.load("g.gdml").placed(image.volume[10, 10]).path.endswith("lead")
    assert list_bookmarks()[0]["gone"] == []

    write_file(create_detector_gdml(iron=0), "g.gdml")
    status, _, errors = run_cli("render", "g.gdml", "--bookmark", "x", "-o", "out.png")
    assert (status, errors.count("'lead' is missing")) == (0, 1)
    assert errors.count("'World/lead' matches no") == 1
    assert list_bookmarks()[0]["gone"] == ["World/lead", "lead"]
    assert "[gone: World/lead, lead]" in run_cli("bookmark", "list", "g.gdml")[1]
    write_file("<gdml", "g.gdml")
    assert [(row["name"], row["gone"]) for row in list_bookmarks()] == [("x", None)]


def test_event_path_is_relative_to_the_bookmark_file(
    run_cli, add_bookmark, render_png, tmp_path, egl
):
    save_event(tmp_path / "event", tracks=[[(-900, 300, 0, 0), (900, 300, 0, 10)]])
    add_bookmark("x", *FRONT_FLAGS, "--event", "event", "--time", 5)
    expected = render_png(*FRONT_FLAGS, "--event", "event", "--time", 5)
    assert not np.array_equal(render_png(*FRONT_FLAGS), expected)
    Path("moved").mkdir()
    for name in ("event", "g.gdml.bookmarks.json"):
        Path(name).rename(f"moved/{name}")
    flags = "--bookmark x --bookmarks moved/g.gdml.bookmarks.json".split()
    assert np.array_equal(render_png(*flags), expected)
    shutil.rmtree("moved/event")
    assert "event of 'x' is missing" in run_cli("render", "g.gdml", "-o", "out.png", *flags)[2]


def test_version_1_png_loads():
    assert bookmarks.view_in_picture(SAMPLE_PATH) == View(
        size=(48, 32), eye=(0, 0, 1500), look=(0, 0, 0), up=(0, 1, 0), hide=["µ*"], cuts=()
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("bookmark add g.gdml x", "--replace"),
        ("bookmark add g.gdml y --target nothing", "no volume at"),
        ("bookmark add g.gdml y --event nothing", "nothing"),
        ("bookmark add g.gdml y --bookmarks no/f.json", "no such directory"),
        ("bookmark add g.gdml y --bookmarks g.gdml", "not a rayloupe file"),
        ("bookmark list g.gdml --bookmarks .", "must be a file"),
        ("bookmark list typo.gdml", "no such file"),
        ("bookmark remove g.gdml x xx", "nearest names: x"),
        ("bookmark remove g.gdml", "NAME"),
        ("view g.gdml --bookmark y", "no bookmark is named 'y'"),
        ("render g.gdml -o o.png --bookmark plain.png", "has no view metadata"),
        ("render g.gdml -o o.png --bookmark short.png", "cannot be read as a PNG"),
        ("render g.gdml -o o.png --fps 5", "needs a video"),
        ("render g.gdml -o o.mp4", "needs --event EVENT, or --tour"),
        ("render g.gdml -o o.png --tour x,x", ".mp4"),
        ("render g.gdml -o o.mp4 --tour x,y", "no bookmark is named 'y'"),
        ("render g.gdml -o o.mp4 --tour x,x --bookmark x", "cannot be combined"),
        ("render g.gdml -o o.mp4 --tour x,x --flight nan", "seconds"),
        ("render g.gdml -o o.mp4 --tour x,x --fps 0", "fps must be"),
        ("render g.gdml -o o.mp4 --tour x,x --samples 0", "samples must be"),
    ],
)
def test_invalid_command_prints_one_error_and_changes_no_file(
    run_cli, add_bookmark, write_file, request, command, message
):
    if "o.mp4" in command:
        request.getfixturevalue("imageio_ffmpeg")
    add_bookmark("x", *FRONT_FLAGS)
    Image.new("RGB", (4, 4)).save("plain.png")
    write_file(SAMPLE_PATH.read_bytes()[:100], "short.png")
    original_files = {path: path.read_bytes() for path in Path().iterdir()}
    status, output, errors = run_cli(*command.split())
    assert (status, output, errors.count("\n")) == (2, "", 1)
    assert message in errors
    assert {path: path.read_bytes() for path in Path().iterdir()} == original_files


@pytest.fixture
def read_video(imageio_ffmpeg):
    def read_frames(path):
        metadata, *frames = imageio_ffmpeg.read_frames(path)
        shape = (*metadata["size"][::-1], 3)
        return metadata, [
            np.frombuffer(frame, np.uint8).reshape(shape).astype(int) for frame in frames
        ]

    return read_frames


@pytest.mark.slow
def test_tour_holds_at_each_bookmark_and_flies_between_them(
    run_cli, add_bookmark, render_png, read_video, backend
):
    add_bookmark("far, both", *FRONT_FLAGS)
    add_bookmark("lead", "--target", "lead", "--ortho", 400, "--shade", "normal")
    size = "--size", "96x64"
    stills = [render_png("--bookmark", name, *size)[..., :3] for name in ("far, both", "lead")]
    flags = "-o t.mp4 --size 95x64 --fps 10 --flight 1 --hold 0.2 --backend".split()
    status, _, errors = run_cli(
        "render", "g.gdml", "--tour", "far, both, out.png,far, both", *flags, backend.name
    )
    assert status == 0
    assert "must be even, so the size is 96x64" in errors
    metadata, frames = read_video("t.mp4")
    assert (metadata["fps"], metadata["size"], len(frames)) == (10, (96, 64), 3 * 2 + 2 * 10)
    distances = np.array([[abs(frame - still).mean() for still in stills] for frame in frames])
    assert distances[[0, 1, 12, 13, 24, 25], [0, 0, 1, 1, 0, 0]].max() < 4
    assert distances[[6, 7, 18, 19]].min() > 8


def test_tour_interpolates_the_event_time(run_cli, add_bookmark, read_video, tmp_path, egl):
    save_event(tmp_path / "event", tracks=[[(-900, 400, 0, 0), (900, 400, 0, 10)]])
    for time in (0, 10):
        add_bookmark(time, *FRONT_FLAGS, "--event", "event", "--time", time)
    flags = "--tour 0,10 -o t.mp4 --size 96x64 --fps 3 --flight 1 --hold 0".split()
    assert run_cli("render", "g.gdml", *flags)[0] == 0
    frames = read_video("t.mp4")[1]
    drawn_fractions = [(abs(frame - frames[0]).max(axis=(0, 2)) > 40).mean() for frame in frames]
    assert drawn_fractions == pytest.approx([0, 0.15, 0.48, 0.81, 0.97], abs=0.04)


def test_encoder_failure_keeps_the_existing_video(
    run_cli, add_bookmark, write_file, read_video, monkeypatch
):
    add_bookmark("x", *FRONT_FLAGS)
    existing_video = write_file("old", "t.mp4")
    command = "render g.gdml --tour x,x -o t.mp4".split()
    failing_encoder = write_file("#!/bin/sh\necho 'No space left' >&2\nexit 1\n", "ffmpeg")
    failing_encoder.chmod(0o755)
    monkeypatch.setenv("IMAGEIO_FFMPEG_EXE", str(failing_encoder))
    assert run_cli(*command) == (2, "", "rayloupe: error: t.mp4: ffmpeg failed: No space left\n")
    monkeypatch.setitem(sys.modules, "imageio_ffmpeg", None)
    status, _, errors = run_cli(*command)
    assert status == 2
    assert "[video] extra" in errors
    assert existing_video.read_text() == "old"
