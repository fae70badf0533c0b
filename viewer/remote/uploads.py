"""Stores the files that are dropped on a client."""

import tempfile
import time
from pathlib import Path

import platformdirs

from ...engine import InputError
from ...engine.storage.files import remove_path
from .protocol import ProtocolError

MAX_UPLOAD_BYTES = 1 << 30
MAX_UPLOAD_FILES = 1000


class Upload:
    """The files of one drop, in a new directory that only the user can read.

    The directory is permanent, because bookmarks are stored beside an uploaded geometry.
    """

    def __init__(self) -> None:
        self._directory: Path | None = None
        self._paths: dict[tuple[str, ...], None] = {}  # in the order of arrival
        self._byte_count = 0

    def append(self, relative_path: str, data: bytes) -> None:
        """Append `data` to a file. Raises ProtocolError, InputError or OSError."""
        parts = tuple(relative_path.split("/"))
        if "\0" in relative_path or not {"", ".", ".."}.isdisjoint(parts):
            raise ProtocolError(f"an uploaded path must be relative, got {relative_path!r}")
        self._paths[parts] = None
        self._byte_count += len(data)
        if self._byte_count > MAX_UPLOAD_BYTES or len(self._paths) > MAX_UPLOAD_FILES:
            raise InputError(
                f"an upload may have at most {MAX_UPLOAD_BYTES:,} bytes in "
                f"{MAX_UPLOAD_FILES:,} files"
            )
        if self._directory is None:
            root = platformdirs.user_data_path("rayloupe") / "uploads"
            root.mkdir(parents=True, exist_ok=True)
            self._directory = Path(tempfile.mkdtemp(prefix=time.strftime("%F-"), dir=root))
        path = self._directory.joinpath(*parts)
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab") as file:
            file.write(data)

    def get_top_paths(self) -> list[str]:
        """Return the absolute paths of the files and directories that were dropped."""
        names = dict.fromkeys(parts[0] for parts in self._paths)
        return [str(self._directory / name) for name in names] if self._directory else []

    def discard(self) -> None:
        if self._directory:
            remove_path(self._directory)
