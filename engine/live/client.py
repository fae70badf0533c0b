"""The client of `rayloupe serve` and `rayloupe view --listen`."""

from contextlib import ExitStack
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np

from ..core.arrays import Array, to_host_array
from ..core.errors import InputError, MissingRequirementError
from ..events.event import Event
from ..optics.physics import find_wls_delay
from ..optics.sources.gensteps import to_float32_gensteps
from ..storage.input_files import read_npy
from .access import DEFAULT_ADDRESS, DirectoryLike, read_key, validate_address
from .protocol import MessageKind, Request, normalize_wls_delay, pack_request, unpack_reply
from .zeromq import HANDSHAKE_FAILURES, receive_monitor_event, zmq

# The disconnection event can arrive before replies that the server sent earlier.
LAST_REPLY_TIMEOUT_MS = 200


def _read_source(gensteps: Any, genstep_origin: Any, photons: Any) -> tuple[MessageKind, Array]:
    if (gensteps is None) == (photons is None):
        raise InputError("pass exactly one of gensteps and photons")
    if gensteps is not None:
        return MessageKind.GENSTEPS, to_float32_gensteps(gensteps, genstep_origin)
    if genstep_origin is not None:
        raise InputError("genstep_origin needs gensteps; pass photons as float64 instead")
    if isinstance(photons, str | PathLike):
        return MessageKind.PHOTONS, read_npy(Path(photons).expanduser())
    return MessageKind.PHOTONS, np.asarray(to_host_array(photons))


class Client:
    """A connection to a server, and a context manager that closes it. It is not thread-safe.

    Args:
        address: The server's address: tcp://HOST:PORT or ipc://PATH.
        keys: A directory with server.public, client.public and client.secret.
        timeout: Seconds to wait for the connection. Replies have no timeout: `receive` waits while
            the server stays connected.

    Attributes:
        pending: The number of events sent whose replies have not been received.
    """

    def __init__(
        self,
        address: str = DEFAULT_ADDRESS,
        *,
        keys: DirectoryLike | None = None,
        timeout: float = 10,
    ) -> None:
        self.address = validate_address(address, has_keys=keys is not None)
        self.pending = 0
        self._is_disconnected = False
        with ExitStack() as resources:
            context = zmq.Context()
            resources.callback(context.destroy, linger=0)
            self._socket = context.socket(zmq.DEALER)
            self._socket.hwm = 0
            self._socket.tcp_keepalive = 1
            self._socket.ipv6 = "[" in self.address
            self._monitor = self._socket.get_monitor_socket(
                zmq.Event.HANDSHAKE_SUCCEEDED | zmq.Event.DISCONNECTED | HANDSHAKE_FAILURES
            )
            resources.callback(self._socket.disable_monitor)
            self._poller = zmq.Poller()
            self._poller.register(self._socket, zmq.POLLIN)
            self._poller.register(self._monitor, zmq.POLLIN)
            self._connect(keys, timeout)
            self._resources = resources.pop_all()

    def _connect(self, keys: DirectoryLike | None, timeout: float) -> None:
        try:
            if keys is not None:
                self._socket.curve_serverkey = read_key(keys, "server.public")
                self._socket.curve_publickey = read_key(keys, "client.public")
                self._socket.curve_secretkey = read_key(keys, "client.secret")
            self._socket.connect(self.address)
        except zmq.ZMQError as error:
            raise InputError(f"{self.address}: {error}") from error
        if not self._monitor.poll(int(1000 * timeout)):
            raise MissingRequirementError(f"{self.address}: no server answered in {timeout:g} s")
        if receive_monitor_event(self._monitor) != zmq.Event.HANDSHAKE_SUCCEEDED:
            raise InputError(f"{self.address}: the handshake failed; check that the keys match")

    def send(
        self,
        *,
        gensteps: Any = None,
        genstep_origin: Any = None,
        photons: Any = None,
        seed: int = 0,
        event_number: int = 0,
        wls_delay: str | None = None,
        sensor_paths: bool = True,
    ) -> None:
        """Queue one event without blocking. Pass either `gensteps` or `photons`.

        Args:
            gensteps: A (G, 6, 4) array, or the path of a .npy file.
            genstep_origin: (G, 4) float64 x, y, z (mm) and t (ns) of the gensteps.
            photons: An (N, 4, 4) float32 or float64 array, or the path of a .npy file.
            seed: The random seed, from 0 to 2**64 - 1.
            event_number: The event number, from 0 to 2**32 - 1.
            wls_delay: The WLS time profile, as for `simulate`. The default is the one stored with
                a genstep file, or else the server's.
            sensor_paths: Whether the reply includes the path of each sensor that was hit.
        """
        kind, rows = _read_source(gensteps, genstep_origin, photons)
        if wls_delay is None:
            wls_delay = find_wls_delay(gensteps)
        if wls_delay is not None:
            wls_delay = normalize_wls_delay(wls_delay)
        frame = pack_request(Request(kind, rows, seed, event_number, wls_delay, bool(sensor_paths)))
        try:
            self._socket.send(frame, zmq.DONTWAIT, copy=False)
        except zmq.Again as error:
            raise MissingRequirementError(f"{self.address}: the server disconnected") from error
        self.pending += 1

    def receive(self) -> Event:
        """Wait for the reply to the oldest pending event.

        Returns:
            An event with the hits and the summary.

        Raises:
            InputError: The server rejected the event.
            MissingRequirementError: The server disconnected.
        """
        if not self.pending:
            raise InputError("no event is pending: call send before receive")
        if not self._is_disconnected:
            self._is_disconnected = self._monitor in dict(self._poller.poll())
        if self._is_disconnected and not self._socket.poll(LAST_REPLY_TIMEOUT_MS):
            raise MissingRequirementError(
                f"{self.address}: the server disconnected with {self.pending:,} event(s) unanswered"
            )
        self.pending -= 1
        return unpack_reply(self._socket.recv(copy=False).buffer)

    def simulate(self, **keywords: Any) -> Event:
        """Send one event and wait for its reply. No other event may be pending.

        Args:
            **keywords: The arguments of `send`.

        Returns:
            The result of `receive`.
        """
        if self.pending:
            raise InputError(f"receive the {self.pending:,} pending event(s) before simulate")
        self.send(**keywords)
        return self.receive()

    def close(self) -> None:
        """Close the connection, and discard unsent events."""
        self._resources.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
