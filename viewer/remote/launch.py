"""`serve_web`: runs the application without a display, and serves it to browsers."""

import getpass
import os
import shlex
import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from os import PathLike
from typing import Any

from ...engine import Geometry, InputError, View
from ...engine.live.access import is_loopback
from ...engine.readers.loader import GeometryLike
from ..desktop import launch
from . import access


def format_ssh_command(host: str, port: int) -> str:
    """Return the command that forwards `port` from the user's own computer to this one."""
    user_prefix = ""
    with suppress(OSError, KeyError):  # a container's user may have no name
        user_prefix = f"{getpass.getuser()}@"
    node = socket.gethostname()
    login_node = os.environ.get("SLURM_SUBMIT_HOST", node)
    jump = ["-J", user_prefix + login_node] if login_node != node else []
    address = f"{access.format_host(host)}:{port}"
    return shlex.join(["ssh", "-N", *jump, "-L", f"{address}:{address}", user_prefix + node])


def serve_web(
    geometry: GeometryLike | Callable[[], Geometry] = "demo:small",
    view: View | None = None,
    *,
    address: str = access.DEFAULT_ADDRESS,
    certificate: str | PathLike[str] | None = None,
    private_key: str | PathLike[str] | None = None,
    public_url: str | None = None,
    **options: Any,
) -> View:
    """Serve the interactive window to browsers, until the user quits. This needs no display.

    The URL, with its token, is printed on standard output, and a watch-only URL on standard error.

    Args:
        geometry: A Geometry, a path or a demo name such as "demo:small", or a function that loads
            the geometry.
        view: The initial camera, sections and appearance. The browser determines the size.
        address: "HOST:PORT" or "PORT" at which to listen. The port 0 selects a free one.
        certificate: A PEM certificate chain for TLS, required unless HOST is a loopback address.
        private_key: The PEM private key of `certificate`, if that file does not contain it.
        public_url: The URL at which a reverse proxy exposes `address`.
        **options: Keywords of `view`, except `frames` and `screenshot`.

    Returns:
        The view that was displayed last.
    """
    from .remote_window import open_remote_window
    from .server import create_listener, create_tls_context, run_server
    from .session import Session

    launch_options = validate_launch_options(options)
    host, port = access.parse_address(address)
    tls = create_tls_context(host, certificate, private_key)
    policy = access.AccessPolicy(
        host, tls is not None, None if public_url is None else access.parse_public_url(public_url)
    )

    def print_urls() -> None:
        for stream in (sys.stdout, sys.stderr):
            access.restrict_log_file(stream)
        if is_loopback(host) and not public_url:
            command = format_ssh_command(host, port)
            print(f"From another computer, first run: {command}", file=sys.stderr)
        print(f"Watch-only link: {policy.format_url(port, policy.watch_token)}", file=sys.stderr)
        print("Open this link, and share it with nobody:", file=sys.stderr, flush=True)
        print(policy.format_url(port, policy.control_token), flush=True)

    session = Session()
    with (
        create_listener(host, port) as listener,
        run_server(listener, session, policy, tls),
        open_remote_window(session, print_urls) as window,
    ):
        port = listener.getsockname()[1]
        return launch.view(geometry, view, platform_window=window, **launch_options)


def validate_launch_options(options: dict[str, Any]) -> dict[str, Any]:
    """Return `options`, unless they include a keyword of `view` that needs a desktop window."""
    for name in ("frames", "screenshot"):
        if options.get(name) is not None:
            raise InputError(f"{name} cannot be used in a browser: `render` saves an image")
    return options
