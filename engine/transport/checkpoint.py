"""The checkpoint file of an unfinished run, which docs/formats.md describes."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from importlib.metadata import version as get_package_version
from pathlib import Path
from typing import Self

import msgspec
import numpy as np

from ..core.errors import InputError
from ..core.source_digest import get_source_digest
from ..execution.workload import Arrays
from ..storage.appendable_arrays import WriteOffset
from ..storage.files import write_atomically
from ..storage.input_files import read_npz
from ..storage.versions import check_format_version

FORMAT = "rayloupe-checkpoint"
VERSION = 2
VERSION_1_RELEASE = "0.2.0"
# A system crash loses the page cache, so the latest checkpoint may refer to rows that are not on
# disk. The synced one follows an fsync, which is too slow to do for every checkpoint.
LATEST_CHECKPOINT = "checkpoint.npz"
SYNCED_CHECKPOINT = "synced.npz"


class ReleaseRange(msgspec.Struct, frozen=True):
    """The items from `start` up to `stop`, which one release computed."""

    version: str
    code: str  # the source digest, which distinguishes development builds
    start: int
    stop: int


def extend_releases(releases: list[ReleaseRange], stop: int) -> list[ReleaseRange]:
    """Return `releases`, with the remaining items up to `stop` attributed to this release."""
    digest = get_source_digest()
    if releases and releases[-1].code == digest:
        return [*releases[:-1], msgspec.structs.replace(releases[-1], stop=stop)]
    start = releases[-1].stop if releases else 0
    return [*releases, ReleaseRange(get_package_version("rayloupe"), digest, start, stop)]


class _Header(msgspec.Struct, kw_only=True):
    format: str = FORMAT
    version: int = VERSION


class CheckpointState(_Header, kw_only=True):
    """The JSON part of a checkpoint. The field names are serialized."""

    inputs: dict[str, str]  # everything that determines the result, as values or digests
    release: str  # the source digest of the code that wrote the checkpoint
    backend: str
    done: int  # the number of completed items
    count: int  # the total number of items
    seconds: dict[str, float]
    arrays: dict[str, WriteOffset]
    tallies: list[str]  # the names of the other arrays in the checkpoint file
    releases: list[ReleaseRange] = []
    geometry_files: str | None = None  # from hash_geometry_files
    first_version: int = 1  # the format version of the run's first checkpoint


@dataclass(frozen=True)
class Checkpoint:
    state: CheckpointState
    tallies: Arrays

    def write(self, path: Path) -> None:
        encoded_state = np.frombuffer(msgspec.json.encode(self.state), np.uint8)
        with write_atomically(path) as temporary_path:
            np.savez(temporary_path, allow_pickle=False, state=encoded_state, **self.tallies)

    @classmethod
    def read(cls, path: Path) -> Self:
        state = read_state(path)
        return cls(state, dict(zip(state.tallies, read_npz(path, *state.tallies), strict=True)))


def read_state(path: Path) -> CheckpointState:
    """Return the state in the checkpoint file `path`, without reading its tallies."""
    encoded_state = read_npz(path, "state")[0].tobytes()
    try:
        version = msgspec.json.decode(encoded_state, type=_Header).version
        check_format_version(path, "checkpoint", version, VERSION)
        state = msgspec.json.decode(encoded_state, type=CheckpointState)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path}: not a checkpoint: {error}") from error
    if version == 1:
        state.releases = [ReleaseRange(VERSION_1_RELEASE, state.release, 0, state.done)]
    return state


def list_checkpoints(directory: Path) -> list[Path]:
    """Return the checkpoint files in `directory`, latest first."""
    paths = (directory / LATEST_CHECKPOINT, directory / SYNCED_CHECKPOINT)
    return [path for path in paths if path.exists()]


def sync_checkpoint(directory: Path, array_files: Iterable[Path]) -> None:
    """Flush `array_files` and the latest checkpoint in `directory`, and mark that as synced."""
    latest_path = directory / LATEST_CHECKPOINT
    for path in (*array_files, latest_path):
        with path.open("rb") as file:
            os.fsync(file.fileno())
    latest_path.replace(directory / SYNCED_CHECKPOINT)
