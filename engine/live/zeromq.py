"""The optional dependency pyzmq. Import this module only where a socket is needed."""

from ..core.optional_imports import require_extra

with require_extra("live", "sockets need pyzmq"):
    import zmq
    from zmq.auth.thread import ThreadAuthenticator
    from zmq.utils.monitor import recv_monitor_message


__all__ = ["HANDSHAKE_FAILURES", "ThreadAuthenticator", "receive_monitor_event", "zmq"]

HANDSHAKE_FAILURES = (
    zmq.Event.HANDSHAKE_FAILED_AUTH
    | zmq.Event.HANDSHAKE_FAILED_PROTOCOL
    | zmq.Event.HANDSHAKE_FAILED_NO_DETAIL
)


def receive_monitor_event(monitor: "zmq.Socket[bytes]") -> int:
    """Return the next connection event of `monitor`, as a zmq.Event."""
    return recv_monitor_message(monitor)["event"]
