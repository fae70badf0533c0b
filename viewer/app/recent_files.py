"""The list of recently opened geometries."""

from pathlib import Path

import msgspec

from .preferences import read_preferences, write_preferences

FORMAT = 1
FILE = f"recent-{FORMAT}.json"
MAX_RECENT_FILES = 10


class _RecentFiles(msgspec.Struct):
    format: int
    files: list[str]


def read_recent_files() -> list[str]:
    """Return the absolute paths of the recent geometries, the latest first."""
    recent = read_preferences(FILE, _RecentFiles)
    return recent.files if recent else []


def add_recent_file(name: str) -> None:
    if (path := Path(name).expanduser().absolute()).exists():
        files = list(dict.fromkeys([str(path), *read_recent_files()]))[:MAX_RECENT_FILES]
        write_preferences(FILE, _RecentFiles(FORMAT, files))
