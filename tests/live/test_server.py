import shutil
import socket
import struct
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import pytest
import zmq

from rayloupe import engine
from rayloupe.engine import InputError, MissingRequirementError
from rayloupe.engine.live import listener, protocol
from rayloupe.engine.live import server as server_module
from rayloupe.engine.live.access import make_keys, validate_address
from rayloupe.engine.live.client import Client
from rayloupe.engine.live.protocol import MessageKind, Request
from rayloupe.engine.live.serve_api import serve
from rayloupe.engine.live.server import Server
from rayloupe.engine.live.simulator import BatchSimulator
from support.live_events import (
    TIMEOUT_SECONDS,
    create_cerenkov_gensteps,
    create_photons,
    create_point_gensteps,
    has_same_hits,
    wait_until,
)

LOOPBACK = "tcp://127.0.0.1:*"


def pack_version_1(rows, *, version=1, kind=1, seed=0, event=0, count=None):
    """Pack a message as docs/live.md specifies, independently of the protocol module."""
    count = len(rows) if count is None else count
    return b"RLPE" + struct.pack("<HHQIIQ", version, kind, seed, event, 0, count) + rows.tobytes()


@contextmanager
def open_raw_socket(address, kind=zmq.DEALER, **options):
    with zmq.Context() as context, context.socket(kind) as raw_socket:
        for name, value in ({"linger": 0, "rcvtimeo": 1000 * TIMEOUT_SECONDS} | options).items():
            setattr(raw_socket, name, value)
        raw_socket.connect(address)
        yield raw_socket


def create_source(case, photon_count):
    if case == 0:
        return {"gensteps": create_point_gensteps(photon_count)}
    if case == 1:
        gensteps = [
            create_cerenkov_gensteps(photon_count),
            create_point_gensteps(0),
            create_cerenkov_gensteps(7, x=20),
        ]
        return {"gensteps": np.concatenate(gensteps)}
    if case == 2:
        return {"photons": create_photons(photon_count)}
    if case == 3:
        return {"gensteps": create_point_gensteps(0)}
    return {"photons": create_photons(photon_count % 2)}


