"""Detects changes to a geometry's files."""

import time
from pathlib import Path

from ...engine import Geometry
from ...engine.storage.files import get_file_signature

POLL_INTERVAL_SECONDS = 0.25


class FileWatcher:
    """Polls, because network file systems send no change notifications."""

    def __init__(self) -> None:
        self._loaded_signatures: dict[Path, object] = {}
        self._polled_signatures: dict[Path, object] = {}
        self._last_poll_time = 0.0

    def watch_geometry(self, geometry: Geometry, *, is_reload: bool) -> None:
        """Watch the files of `geometry`. After a reload, changes made during it still count."""
        main_file = Path(geometry.name).expanduser()
        included = (main_file.parent / file for file in geometry.model.description.files)
        previous_signatures = self._loaded_signatures if is_reload else {}
        paths = [main_file, *included] if main_file.is_file() else []
        paths += [path for path in geometry.source_paths if geometry.original and path.is_file()]
        self._loaded_signatures = {
            path: previous_signatures.get(path, get_file_signature(path)) for path in paths
        }

    def poll_change(self) -> bool:
        """Return True once per change, when two consecutive polls agree."""
        if (now := time.monotonic()) < self._last_poll_time + POLL_INTERVAL_SECONDS:
            return False
        signatures: dict[Path, object] = {
            path: get_file_signature(path) for path in self._loaded_signatures
        }
        is_stable = signatures == self._polled_signatures
        self._polled_signatures = signatures
        self._last_poll_time = now
        if not is_stable or signatures == self._loaded_signatures:
            return False
        self._loaded_signatures = signatures
        return True
