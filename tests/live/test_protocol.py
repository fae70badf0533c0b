"""Both versions of the protocol. The version 1 samples in data/live are from release 0.2.0."""

import struct

import numpy as np
import pytest
import zmq

from rayloupe import engine
from rayloupe.engine.events.origins import attach_origin
from rayloupe.engine.live import protocol
from rayloupe.engine.live.client import Client
from rayloupe.engine.live.server import Server
from support.live_events import create_photons, create_point_gensteps, has_same_hits
from support.rays import DATA

SAMPLES = DATA / "live"
LATE_TIME = 1e12 + 0.125  # ns

pytestmark = pytest.mark.filterwarnings("ignore:hit times reach")


@pytest.mark.parametrize("version", [1, 2])
def test_stored_request_gets_stored_reply(address, version):
    with (
        Server(SAMPLES / "tank.gdml", address, backend="cpu"),
        zmq.Context() as context,
        context.socket(zmq.REQ) as socket,
    ):
        socket.linger, socket.rcvtimeo = 0, 90_000
        socket.connect(address)
        socket.send((SAMPLES / f"request_v{version}.bin").read_bytes())
        reply = socket.recv()
    stored_reply = (SAMPLES / f"reply_v{version}.bin").read_bytes()
    assert (len(reply), reply[:96]) == (len(stored_reply), stored_reply[:96])
    actual, expected = map(protocol.unpack_reply, (reply, stored_reply))
    assert actual.hit_sensor.tobytes() == expected.hit_sensor.tobytes()
    np.testing.assert_allclose(actual.hit[:, :3, :3], expected.hit[:, :3, :3], atol=1e-3)
    np.testing.assert_allclose(actual.hit[:, 2, 3], expected.hit[:, 2, 3], atol=1e-3)
    np.testing.assert_allclose(actual.hit_time, expected.hit_time, rtol=0, atol=1e-3)


def test_version_2_samples_have_documented_layout():
    request, reply = ((SAMPLES / f"{name}_v2.bin").read_bytes() for name in ("request", "reply"))
    assert struct.unpack_from("<4sHHQIIQ", request) == (b"RLPE", 2, 1, 5, 9, 31, 2)
    assert struct.unpack("<8d", request[32 + 2 * 96 :]) == (0, 0, 0, LATE_TIME) * 2
    assert struct.unpack_from("<4sHHQIIQ", reply) == (b"RLPE", 2, 3, 5, 9, 30, 8)
    event_number, _, _, sensor_index = struct.unpack_from("<Iiqq", reply, 96 + 8 * 64)
    assert (event_number, sensor_index) == (9, 0)
    assert all(0 < t - LATE_TIME < 300 for t in struct.unpack_from("<8d", reply, 96 + 8 * 88))
    assert reply[96 + 8 * 96 :].endswith(b"Walls_PV\0")


@pytest.mark.parametrize("kind", ["gensteps", "photons"])
def test_float64_sources_and_hit_times_keep_their_precision(tank, backend, address, kind):
    def create_source(time):
        origin = np.array([[1 / 3, 0, 0, time]])
        if kind == "photons":
            rows = create_photons(300).astype(np.float64)
            rows[:, 0] = origin
            return {kind: rows}
        rows = create_point_gensteps(300)
        rows[:, 1] = origin
        return {kind: attach_origin(rows, origin)}

    with Server(tank, address, backend=backend), Client(address) as client:
        early, late = (client.simulate(**create_source(time)) for time in (0, LATE_TIME))
    expected = engine.simulate(tank, **create_source(LATE_TIME), backend=backend)
    assert has_same_hits(late, expected)
    assert late.hit_time - LATE_TIME == pytest.approx(early.hit_time, abs=1e-3)
    assert late.sensor_paths == expected.sensor_paths != {}


def test_each_request_in_a_batch_has_its_own_wls_delay(tank, backend, address):
    wls_delays = [None, "delta", "exponential", "exponential,delta", "delta,exponential"]
    with Server(tank, address, backend=backend, wls_delay="delta"), Client(address) as client:
        for wls_delay in wls_delays:
            client.send(gensteps=create_point_gensteps(), wls_delay=wls_delay, sensor_paths=False)
        replies = [client.receive() for _ in wls_delays]
    for wls_delay, reply in zip(wls_delays, replies, strict=True):
        expected_delay = wls_delay or "delta"
        assert reply.summary["wls_delay"] == expected_delay
        expected = engine.simulate(
            tank, gensteps=create_point_gensteps(), wls_delay=expected_delay, backend=backend
        )
        assert has_same_hits(reply, expected)
    assert not has_same_hits(replies[1], replies[2])


@pytest.mark.parametrize(("version", "flags"), [(1, 1), (2, 8), (2, 32)])
def test_invalid_flags_are_rejected(version, flags):
    with pytest.raises(engine.InputError, match="flags="):
        protocol.unpack_request(struct.pack("<4sHHQIIQ", b"RLPE", version, 1, 0, 0, flags, 0))


def test_client_sends_the_wls_delay_stored_with_a_genstep_file(tank, address, tmp_path):
    np.save(tmp_path / "genstep.npy", create_point_gensteps())
    (tmp_path / "summary.json").write_text('{"wls_delay": "delta"}')
    with Server(tank, address), Client(address) as client:
        assert client.simulate(gensteps=tmp_path / "genstep.npy").summary["wls_delay"] == "delta"