def create_mixed_events(count):
    """Return keywords of `simulate` that vary in source, size, seed and event number."""
    return [
        create_source(index % 5, 1 + 37 * index)
        | {"seed": (index % 3) << 62, "event_number": 2**32 - 1 - index // 2}
        for index in range(count)
    ]


def test_batching_does_not_change_hits(tank, backend):
    events = create_mixed_events(30)
    simulator = BatchSimulator(tank, backend=backend, report=pytest.fail)
    for kind in (MessageKind.GENSTEPS, MessageKind.PHOTONS):
        batch = [event for event in events if kind.name.lower() in event]
        requests = [Request(kind, *event.values()) for event in batch]
        for event, result in zip(batch, simulator.simulate_requests(requests), strict=True):
            assert has_same_hits(result, engine.simulate(tank, backend=backend, **event))
    assert simulator.batch_count == 2


def test_concurrent_clients_receive_their_replies_in_order(tank, backend, address):
    events = create_mixed_events(60)
    with Server(tank, address, backend=backend) as server, ThreadPoolExecutor(4) as pool:

        def run_client(first):
            with Client(address) as client:
                for event in events[first::4]:
                    client.send(**event)
                return [client.receive() for _ in range(client.pending)]

        replies = list(pool.map(run_client, range(4)))
    for i, event in enumerate(events):
        assert has_same_hits(
            replies[i % 4][i // 4], engine.simulate(tank, backend=backend, **event)
        )
    assert server.answered == 60 > server.simulator.batch_count
    assert sum(len(reply.hit) for reply in replies[0]) > 1000


@pytest.mark.slow
def test_slow_client_loses_no_replies(tank, backend, address):
    """The reply count exceeds ZeroMQ's default high-water marks."""
    with (
        Server(tank, address, backend=backend) as server,
        open_raw_socket(address, rcvhwm=1) as raw_socket,
    ):
        gensteps = create_point_gensteps(20)
        for number in range(3000):
            raw_socket.send(pack_version_1(gensteps, event=number))
        wait_until(lambda: server.answered == 3000)
        numbers = [protocol.unpack_reply(raw_socket.recv()).summary["event"] for _ in range(3000)]
    assert numbers == list(range(3000))


def test_client_with_unread_replies_is_rejected_without_blocking_others(tank, address, monkeypatch):
    monkeypatch.setattr(server_module, "MAX_QUEUED_REPLY_BYTES", 100_000)
    with Server(tank, address) as server, open_raw_socket(address, rcvhwm=1) as raw_socket:
        for sent_count in range(1, 31):
            raw_socket.send(pack_version_1(create_point_gensteps(3000)))
            wait_until(lambda count=sent_count: server.answered + server.refused == count)
        with Client(address) as client:
            assert len(client.simulate(gensteps=create_point_gensteps()).hit)
        assert sum(b"unread replies" in raw_socket.recv() for _ in range(30)) == server.refused > 0


def test_req_socket_receives_version_1_layout(tank):
    with (
        serve(tank, listen=LOOPBACK) as server,
        open_raw_socket(server.address, zmq.REQ) as raw_socket,
    ):
        raw_socket.send(pack_version_1(create_point_gensteps(), seed=5, event=9))
        reply = raw_socket.recv()
    expected = engine.simulate(tank, gensteps=create_point_gensteps(), seed=5, event_number=9)
    fates = [expected.summary["fates"][fate] for fate in ("AB", "SA", "SD", "MI")] + [0] * 4
    header = pack_version_1(
        np.array(fates, "<u8"), kind=3, seed=5, event=9, count=len(expected.hit)
    )
    sensors = b"".join(struct.pack("<Iiq", *row[:3]) for row in expected.hit_sensor.tolist())
    assert reply == header + expected.hit.tobytes() + sensors


def test_invalid_messages_are_rejected_in_order_without_affecting_the_batch(tank, backend, address):
    valid_frame = pack_version_1(create_point_gensteps())
    not_finite = create_point_gensteps()
    not_finite[0, 1, 0] = np.nan
    frames_by_reason = {
        "does not begin with a header": [b""],
        "of 40 bytes": [bytes(40)],
        "version 3": [pack_version_1(create_point_gensteps(), version=3)],
        "kind must be 1 or 2": [pack_version_1(create_point_gensteps(), kind=3)],
        "127 bytes, expected 128": [valid_frame[:-1]],
        "18,446,744,073,709,551,615 rows": [
            pack_version_1(create_point_gensteps(), count=2**64 - 1)
        ],
        "one frame": [valid_frame, valid_frame],
        "genstep 0: it has a value that is not a finite": [pack_version_1(not_finite)],
        "photon 0: its direction is zero": [pack_version_1(0 * create_photons(3), kind=2)],
        "outside the world": [pack_version_1(create_cerenkov_gensteps(5, x=1e9))],
        "the limit is 1,000": [pack_version_1(create_point_gensteps(1001))],
    }
    messages = []
    expected = engine.simulate(tank, gensteps=create_point_gensteps(), backend=backend)
    server = Server(tank, address, backend=backend, max_photons=1000, report=messages.append)
    with open_raw_socket(address) as raw_socket:
        for frames in frames_by_reason.values():
            raw_socket.send_multipart(frames)
            raw_socket.send(valid_frame)
        with server:
            for reason in frames_by_reason:
                with pytest.raises(InputError, match=reason):
                    protocol.unpack_reply(raw_socket.recv())
                assert (
                    protocol.unpack_reply(raw_socket.recv()).hit.tobytes() == expected.hit.tobytes()
                )
    for reason, message in zip(frames_by_reason, messages, strict=True):
        assert reason in message


def test_invalid_photons_are_counted_per_event(tank, backend):
    partly_outside = np.concatenate(
        [create_cerenkov_gensteps(5, x=1e9), create_cerenkov_gensteps(9)]
    )
    requests = [
        Request(MessageKind.GENSTEPS, create_point_gensteps(), seed=0, event_number=0),
        Request(MessageKind.GENSTEPS, partly_outside, seed=0, event_number=1),
    ]
    messages = []
    simulator = BatchSimulator(tank, backend=backend, report=messages.append)
    results = simulator.simulate_requests(requests)
    assert [event.summary["fates"].get("INVALID") for event in results] == [None, 5]
    assert {message[:8] for message in messages} == {"event 1:"}


def test_disconnection_and_oversized_request_are_reported(tank, address, monkeypatch):
    monkeypatch.setattr(listener, "MAX_REQUEST_BYTES", 1000)
    messages = []
    with Server(tank, address, report=messages.append) as server:
        with socket.socket(socket.AF_UNIX) as broken_socket:
            broken_socket.connect(address.removeprefix("ipc://"))
            broken_socket.sendall(b"\xff" + bytes(5))
        wait_until(lambda: any("client disconnected" in message for message in messages))
        messages.clear()
        with Client(address) as client, pytest.raises(MissingRequirementError, match="1 event"):
            client.simulate(photons=create_photons(100))
        wait_until(lambda: any("client disconnected" in message for message in messages))
        with Client(address) as client:
            assert len(client.simulate(gensteps=create_point_gensteps()).hit)
    assert server.answered == 1


def test_disconnection_before_reply_is_reported(tank, address):
    messages = []
    with ExitStack() as resources:

        def close_client(_event):
            resources.close()
            wait_until(lambda: server._listener._monitor.poll(0))

        server = Server(tank, address, report=messages.append, on_event=close_client)
        resources.enter_context(Client(address)).send(gensteps=create_point_gensteps())
        with server:
            wait_until(lambda: messages)
    assert server.answered == 1
    assert "client disconnected before the reply" in messages[0]


def test_client_times_out_without_server(address):
    with pytest.raises(MissingRequirementError, match="no server answered"):
        Client(address, timeout=0.05)


@pytest.mark.parametrize(
    "address",
    ["tcp://*:1", "tcp://0.0.0.0:1", "tcp://[::]:1", "tcp://eth0:1", "tcp://127.0.0.1.example:1"],
)
def test_non_local_address_requires_keys(address):
    with pytest.raises(InputError, match="needs --keys"):
        validate_address(address, has_keys=False)
    assert validate_address(address, has_keys=True) == address


@pytest.mark.parametrize("address", ["", "7254", "udp://a:1", "tcp://a:99999", "tcp://a:1;b:2"])
def test_malformed_address_is_rejected(address):
    with pytest.raises(InputError, match="must be tcp"):
        validate_address(address, has_keys=True)


def test_server_accepts_only_authorized_keys(tank, tmp_path):
    server_keys = tmp_path / "server"
    other_keys = tmp_path / "other"
    messages = []
    make_keys(server_keys)
    make_keys(other_keys)
    shutil.copy(server_keys / "server.public", other_keys)
    assert (server_keys / "server.secret").stat().st_mode & 0o077 == 0
    with pytest.raises(InputError, match="already contains keys"):
        make_keys(server_keys)
    with Server(tank, LOOPBACK, keys=server_keys, report=messages.append) as server:
        for keys in (None, other_keys):
            with pytest.raises(InputError, match="handshake failed"):
                Client(server.address, keys=keys)
        wait_until(lambda: any("handshake" in message for message in messages))
        with Client(server.address, keys=server_keys) as client:
            assert len(client.simulate(gensteps=create_point_gensteps()).hit)
    key = (other_keys / "client.public").read_bytes()
    (server_keys / "other.public").write_bytes(b"\xef\xbb\xbf" + key.replace(b"\n", b"\r\n"))
    with (
        Server(tank, LOOPBACK, keys=server_keys) as server,
        Client(server.address, keys=other_keys) as client,
    ):
        assert len(client.simulate(gensteps=create_point_gensteps()).hit)


def test_server_replaces_only_a_stale_socket_file(tank, address):
    path = Path(address.removeprefix("ipc://"))
    path.write_text("notes")
    with pytest.raises(InputError, match="not a socket"):
        Server(tank, address)
    assert path.read_text() == "notes"
    path.unlink()
    with socket.socket(socket.AF_UNIX) as stale_socket:
        stale_socket.bind(str(path))
    with Server(tank, address), pytest.raises(InputError, match="in use"):
        Server(tank, address)
    assert not path.exists()
