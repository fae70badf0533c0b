"""`rayloupe render` with events."""

import numpy as np
import pytest
from PIL import Image

from support.events import save_event
from support.gdml import create_gdml, format_box, format_physvol, format_volume

pytestmark = pytest.mark.usefixtures("egl")
STRAIGHT = ("TO AB", [(-40, -30, 50, 0), (40, -30, 50, 8)], 610, (1, 0, 0))


@pytest.mark.slow
def test_video_plays_the_event_and_beside_adds_a_second(
    run_cli, write_file, tmp_path, imageio_ffmpeg
):
    gdml = write_file(
        create_gdml(
            [format_box("t", 2)], [format_volume("T", "t")], [format_physvol("T", (0, 40, 0))]
        ),
        "g.gdml",
    )
    moving = save_event(tmp_path / "a", [STRAIGHT[1]])
    empty = save_event(tmp_path / "b")
    flags = "--eye 0,0,500 --look 0,0,0 --up 0,1,0 --ortho 100 --size 100x100 --photons points"
    command = "render", gdml, "--event", moving, *flags.split(), "-o"
    assert (
        run_cli(*command, tmp_path / "a.mp4", *"--seconds 1 --fps 4 --during 1,7".split())[0] == 0
    )
    _, *frames = imageio_ffmpeg.read_frames(str(tmp_path / "a.mp4"))
    greens = [np.frombuffer(f, np.uint8).reshape(100, 100, 3)[80, :, 1] for f in frames]
    assert [np.flatnonzero(g > 150).mean() for g in greens] == pytest.approx(
        [20, 40, 60, 80], abs=1
    )
    assert run_cli(*command, tmp_path / "a.png", "--beside", empty)[0] == 0
    greens = np.array(Image.open(tmp_path / "a.png"))[80, :, 1]
    assert (len(greens), greens[50] > 150, greens[150] > 150) == (200, True, False)


def test_invalid_event_exits_with_a_message(run_cli, tmp_path):
    def get_error_output():
        status, _, errors = run_cli(
            "render", "demo:small", "--event", tmp_path, "-o", tmp_path / "a.png"
        )
        assert status == 2
        return errors

    assert "contains none of" in get_error_output()
    np.save(tmp_path / "hit.npy", np.zeros((3, 5)))
    assert "shape (N, 4, 4)" in get_error_output()
    np.save(tmp_path / "hit.npy", np.array([{}]), allow_pickle=True)
    assert "hit.npy: not a readable" in get_error_output()
