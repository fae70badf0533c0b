"""A Python client of `rayloupe view --web`, and a relay that models a slow link."""

import asyncio
import io
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import msgspec
import numpy as np
from PIL import Image

from ...engine import RayloupeError
from ...engine.core.arrays import Array
from ...engine.core.optional_imports import require_extra
from ..remote import protocol

with require_extra("web", "the browser benchmark needs aiohttp and simplejpeg"):
    import aiohttp
    import simplejpeg

RELAY_CHUNK_BYTES = 8192

_decoder: msgspec.json.Decoder[protocol.ServerMessage] = msgspec.json.Decoder(
    protocol.ServerMessage
)


def decode_patches(update: protocol.Update, payload: bytes) -> list[Array]:
    """Return the (H, W, 3) image of each patch, before it is enlarged."""
    images = []
    file = io.BytesIO(payload)
    for patch in update.patches:
        data = file.read(patch.byte_count)
        if patch.format == "jpeg":
            images.append(simplejpeg.decode_jpeg(data))
        else:
            images.append(np.asarray(Image.open(io.BytesIO(data)).convert("RGB")))
    return images


class WebClient:
    """Like client.js, it acknowledges an update once it has decoded it."""

    def __init__(self, websocket: aiohttp.ClientWebSocketResponse) -> None:
        self.websocket = websocket

    async def send(self, message: protocol.Message, payload: bytes = b"") -> None:
        await self.websocket.send_bytes(protocol.pack_message(message, payload))

    async def receive(self) -> tuple[protocol.ServerMessage, bytes]:
        """Return the next message and its payload."""
        packet = await self.websocket.receive()
        if packet.type is not aiohttp.WSMsgType.BINARY:
            raise RayloupeError("the server closed the connection")
        header, payload = protocol.split_packet(packet.data)
        message = _decoder.decode(header)
        if isinstance(message, protocol.Update):
            await asyncio.to_thread(decode_patches, message, payload)
        if isinstance(message, protocol.Sequenced):
            await self.send(protocol.Ack(message.sequence))
        return message, payload

    async def receive_update(self) -> protocol.Update:
        while not isinstance(message := (await self.receive())[0], protocol.Update):
            pass
        return message


@asynccontextmanager
async def open_web_client(url: str) -> AsyncIterator[WebClient]:
    async with (
        aiohttp.ClientSession() as session,
        session.ws_connect(url, max_msg_size=0) as websocket,
    ):
        yield WebClient(websocket)


async def _forward_stream(
    reader: asyncio.StreamReader, writer: asyncio.StreamWriter, bits_per_second: float, delay: float
) -> None:
    """Copy a stream through an unlimited queue, so that sending too fast shows as latency."""
    queue: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue()

    async def read_chunks() -> None:
        link_free_time = 0.0
        with suppress(OSError):
            while chunk := await reader.read(RELAY_CHUNK_BYTES):
                start_time = max(link_free_time, time.perf_counter())
                link_free_time = start_time + 8 * len(chunk) / bits_per_second
                queue.put_nowait((link_free_time + delay, chunk))
        queue.put_nowait((0.0, b""))

    async def write_chunks() -> None:
        while (item := await queue.get())[1]:
            await asyncio.sleep(item[0] - time.perf_counter())
            if not writer.is_closing():
                writer.write(item[1])
        writer.close()

    await asyncio.gather(read_chunks(), write_chunks())


@asynccontextmanager
async def open_relay(port: int, bits_per_second: float, round_trip: float) -> AsyncIterator[int]:
    """Yield a loopback port that forwards to `port`, with a `round_trip` in seconds."""
    connections: list[asyncio.Future[tuple[None, None]]] = []

    async def forward(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        server_reader, server_writer = await asyncio.open_connection("127.0.0.1", port)
        link = bits_per_second, round_trip / 2
        connections.append(
            asyncio.gather(
                _forward_stream(reader, server_writer, *link),
                _forward_stream(server_reader, writer, *link),
            )
        )

    server = await asyncio.start_server(forward, "127.0.0.1", 0)
    try:
        yield server.sockets[0].getsockname()[1]
    finally:
        server.close()
    await asyncio.gather(*connections)
