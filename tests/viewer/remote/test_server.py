"""Access control, limits and malformed messages, against a server that the tests start."""

import asyncio
import http.client
import logging
import stat
from pathlib import Path

import pytest

aiohttp = pytest.importorskip("aiohttp")

from rayloupe.engine import RayloupeError  # noqa: E402
from rayloupe.viewer.benchmarks.web_client import open_web_client  # noqa: E402
from rayloupe.viewer.remote import flow_control, protocol, session, uploads  # noqa: E402
from rayloupe.viewer.remote.client_stream import Download  # noqa: E402
from rayloupe.viewer.remote.protocol import Key, Resize, pack_message  # noqa: E402
from support.web_app import run_web_app  # noqa: E402
from support.window_scene import VIEW, create_scene_gdml  # noqa: E402

pytestmark = pytest.mark.slow

PUBLIC_URL = "https://hub.example.org/user/me/proxy/8000"
CANVAS = Resize(300, 120, 1.0)
UPGRADE_HEADERS = {
    "Upgrade": "websocket",
    "Connection": "Upgrade",
    "Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA==",
    "Sec-WebSocket-Version": "13",
}


@pytest.fixture(scope="module")
def web_app(egl, tmp_path_factory):
    path = tmp_path_factory.mktemp("server") / "scene.gdml"
    path.write_text(create_scene_gdml())
    with run_web_app(path, VIEW, samples=1, backend="cpu", public_url=PUBLIC_URL) as web_app:
        yield web_app


def request_path(web_app, path, **headers):
    connection = http.client.HTTPConnection("127.0.0.1", web_app.port)
    connection.request("GET", path, headers=headers)
    response = connection.getresponse()
    body = response.read()
    connection.close()
    return response, body


def run_client(url, scenario):
    """Return the result of the coroutine function `scenario`, given a client with a still image."""

    async def run_scenario():
        async with asyncio.timeout(60), open_web_client(url) as client:
            await client.send(CANVAS)
            while not (await client.receive_update()).is_exact:
                pass
            return await scenario(client)

    return asyncio.run(run_scenario())


async def wait_for_disconnection(client):
    with pytest.raises(RayloupeError, match="closed the connection"):
        while True:
            await client.receive()


async def receive_message(client, message_type):
    while not isinstance((result := await client.receive())[0], message_type):
        pass
    return result


@pytest.mark.parametrize("headers", [{}, UPGRADE_HEADERS], ids=["page", "socket"])
def test_client_without_the_token_gets_nothing(web_app, headers, caplog):
    token = web_app.policy.control_token
    paths = ["/", "/?token=", f"/?token={token[:-1]}", f"/?token={token}x", "/?token=%C3%A9", "/x"]
    with caplog.at_level(logging.DEBUG):
        for path in paths:
            response, body = request_path(web_app, path, **headers)
            assert (response.status, len(body) < 60) == (403, True), path
        assert request_path(web_app, f"/?token={token}", **headers)[0].status in (101, 200)
    assert token[:-1] not in caplog.text


@pytest.mark.parametrize(
    ("path", "headers", "status"),
    [
        ("/", {"Host": "localhost:9000", "Origin": "http://localhost:9000"}, 101),
        ("/", {"Host": "localhost:9000", "Origin": "http://localhost:9001"}, 403),
        ("/", {"Origin": "https://other.example.org"}, 403),
        ("/", {"Origin": "null"}, 403),
        ("/", {"Origin": "http://["}, 403),
        ("/", {"Host": "other.example.org", "Origin": "http://other.example.org"}, 403),
        ("/", {"Host": "hub.example.org", "Origin": "https://hub.example.org"}, 101),
        ("/user/me/proxy/8000/", {"Origin": "https://hub.example.org"}, 101),
        ("/client.js", {}, 404),
    ],
)
def test_host_origin_and_path_are_checked(web_app, path, headers, status):
    path = f"{path}?token={web_app.policy.control_token}"
    assert request_path(web_app, path, **UPGRADE_HEADERS | headers)[0].status == status


def test_page_is_static_and_leaks_no_token(web_app):
    tokens = web_app.policy.control_token, web_app.policy.watch_token
    (response, page), (_, watch_page) = (request_path(web_app, f"/?token={t}") for t in tokens)
    assert page == watch_page and b"scene.gdml" not in page
    assert response.headers["Referrer-Policy"] == "no-referrer"
    assert response.headers["Content-Security-Policy"].startswith("default-src 'none'")
    assert "Set-Cookie" not in response.headers


def create_packet(header):
    return len(header).to_bytes(4, "little") + header


MALFORMED_PACKETS = [
    b"",
    "text",
    b"\xff\xff\xff\xff{}",
    bytes(protocol.MAX_PACKET_BYTES + 1),
    create_packet(b'{"type": "eval"}'),
    create_packet(b'{"type": "move", "x": 1e999, "y": 0}'),
    create_packet(b'{"type": "text", "text": "\xff"}'),
    create_packet(b'{"type": "blur", "x": ' + b"[" * 100_000),
    pack_message(Resize(100_000, 100, 1.0)),
    pack_message(protocol.Ack(10**6)),
    pack_message(protocol.UploadChunk("../outside.gdml"), b"data"),
    pack_message(protocol.UploadChunk("/outside.gdml"), b"data"),
]


