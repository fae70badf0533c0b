"""The Live panel, in the real window."""

import tempfile
from pathlib import Path

import pytest

from rayloupe.engine import InputError, simulate
from rayloupe.engine.live.client import Client
from rayloupe.engine.optics.sources.charged_track import Track, track_gensteps

pytestmark = pytest.mark.slow


@pytest.fixture
def socket_path():
    with tempfile.TemporaryDirectory() as directory:  # a socket's path must be short
        yield Path(directory, "socket")


def create_gensteps(driver, count):
    return track_gensteps(driver.app.document.geometry, Track((0, 0, 0), (0, 0, 90)), count=count)


def get_photon_count(driver):
    return driver.app.events.event and driver.app.events.event.summary["photons"]


def test_socket_events_are_followed_and_browsed(tank_driver, socket_path):
    tank_driver.show_panel("Live")
    tank_driver.fill("Address", f"ipc://{socket_path}")
    tank_driver.click("Listen")
    with Client(f"ipc://{socket_path}") as client:

        def send_events(*counts):
            for count in counts:
                reply = client.simulate(
                    gensteps=create_gensteps(tank_driver, count), event_number=count
                )
                assert reply.summary["photons"] == count
            tank_driver.wait_until(lambda: tank_driver.has_text(f"event {count}"))

        send_events(100, 200, 300)  # while the window draws nothing
        tank_driver.wait_until(lambda: tank_driver.has_text("3 received, 2 skipped"))
        assert get_photon_count(tank_driver) == len(tank_driver.app.events.event.record) == 300
        tank_driver.click("Previous")
        assert get_photon_count(tank_driver) == 200 and tank_driver.has_text(
            "3 received, 1 skipped"
        )
        send_events(400, 500)
        assert get_photon_count(tank_driver) == 200
        tank_driver.click("Next")
        assert get_photon_count(tank_driver) == 300
        tank_driver.click("Follow")
        assert get_photon_count(tank_driver) == 500

        with pytest.raises(InputError):
            client.simulate(gensteps=0 * create_gensteps(tank_driver, 10))
        tank_driver.wait_until(lambda: tank_driver.has_text("1 rejected"))
        tank_driver.click("Stop")
    assert get_photon_count(tank_driver) == 500 and not socket_path.exists()


def test_watched_directory_skips_an_invalid_event(tank_driver, tmp_path):
    broken = tmp_path / "in/broken"
    broken.mkdir(parents=True)
    (broken / "genstep.npy").write_bytes(b"\x93NUMPY")
    tank_driver.show_panel("Live")
    tank_driver.fill("Directory", "nowhere")
    tank_driver.click("Watch")
    assert "no such directory" in tank_driver.error_text
    tank_driver.fill("Directory", "in")
    tank_driver.click("Watch")
    simulate(
        tank_driver.app.document.geometry,
        gensteps=create_gensteps(tank_driver, 150),
        record=9,
        output=tmp_path / "in/%s##a",
    )
    tank_driver.wait_until(
        lambda: tank_driver.has_text("%s##a") and tank_driver.has_text("skipped broken")
    )
    assert get_photon_count(tank_driver) == 150
