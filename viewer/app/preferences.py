"""Preferences stored between runs. A failure to read or write them is ignored."""

from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec
import platformdirs

from ...engine.storage.files import write_atomically

T = TypeVar("T", bound=msgspec.Struct)


def _get_path(name: str) -> Path:
    return platformdirs.user_state_path("rayloupe") / name


def read_preferences(name: str, struct_type: type[T]) -> T | None:
    with suppress(OSError, ValueError, msgspec.DecodeError):
        return msgspec.json.decode(_get_path(name).read_bytes(), type=struct_type)
    return None


def write_preferences(name: str, preferences: msgspec.Struct) -> None:
    with suppress(OSError, UnicodeError):
        _get_path(name).parent.mkdir(parents=True, exist_ok=True)
        with write_atomically(_get_path(name)) as temporary_path:
            temporary_path.write_bytes(msgspec.json.encode(preferences))