def test_malformed_message_drops_only_its_client(web_app):
    async def send_malformed_packets(client):
        for packet in MALFORMED_PACKETS:
            async with open_web_client(web_app.url) as other:
                websocket = other.websocket
                await (websocket.send_str if packet == "text" else websocket.send_bytes)(packet)
                await wait_for_disconnection(other)
        await client.send(Resize(310, 120, 1.0))
        while (await client.receive_update()).size != (310, 120):
            pass

    run_client(web_app.url, send_malformed_packets)
    assert web_app.app.notifications.error_text == ""


def test_extreme_canvases_and_input_are_handled(web_app):
    async def send_extremes(client):
        for canvas in (Resize(1, 1, 8.0), Resize(3, 2000, 0.25), Resize(9000, 2, 1.1), CANVAS):
            for message in (
                canvas,
                protocol.Move(-1e6, 1e6),
                protocol.Wheel(1e6, -1e6),
                protocol.Text("\0\U0010ffff"),
                Key("", "\u0130", True, modifiers=frozenset(["ctrl"])),
                protocol.Blur(),
            ):
                await client.send(message)
            while (await client.receive_update()).size != (canvas.width, canvas.height):
                pass

    run_client(web_app.url, send_extremes)
    assert web_app.app.notifications.error_text == ""


def test_watcher_changes_nothing_and_gets_no_files(web_app, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))

    async def control_and_watch(controller):
        view = web_app.view
        async with open_web_client(web_app.watch_url) as watcher:
            await watcher.send(Resize(50, 50, 2.0))
            assert (await watcher.receive_update()).size == (CANVAS.width, CANVAS.height)
            web_app.session.send_download(Download("private.png", b"data"))
            web_app.session.send_clipboard("private")
            for message in (
                Key("KeyO", "o", True),
                protocol.Move(150, 60),
                protocol.Wheel(0, 5),
                protocol.GoToBookmark("missing"),
                protocol.UploadChunk("a.gdml"),
                protocol.UploadEnd(),
                protocol.Ack(10**6),  # ends the connection after the others have been handled
            ):
                await watcher.send(message)
            with pytest.raises(RayloupeError):
                await receive_message(watcher, protocol.DownloadChunk | protocol.Clipboard)
        assert (await receive_message(controller, protocol.DownloadChunk))[1] == b"data"
        assert web_app.call(lambda: web_app.view) == view

    run_client(web_app.url, control_and_watch)
    assert (web_app.app.notifications.error_text, list(tmp_path.iterdir())) == ("", [])


def test_watchers_cannot_lock_the_owner_out(web_app, monkeypatch):
    monkeypatch.setattr(session, "MAX_CLIENTS", 1)

    async def connect_others(_watcher):
        async with open_web_client(web_app.watch_url) as second_watcher:
            await wait_for_disconnection(second_watcher)
        async with open_web_client(web_app.url) as owner:
            return (await owner.receive())[0]

    assert run_client(web_app.watch_url, connect_others).can_control


def test_client_that_acknowledges_nothing_is_dropped(web_app, monkeypatch):
    monkeypatch.setattr(flow_control, "ACK_TIMEOUT_SECONDS", 0.1)

    async def count_packets():
        async with asyncio.timeout(60), open_web_client(web_app.url) as client:
            await client.send(CANVAS)
            return len([packet async for packet in client.websocket])

    assert 2 < asyncio.run(count_packets()) < 20


def test_idle_application_draws_and_sends_nothing(web_app, monkeypatch):
    async def wait_while_idle(client):
        await asyncio.to_thread(web_app.wait_until, lambda: web_app.is_settled)
        with pytest.raises(TimeoutError):
            while True:  # the status bar may follow the exact image
                await asyncio.wait_for(client.receive(), 0.7)
        frames = []
        monkeypatch.setattr(web_app.window, "draw", lambda: frames.append(1))
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(client.websocket.receive(), 0.7)
        return frames

    assert run_client(web_app.url, wait_while_idle) == []


def test_interrupted_download_is_sent_again(web_app):
    data = bytes(range(256)) * 20_000

    async def receive_first_chunk(client):
        web_app.session.send_download(Download("large.mp4", data))
        assert not (await receive_message(client, protocol.DownloadChunk))[0].is_last

    async def receive_file():
        async with open_web_client(web_app.url) as client:
            chunks = [await receive_message(client, protocol.DownloadChunk)]
            while not chunks[-1][0].is_last:
                chunks.append(await receive_message(client, protocol.DownloadChunk))
        return b"".join(payload for _, payload in chunks)

    run_client(web_app.url, receive_first_chunk)
    assert asyncio.run(receive_file()) == data


def test_upload_is_private_limited_and_opened(web_app, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    gdml = create_scene_gdml(block=200).encode()
    monkeypatch.setattr(uploads, "MAX_UPLOAD_BYTES", len(gdml))

    async def upload_files(client):
        errors = []
        for name, chunks in {"large.gdml": [gdml, b" "], "new.gdml": [gdml[:9], gdml[9:]]}.items():
            for chunk in chunks:
                await client.send(protocol.UploadChunk(name), chunk)
                errors.append((await receive_message(client, protocol.UploadAck))[0].error)
            await client.send(protocol.UploadEnd())
        return errors

    errors = run_client(web_app.url, upload_files)
    assert [bool(error) for error in errors] == [False, True, False, False]
    assert f"at most {len(gdml):,} bytes" in errors[1]
    web_app.wait_until(lambda: web_app.app.document.file_name == "new.gdml")
    path = Path(web_app.app.document.geometry.name)
    assert (list(tmp_path.rglob("*.gdml")), path.read_bytes()) == ([path], gdml)
    assert stat.S_IMODE(path.parent.stat().st_mode) == 0o700
