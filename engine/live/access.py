"""Socket address validation, and the CURVE keys that non-local addresses require."""

import ipaddress
import os
import re
from codecs import BOM_UTF8
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import TypeAlias

from ..core.errors import InputError

DirectoryLike: TypeAlias = str | PathLike[str]
DEFAULT_ADDRESS = "tcp://127.0.0.1:7254"
IPC_PREFIX = "ipc://"
MAX_PORT = 65535
KEY_FILES = ("server.public", "server.secret", "client.public", "client.secret")
_TCP_ADDRESS = re.compile(r"tcp://(?P<host>\*|[\w.-]+|\[[0-9a-fA-F:.]+\]):(?P<port>\*|[0-9]{1,5})")
_Z85_KEY = re.compile(rb"[0-9a-zA-Z.\-:+=^!/*?&<>()\[\]{}@%$#]{40}")


def validate_address(address: str, *, has_keys: bool) -> str:
    """Return `address` in the form that ZeroMQ accepts. A non-local address requires `has_keys`."""
    if re.fullmatch(f"{IPC_PREFIX}[^@*].*", address):
        return IPC_PREFIX + str(Path(address.removeprefix(IPC_PREFIX)).expanduser())
    match = _TCP_ADDRESS.fullmatch(address)
    if not match or (match["port"] != "*" and int(match["port"]) > MAX_PORT):
        raise InputError(f"address must be tcp://HOST:PORT or ipc://PATH, got '{address}'")
    host = "127.0.0.1" if match["host"] == "localhost" else match["host"]
    if not (has_keys or is_loopback(host)):
        raise InputError(
            f"{address} is not on the loopback interface, so it needs --keys DIRECTORY; "
            "create the keys with `rayloupe keys DIRECTORY`"
        )
    return f"tcp://{host}:{match['port']}"


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    return False


def make_keys(directory: DirectoryLike) -> None:
    """Write one CURVE key pair for a server and one for its clients.

    Args:
        directory: Receives server.public, server.secret, client.public and client.secret, readable
            only by their owner. It is created if necessary, and must contain none of these files.
    """
    from .zeromq import zmq

    paths = [Path(directory).expanduser() / name for name in KEY_FILES]
    if any(path.exists() for path in paths):
        raise InputError(f"{directory}: the directory already contains keys")
    paths[0].parent.mkdir(0o700, parents=True, exist_ok=True)
    keys = (*zmq.curve_keypair(), *zmq.curve_keypair())
    for path, key in zip(paths, keys, strict=True):
        with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(key + b"\n")


def read_key(directory: DirectoryLike, name: str) -> bytes:
    path = Path(directory).expanduser() / name
    try:
        key = path.read_bytes().removeprefix(BOM_UTF8).strip()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    if not _Z85_KEY.fullmatch(key):
        raise InputError(f"{path}: a key must be 40 characters of Z85")
    return key


def read_authorized_keys(directory: DirectoryLike) -> set[bytes]:
    """Return every public key in `directory` except the server's."""
    paths = Path(directory).expanduser().glob("*.public")
    names = {path.name for path in paths} - {"server.public"}
    if not names:
        raise InputError(f"{directory}: no client key (NAME.public), so no client could connect")
    return {read_key(directory, name) for name in names}
