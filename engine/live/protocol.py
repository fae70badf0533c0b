"""Encoding and decoding of requests and replies. docs/live.md specifies the protocol."""

import struct
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..core.arrays import Array
from ..core.errors import InputError
from ..events.event import FORMAT_VERSION, Event, count_photons
from ..events.origins import GenstepArray, get_origin
from ..optics.fates import FATES, label_fate_counts
from ..optics.physics import WLS_DELAYS, format_wls_delay, parse_wls_delay
from ..optics.sources.gensteps import to_float32_gensteps
from ..optics.sources.photons import to_float32_photons

MAGIC = b"RLPE"
VERSION = 2
HEADER_STRUCT = struct.Struct("<4sHHQIIQ")
MAX_REQUEST_BYTES = 256 << 20
PHOTON_DTYPE = np.dtype(("<f4", (4, 4)))
GENSTEP_DTYPE = np.dtype(("<f4", (6, 4)))
ORIGIN_DTYPE = np.dtype(("<f8", (4,)))
HIT_TIME_DTYPE = np.dtype("<f8")
_SENSOR_FIELDS = [("event", "<u4"), ("copy", "<i4"), ("placement", "<i8")]
# The arrays that follow the fates in a reply, for each version.
HIT_DTYPES: dict[int, dict[str, np.dtype]] = {
    1: {"hit": PHOTON_DTYPE, "hit_sensor": np.dtype(_SENSOR_FIELDS)},
    2: {
        "hit": PHOTON_DTYPE,
        "hit_sensor": np.dtype([*_SENSOR_FIELDS, ("index", "<i8")]),
        "hit_time": HIT_TIME_DTYPE,
    },
}
FATE_COUNTS_STRUCT = struct.Struct(f"<{len(FATES)}Q")

# The header's flags, from version 2.
HAS_ORIGINS = 1 << 0
HAS_SENSOR_PATHS = 1 << 1  # in a request: the reply must have them
HAS_WLS_DELAY = 1 << 2
WLS_MASK_SHIFT = 3
WLS_FLAGS: dict[str | None, int] = {None: 0} | {
    wls_delay: HAS_WLS_DELAY | mask << WLS_MASK_SHIFT for mask, wls_delay in enumerate(WLS_DELAYS)
}
WLS_DELAY_BY_FLAGS = {flags: wls_delay for wls_delay, flags in WLS_FLAGS.items()}

Frame: TypeAlias = bytes | memoryview


class MessageKind(IntEnum):
    GENSTEPS = 1
    PHOTONS = 2
    HITS = 3
    REJECTION = 4


class Header(NamedTuple):
    version: int
    kind: int
    seed: int
    event_number: int
    flags: int
    row_count: int

    def pack(self) -> bytes:
        try:
            return HEADER_STRUCT.pack(MAGIC, *self)
        except struct.error as error:
            raise InputError(
                "seed and event_number must be unsigned integers of 64 and 32 bits, "
                f"got seed={self.seed}, event_number={self.event_number}"
            ) from error

    @property
    def wls_delay(self) -> str | None:
        return WLS_DELAY_BY_FLAGS[self.flags & ~(HAS_ORIGINS | HAS_SENSOR_PATHS)]


@dataclass(frozen=True)
class Request:
    kind: MessageKind
    rows: Array  # gensteps (G, 6, 4), with any origins attached, or photons (N, 4, 4)
    seed: int
    event_number: int
    wls_delay: str | None = None  # None selects the server's default
    needs_sensor_paths: bool = False
    version: int = VERSION  # the reply uses the same version

    @cached_property
    def photon_count(self) -> int:
        if self.kind == MessageKind.PHOTONS:
            return len(self.rows)
        return count_photons(self.rows)


def normalize_wls_delay(wls_delay: str) -> str:
    """Validate `wls_delay`, and return its spelling in WLS_FLAGS."""
    return format_wls_delay(parse_wls_delay(wls_delay))


def _read_header(frame: Frame, *expected_kinds: MessageKind) -> Header:
    if len(frame) < HEADER_STRUCT.size or frame[: len(MAGIC)] != MAGIC:
        raise InputError(f"a message of {len(frame):,} bytes does not begin with a header")
    header = Header(*HEADER_STRUCT.unpack_from(frame)[1:])
    if not 1 <= header.version <= VERSION:
        raise InputError(
            f"a message has version {header.version}; the supported versions are 1 to {VERSION}"
        )
    if header.kind not in expected_kinds:
        kinds = " or ".join(map(str, expected_kinds))
        raise InputError(f"a message's kind must be {kinds}, got {header.kind}")
    has_valid_flags = (header.flags & ~(HAS_ORIGINS | HAS_SENSOR_PATHS)) in WLS_DELAY_BY_FLAGS
    if not has_valid_flags or (header.version == 1 and header.flags):
        raise InputError(f"flags={header.flags:#x} is not valid in version {header.version}")
    return header


def _read_arrays(
    frame: Frame, start: int, count: int, *dtypes: np.dtype, has_trailer: bool = False
) -> list[Array]:
    """Return `count` rows of each of `dtypes`, which follow one another from byte `start`."""
    size = start + count * sum(dtype.itemsize for dtype in dtypes)
    if len(frame) < size or (len(frame) > size and not has_trailer):
        raise InputError(f"a message of {count:,} rows has {len(frame):,} bytes, expected {size:,}")
    arrays = []
    for dtype in dtypes:
        arrays.append(np.frombuffer(frame, dtype, count, start))
        start += count * dtype.itemsize
    return arrays


