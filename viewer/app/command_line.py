"""Converts the keywords of a call to command-line flags, and stores the files that they name."""

import hashlib
import io
import json
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs

from ...engine.core.arrays import Array
from ...engine.events.origins import get_origin, get_origin_path
from ...engine.storage.files import write_atomically

FLAGS = {"sensors": "sensor", "overrides": "set"}  # flags whose name differs from the keyword


def format_flags(keyword: str, value: Any) -> list[str]:
    """Return `--flag=value` arguments. The `=` lets a value begin with a dash."""
    flag = f"--{FLAGS.get(keyword, keyword).replace('_', '-')}"
    if value is None or isinstance(value, bool):
        return [flag] if value else []
    if not isinstance(value, tuple | list):
        return [f"{flag}={value}"]
    if all(isinstance(part, str) for part in value):
        return [f"{flag}={part}" for part in value]
    return [f"{flag}={','.join(map(str, value))}"]


def store_torch(torch: dict[str, Any]) -> Path:
    content = json.dumps(torch).encode()
    return _write_file(_get_source_path("torch", ".json", content), content)


def store_gensteps(gensteps: Array) -> Path:
    """Store (G, 6, 4) `gensteps`, with their float64 origins in a second file beside them."""
    content = _encode_array(gensteps)
    origins = _encode_array(get_origin(gensteps))
    path = _get_source_path("track", ".npy", content + origins)
    _write_file(get_origin_path(path), origins)
    return _write_file(path, content)


def _encode_array(array: Array) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


def _get_source_path(kind: str, suffix: str, content: bytes) -> Path:
    """Return a path named after a digest of `content`, so that older commands stay valid."""
    directory = platformdirs.user_data_path("rayloupe") / "sources"
    return directory / f"{kind}-{hashlib.sha256(content).hexdigest()[:16]}{suffix}"


def _write_file(path: Path, content: bytes) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(content)
    return path
