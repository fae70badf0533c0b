"""The HTTP and WebSocket server, which runs in a thread beside the frame loop."""

import asyncio
import base64
import hashlib
import logging
import socket
import ssl
import threading
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path

from ...engine import InputError
from ...engine.core.optional_imports import require_extra
from ...engine.live.access import is_loopback
from .access import AccessPolicy, format_host
from .flow_control import ACK_TIMEOUT_SECONDS
from .protocol import MAX_PACKET_BYTES
from .session import Session

with require_extra("web", "--web needs aiohttp"):
    from aiohttp import WSCloseCode, WSMsgType, web

SHUTDOWN_TIMEOUT_SECONDS = 0.5
COMMON_HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Opener-Policy": "same-origin",
}


def _create_page() -> tuple[str, str]:
    """Return the page and its content security policy. It needs no second request."""
    directory = Path(__file__).parent
    script = (directory / "client.js").read_text() + "\nmountPage();\n"
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = (
        f"default-src 'none'; script-src 'sha256-{digest}'; connect-src 'self'; img-src data:; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    )
    return (directory / "page.html").read_text().replace("SCRIPT", script), policy


class _WebSocketTransport:
    """Lets a ClientStream's thread use a WebSocket of the event loop."""

    def __init__(self, websocket: web.WebSocketResponse) -> None:
        self._websocket = websocket
        self._loop = asyncio.get_running_loop()
        self.is_closed = asyncio.Event()

    def send(self, packet: bytes) -> None:
        try:
            sending = self._websocket.send_bytes(packet)
            asyncio.run_coroutine_threadsafe(sending, self._loop).result(ACK_TIMEOUT_SECONDS)
        except (RuntimeError, CancelledError) as error:  # the event loop has stopped
            raise ConnectionError from error

    def close(self) -> None:
        with suppress(RuntimeError):
            self._loop.call_soon_threadsafe(self.is_closed.set)


class _RequestHandler:
    def __init__(self, session: Session, policy: AccessPolicy) -> None:
        self._session = session
        self._policy = policy
        self._page, self._content_policy = _create_page()

    async def handle_request(self, request: web.BaseRequest) -> web.StreamResponse:
        policy = self._policy
        role = policy.get_role(request.query.get("token", ""))
        if role is None:
            return _reject_request(403, "Open the complete URL that rayloupe printed.")
        headers = request.headers
        if not policy.are_headers_allowed(headers.get("Host", ""), headers.get("Origin")):
            return _reject_request(403, "Unknown Host or Origin. A proxy needs --public-url.")
        if request.method != "GET" or not policy.is_path_served(request.rel_url.raw_path):
            return _reject_request(404, "Not found.")
        # Frames are compressed already.
        websocket = web.WebSocketResponse(max_msg_size=MAX_PACKET_BYTES, compress=False)
        if websocket.can_prepare(request):
            await websocket.prepare(request)
            await self._serve_client(websocket, can_control=role == "control")
            return websocket
        page_headers = COMMON_HEADERS | {"Content-Security-Policy": self._content_policy}
        return web.Response(text=self._page, content_type="text/html", headers=page_headers)

    async def _serve_client(self, websocket: web.WebSocketResponse, *, can_control: bool) -> None:
        transport = _WebSocketTransport(websocket)
        client = self._session.connect(transport, can_control=can_control)
        if client is None:
            await websocket.close(code=WSCloseCode.TRY_AGAIN_LATER)
            return

        async def receive_packets() -> None:
            try:
                async for message in websocket:
                    is_binary = message.type is WSMsgType.BINARY
                    self._session.receive(client, message.data if is_binary else b"")
            finally:
                transport.is_closed.set()

        receiver = asyncio.create_task(receive_packets())
        try:
            await transport.is_closed.wait()
        finally:
            self._session.disconnect(client)
            await websocket.close()
            await receiver


def _reject_request(status: int, text: str) -> web.Response:
    return web.Response(status=status, text=text, headers=COMMON_HEADERS)


def create_tls_context(
    host: str, certificate: str | PathLike[str] | None, private_key: str | PathLike[str] | None
) -> ssl.SSLContext | None:
    """Return the context for `certificate`. Without one, `host` must be a loopback address."""
    if certificate is None:
        if private_key is not None:
            raise InputError("--private-key needs --certificate")
        if not is_loopback(host):
            raise InputError(
                f"{host} is not a loopback address, so it needs TLS: give --certificate, "
                "or keep the default address and connect through `ssh -L`"
            )
        return None
    paths = [Path(path).expanduser() for path in (certificate, private_key or certificate)]
    for path in paths:
        path.open().close()  # OpenSSL's error would not name the file
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(paths[0], paths[1])
    except ssl.SSLError as error:
        raise InputError(
            f"{paths[0]} and {paths[1]} must be a PEM certificate and its private key ({error})"
        ) from error
    return context


def create_listener(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family)
    except OSError as error:
        reason = str(error.strerror).partition(" (")[0]
        raise InputError(f"cannot listen at {format_host(host)}:{port}: {reason}") from error


@contextmanager
def run_server(
    listener: socket.socket, session: Session, policy: AccessPolicy, tls: ssl.SSLContext | None
) -> Iterator[None]:
    """Serve the page and the clients of `session` for the duration of the block."""
    handler = _RequestHandler(session, policy)
    # aiohttp's messages quote the request, with its token, and any local user can cause them.
    logger = logging.Logger("rayloupe.server", logging.CRITICAL + 1)
    loop = asyncio.new_event_loop()
    stop_event = asyncio.Event()

    async def serve() -> None:
        server = web.Server(handler.handle_request, access_log=None, logger=logger)
        runner = web.ServerRunner(server, shutdown_timeout=SHUTDOWN_TIMEOUT_SECONDS)
        await runner.setup()
        await web.SockSite(runner, listener, ssl_context=tls).start()
        await stop_event.wait()
        await runner.cleanup()

    def run_loop() -> None:
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            runner.run(serve())

    thread = threading.Thread(target=run_loop, name="web server", daemon=True)
    thread.start()
    try:
        yield
    finally:
        loop.call_soon_threadsafe(stop_event.set)
        thread.join(3 * SHUTDOWN_TIMEOUT_SECONDS)