def _split_origins(request: Request) -> tuple[Array, Array | None]:
    """Return the float32 rows of `request`, and their (N, 4) float64 origins if it has any."""
    rows = request.rows
    if request.kind == MessageKind.PHOTONS:
        return to_float32_photons(rows), None if rows.dtype == np.float32 else rows[:, 0]
    return rows, get_origin(rows) if isinstance(rows, GenstepArray) else None


def pack_request(request: Request) -> bytes:
    rows, origins = _split_origins(request)
    arrays = [np.ascontiguousarray(rows, "<f4")]
    flags = WLS_FLAGS[request.wls_delay] | HAS_SENSOR_PATHS * request.needs_sensor_paths
    if origins is not None:
        arrays.append(np.ascontiguousarray(origins, "<f8"))
        flags |= HAS_ORIGINS
    if HEADER_STRUCT.size + sum(array.nbytes for array in arrays) > MAX_REQUEST_BYTES:
        raise InputError(f"a request must be under {MAX_REQUEST_BYTES >> 20} MiB")
    header = Header(VERSION, request.kind, request.seed, request.event_number, flags, len(rows))
    return b"".join([header.pack(), *(array.data for array in arrays)])


def unpack_request(frame: Frame) -> Request:
    header = _read_header(frame, MessageKind.GENSTEPS, MessageKind.PHOTONS)
    dtypes = [GENSTEP_DTYPE if header.kind == MessageKind.GENSTEPS else PHOTON_DTYPE]
    if header.flags & HAS_ORIGINS:
        dtypes.append(ORIGIN_DTYPE)
    rows, *origins = _read_arrays(frame, HEADER_STRUCT.size, header.row_count, *dtypes)
    if origins and header.kind == MessageKind.GENSTEPS:
        rows = to_float32_gensteps(rows, origins[0])
    elif origins:
        with np.errstate(invalid="ignore"):  # integer bits can look like a signalling NaN
            rows = rows.astype(np.float64)
        rows[:, 0] = origins[0]
    return Request(
        MessageKind(header.kind),
        rows,
        header.seed,
        header.event_number,
        header.wls_delay,
        bool(header.flags & HAS_SENSOR_PATHS),
        header.version,
    )


def pack_hits(event: Event, request: Request) -> bytes:
    flags = HAS_SENSOR_PATHS * request.needs_sensor_paths
    if request.version > 1:
        flags |= WLS_FLAGS[event.summary["wls_delay"]]
    header = Header(
        request.version, MessageKind.HITS, request.seed, request.event_number, flags, len(event.hit)
    )
    parts: list[Frame] = [
        header.pack(),
        FATE_COUNTS_STRUCT.pack(*[event.summary["fates"].get(fate, 0) for fate in FATES]),
    ]
    for name, dtype in HIT_DTYPES[request.version].items():
        array = getattr(event, name)
        if dtype.names and dtype != array.dtype:
            array = array[list(dtype.names)].astype(dtype)
        parts.append(array.data)
    if request.needs_sensor_paths and len(event.hit) and event.get_paths:
        paths = event.get_paths(np.unique(event.hit_sensor["index"]))
        parts.append(("\0".join(paths) + "\0").encode())
    return b"".join(parts)


def pack_rejection(reason: str, request: Request | None) -> bytes:
    """Encode a rejection. That of an unreadable request has version 1, which all clients read."""
    text = reason.encode()
    header = Header(1, MessageKind.REJECTION, seed=0, event_number=0, flags=0, row_count=len(text))
    if request:
        header = header._replace(
            version=request.version, seed=request.seed, event_number=request.event_number
        )
    return header.pack() + text


def _decode_sensor_paths(trailer: bytes, hit_sensor: Array, indices: Array) -> list[str]:
    """Return the paths of `indices`. `trailer` has one for each distinct index in `hit_sensor`."""
    paths = trailer.decode().split("\0")
    rows = np.searchsorted(np.unique(hit_sensor["index"]), indices)
    return [paths[row] for row in rows.tolist()]


def unpack_reply(frame: Frame) -> Event:
    """Return the event in a reply, or raise InputError if the reply is a rejection."""
    header = _read_header(frame, MessageKind.HITS, MessageKind.REJECTION)
    if header.kind == MessageKind.REJECTION:
        reason = str(frame[HEADER_STRUCT.size :], "utf-8", "replace")
        raise InputError(f"the server rejected the request: {reason}")
    dtypes = HIT_DTYPES[header.version]
    start = HEADER_STRUCT.size + FATE_COUNTS_STRUCT.size
    has_paths = bool(header.flags & HAS_SENSOR_PATHS)
    columns = _read_arrays(frame, start, header.row_count, *dtypes.values(), has_trailer=has_paths)
    arrays = dict(zip(dtypes, columns, strict=True))
    fates = label_fate_counts(FATE_COUNTS_STRUCT.unpack_from(frame, HEADER_STRUCT.size))
    summary: dict[str, Any] = {
        "format": FORMAT_VERSION,
        "seed": header.seed,
        "event": header.event_number,
        "photons": sum(fates.values()),
        "fates": fates,
        "wls_delay": header.wls_delay,
    }
    get_paths = None
    if has_paths:
        trailer = bytes(frame[start + sum(column.nbytes for column in columns) :])
        get_paths = partial(_decode_sensor_paths, trailer, arrays["hit_sensor"])
    return Event.from_arrays(arrays, summary, get_paths=get_paths)
