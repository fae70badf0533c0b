"""The messages between the application and client.js, over a WebSocket or a Jupyter comm.

A packet is the length of its header as a little-endian uint32, the header in JSON, and a payload.
The application serves the script itself, so both sides are always of the same release.
"""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

LENGTH_BYTES = 4
MAX_PACKET_BYTES = 1 << 20  # from a client
MAX_TEXT_LENGTH = 1 << 16
MAX_SIDE = 16384  # pixels

Modifiers = frozenset[Literal["ctrl", "shift", "alt"]]
_Coordinate = Annotated[float, Meta(ge=-1e6, le=1e6)]
_Side = Annotated[int, Meta(ge=0, le=MAX_SIDE)]
_Name = Annotated[str, Meta(max_length=64)]
_Text = Annotated[str, Meta(max_length=MAX_TEXT_LENGTH)]


class ProtocolError(Exception):
    """A client sent a packet that client.js never sends."""


class Message(Struct, tag=str.lower, frozen=True):
    pass


class Ack(Message, frozen=True):
    """The client has finished with the `Sequenced` message that has this number."""

    sequence: int


class Resize(Message, frozen=True):
    """The size of the client's canvas in pixels, which is zero while it is not visible."""

    width: _Side
    height: _Side
    pixel_ratio: Annotated[float, Meta(ge=0.25, le=8)]


class Move(Message, frozen=True):
    """The cursor's position in pixels of the frame. `serial` returns in `Update.input_serial`."""

    x: _Coordinate
    y: _Coordinate
    serial: Annotated[int, Meta(ge=0, le=1 << 53)] = 0


class Leave(Message, frozen=True):
    """The cursor has left the canvas."""


class Blur(Message, frozen=True):
    """The client has lost the focus, so it will not report the release of any key or button."""


class Button(Message, frozen=True):
    button: Literal["left", "right", "middle"]
    is_down: bool
    modifiers: Modifiers = frozenset()


class Wheel(Message, frozen=True):
    """A scroll in wheel notches, positive to the left and upwards. A pinch scrolls no panel."""

    x: _Coordinate
    y: _Coordinate
    is_pinch: bool = False


class Key(Message, frozen=True):
    """`code` and `key` are those of a DOM KeyboardEvent."""

    code: _Name
    key: _Name
    is_down: bool
    is_repeat: bool = False
    modifiers: Modifiers = frozenset()


class Text(Message, frozen=True):
    text: _Text


class Paste(Message, frozen=True):
    text: _Text


class GoToBookmark(Message, frozen=True):
    name: _Text


class UploadChunk(Message, frozen=True):
    """Appends the payload to the file at the relative `path` of the current upload."""

    path: Annotated[str, Meta(max_length=1024)]


class UploadEnd(Message, frozen=True):
    """Opens the files and directories of the current upload, or discards them."""

    is_complete: bool = True


InputMessage = Move | Leave | Blur | Button | Wheel | Key | Text | Paste | GoToBookmark
ClientMessage = Ack | Resize | InputMessage | UploadChunk | UploadEnd


class Hello(Message, frozen=True):
    can_control: bool
    max_upload_bytes: int
    max_upload_files: int


class Status(Message, frozen=True):
    title: str = "rayloupe"
    cursor: str = "default"  # a CSS cursor
    is_editing_text: bool = False


class Clipboard(Message, frozen=True):
    text: str


class UploadAck(Message, frozen=True):
    """An UploadChunk has been written, unless `error` gives the cause of the upload's failure."""

    error: str = ""


class End(Message, frozen=True):
    """The application has quit, so the client must not reconnect."""


class Sequenced(Message, frozen=True):
    """The base of the messages that the client acknowledges, in order."""

    sequence: int


class Probe(Sequenced, frozen=True):
    """Measures the round-trip time."""


class Patch(Struct, frozen=True):
    """An image that covers a rectangle of the frame when it is enlarged by `scale`."""

    left: int
    top: int
    width: int
    height: int
    scale: int
    format: Literal["jpeg", "webp"]  # WebP is lossless
    byte_count: int


class Update(Sequenced, frozen=True):
    """The payload is the image of each patch. With `is_exact`, no lossy pixel then remains."""

    size: tuple[int, int]
    patches: list[Patch]
    is_exact: bool
    input_serial: int


class DownloadChunk(Sequenced, frozen=True):
    name: str
    is_last: bool


ServerMessage = Hello | Status | Clipboard | UploadAck | End | Probe | Update | DownloadChunk


def pack_message(message: Message, *payloads: bytes) -> bytes:
    header = msgspec.json.encode(message)
    return b"".join((len(header).to_bytes(LENGTH_BYTES, "little"), header, *payloads))


def split_packet(packet: bytes) -> tuple[bytes, bytes]:
    """Return the header and the payload."""
    header_end = LENGTH_BYTES + int.from_bytes(packet[:LENGTH_BYTES], "little")
    return packet[LENGTH_BYTES:header_end], packet[header_end:]


_client_decoder: msgspec.json.Decoder[ClientMessage] = msgspec.json.Decoder(ClientMessage)


def unpack_client_message(packet: bytes) -> tuple[ClientMessage, bytes]:
    """Return the message and the payload of a client's packet, or raise ProtocolError."""
    if len(packet) > MAX_PACKET_BYTES:
        raise ProtocolError(f"a packet has {len(packet)} bytes, more than {MAX_PACKET_BYTES}")
    header, payload = split_packet(packet)
    try:
        return _client_decoder.decode(header), payload
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise ProtocolError(str(error)) from error
