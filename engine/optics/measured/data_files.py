"""Location and parsing of Geant4's surface data files. They are never shipped or downloaded."""

import os
import shutil
import sys
import zlib
from contextlib import suppress
from pathlib import Path

import numpy as np
import xxhash

from ...core.arrays import Array
from ...core.errors import InputError
from ...storage.files import get_cache_directory, trim_cache, write_atomically
from ...storage.input_files import read_npz

MIN_CACHED_BYTES = 1 << 20  # a smaller file is parsed within a tenth of a second
MAX_CACHE_ENTRIES = 20


def get_default_data_directory() -> Path:
    """Return the directory in which geant4-pybind searches for Geant4's data sets."""
    return Path(os.environ.get("GEANT4_DATA_DIR") or "~/.geant4_pybind").expanduser().absolute()


def find_newest_data_set(directory: Path, name: str) -> Path | None:
    """Return the data set `name` in `directory`, which may be an installation prefix."""

    def get_version_key(path: Path) -> list[str]:
        version = path.name.partition(name)[2]
        return [part.zfill(4) for part in version.split(".")]

    candidates = [
        path
        for parent in ("", "share/Geant4*/data/")
        for pattern in (f"{name}[0-9]*", f"G4{name}[0-9]*")
        for path in directory.glob(parent + pattern)
        if path.is_dir()
    ]
    return max(candidates, key=get_version_key, default=None)


def _list_installation_prefixes() -> list[Path]:
    """Return the prefix of any geant4-config on PATH, and that of this Python's environment."""
    program = shutil.which("geant4-config")
    return [*([Path(program).resolve().parents[1]] if program else []), Path(sys.prefix)]


def find_real_surface_directory() -> Path:
    """Return the directory of the RealSurface data set, or raise InputError."""
    if directory := os.environ.get("G4REALSURFACEDATA"):
        return Path(directory).expanduser()
    for prefix in (get_default_data_directory(), *_list_installation_prefixes()):
        if path := find_newest_data_set(prefix, "RealSurface"):
            return path
    raise InputError(
        "Geant4's data set RealSurface was not found. Set G4REALSURFACEDATA to its directory. "
        "To install it: micromamba create -p DIRECTORY -c conda-forge geant4-data-realsurface, "
        "and set GEANT4_DATA_DIR to DIRECTORY"
    )


def find_dichroic_file() -> Path:
    """Return the file of the dichroic transmittance, or raise InputError."""
    if path := os.environ.get("G4DICHROICDATA"):
        return Path(path).expanduser()
    raise InputError("G4DICHROICDATA is not set. Set it to the file of the filter's transmittance")


def _parse_numbers(text: bytes) -> Array:
    return np.fromstring(text.decode("utf-8-sig"), np.float32, sep=" ")


def _read_compressed_numbers(content: bytes) -> Array:
    """Return the numbers in zlib-compressed text. Those of a large file are cached on disk."""
    if len(content) < MIN_CACHED_BYTES:
        return _parse_numbers(zlib.decompress(content))
    cache_path = get_cache_directory("surfaces") / f"table-{xxhash.xxh3_128_hexdigest(content)}.npz"
    with suppress(InputError):  # absent, or it fails its checksum
        return read_npz(cache_path, "numbers")[0]
    numbers = _parse_numbers(zlib.decompress(content))
    with suppress(OSError), write_atomically(cache_path) as temp_path:
        np.savez(temp_path, numbers=numbers)
    trim_cache(cache_path.parent, MAX_CACHE_ENTRIES)
    return numbers


def read_numbers(path: Path, min_count: int) -> Array:
    """Return the float32 numbers in a text file, which is compressed if its suffix is .z."""
    try:
        content = path.read_bytes()
        numbers = (_read_compressed_numbers if path.suffix == ".z" else _parse_numbers)(content)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except (ValueError, zlib.error) as error:
        raise InputError(f"{path}: not a table of numbers: {str(error)[:100]}") from error
    if len(numbers) < min_count or not np.isfinite(numbers).all():
        finite_count = np.isfinite(numbers).sum()
        raise InputError(f"{path}: expected {min_count:,} finite numbers, got {finite_count:,}")
    return numbers
