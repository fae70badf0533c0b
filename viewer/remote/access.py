"""Where the server listens, and which requests it accepts."""

import logging
import os
import re
import secrets
import socket
import stat
from dataclasses import dataclass, field
from functools import partial
from typing import Literal, TextIO
from urllib.parse import SplitResult, urlsplit

from ...engine import InputError
from ...engine.live.access import MAX_PORT

log = logging.getLogger("rayloupe")

DEFAULT_ADDRESS = "127.0.0.1:0"
ADDRESS_PATTERN = re.compile(r"(?:(?P<host>[\w.-]*|\[[0-9a-fA-F:.]+\]):)?(?P<port>[0-9]+)")
LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")
DEFAULT_PORTS = {"http": 80, "https": 443}
TOKEN_BYTES = 24

Role = Literal["control", "watch"]


def parse_address(address: str) -> tuple[str, int]:
    """Return the host and the port of "HOST:PORT" or "PORT". The port 0 means any free one."""
    match = ADDRESS_PATTERN.fullmatch(address.strip())
    if not match or int(match["port"]) > MAX_PORT:
        raise InputError(f"the address must be HOST:PORT or PORT, got '{address}'")
    host = (match["host"] or "localhost").strip("[]")
    return "127.0.0.1" if host == "localhost" else host, int(match["port"])


def _get_origin(url: SplitResult) -> tuple[str, str | None, int | None]:
    return url.scheme, url.hostname, url.port or DEFAULT_PORTS.get(url.scheme)


def parse_public_url(text: str) -> SplitResult:
    """Return the URL at which a proxy exposes the server. It must be HTTPS, or on loopback."""
    try:
        url = urlsplit(text.strip())
        scheme, host, _ = _get_origin(url)
    except ValueError as error:
        raise InputError(f"the public URL '{text}' is invalid: {error}") from error
    is_private = scheme == "https" or (scheme == "http" and host in LOOPBACK_NAMES)
    if not (is_private and host) or url.query or url.fragment:
        raise InputError(f"the public URL must be https://HOST/PATH, got '{text}'")
    return url._replace(path=url.path.rstrip("/") + "/")


_create_token = partial(secrets.token_urlsafe, TOKEN_BYTES)


@dataclass(frozen=True)
class AccessPolicy:
    """The tokens are in the URL. A cookie would also be sent to every other port of the host."""

    host: str
    is_tls: bool = False
    public_url: SplitResult | None = None
    control_token: str = field(default_factory=_create_token, repr=False)
    watch_token: str = field(default_factory=_create_token, repr=False)

    @property
    def scheme(self) -> str:
        return "https" if self.is_tls else "http"

    def get_role(self, token: str) -> Role | None:
        roles: dict[Role, str] = {"control": self.control_token, "watch": self.watch_token}
        for role, expected_token in roles.items():
            if token.isascii() and secrets.compare_digest(token, expected_token):
                return role
        return None

    def is_path_served(self, path: str) -> bool:
        """A proxy may or may not remove its prefix."""
        paths = ("/", self.public_url.path if self.public_url else "/")
        return path.rstrip("/") + "/" in paths

    def are_headers_allowed(self, host_header: str, origin_header: str | None) -> bool:
        """Return whether the request names this server, and comes from its own page, if any.

        Any port is allowed in Host, because `ssh -L` may forward another one.
        """
        try:
            own_origin = _get_origin(urlsplit(f"{self.scheme}://{host_header}"))
            origin = _get_origin(urlsplit(origin_header)) if origin_header is not None else None
        except ValueError:
            return False
        public_origin = _get_origin(self.public_url) if self.public_url else own_origin
        names = (*LOOPBACK_NAMES, self.host.lower(), self.public_url and self.public_url.hostname)
        # Only a name in the certificate can reach a TLS server, which defeats DNS rebinding.
        is_host_allowed = bool(own_origin[1]) and (self.is_tls or own_origin[1] in names)
        return is_host_allowed and origin in (None, own_origin, public_origin)

    def format_url(self, port: int, token: str) -> str:
        if self.public_url:
            return f"{self.public_url.geturl()}?token={token}"
        host = socket.getfqdn() if self.host in ("0.0.0.0", "::") else self.host
        return f"{self.scheme}://{format_host(host)}:{port}/?token={token}"


def format_host(host: str) -> str:
    return f"[{host}]" if ":" in host else host


def restrict_log_file(stream: TextIO) -> None:
    """If `stream` is redirected to a file, such as a batch job's log, make that file private."""
    try:
        descriptor = stream.fileno()
    except (OSError, ValueError):
        return
    mode = os.fstat(descriptor).st_mode
    if stat.S_ISREG(mode) and mode & (stat.S_IRGRP | stat.S_IROTH):
        try:
            os.fchmod(descriptor, stat.S_IMODE(mode) & stat.S_IRWXU)
        except OSError as error:
            raise InputError(
                "the output goes to a file that other users can read, and that cannot be made "
                f"private ({error.strerror}). It would contain the token: choose another file"
            ) from error
        log.info("The output file contains a token, so it is now readable only by you.")
