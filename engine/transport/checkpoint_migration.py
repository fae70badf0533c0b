"""Crash-safe conversion of an interrupted run from checkpoint format 1.

New and changed arrays are written to a sibling of the array directory. The new checkpoint commits
them, and only then are they moved in. Before the commit the old checkpoint is intact, and after it
the move can be repeated.
"""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeAlias

import msgspec

from ..execution.workload import Arrays
from ..storage.appendable_arrays import AppendableArrayStore
from ..storage.files import remove_path
from ..storage.input_files import read_npy
from .checkpoint import LATEST_CHECKPOINT, VERSION, Checkpoint, sync_checkpoint

# Receives the format 1 arrays, and yields all rows of the new or changed arrays in batches.
UpgradeArrays: TypeAlias = Callable[[Arrays], Iterable[Arrays]]
MIGRATION_DIRECTORY = "migrated"


def migrate_checkpoint(
    checkpoint: Checkpoint, array_directory: Path, upgrade_arrays: UpgradeArrays
) -> Checkpoint:
    """Write `checkpoint` in the current format, and return the result.

    The arrays in `array_directory` must have been rewound to `checkpoint`, and the caller must call
    `install_migrated_arrays` afterwards.
    """
    migration_directory = array_directory.with_name(MIGRATION_DIRECTORY)
    remove_path(migration_directory)
    migration_directory.mkdir()
    new_arrays = AppendableArrayStore(migration_directory)
    old_offsets = checkpoint.state.arrays
    old_arrays = {name: read_npy(array_directory / f"{name}.npy") for name in old_offsets}
    for batch in upgrade_arrays(old_arrays):
        for name, rows in batch.items():
            new_arrays.append(name, rows)

    offsets = old_offsets | new_arrays.get_offsets()
    state = msgspec.structs.replace(checkpoint.state, version=VERSION, arrays=offsets)
    migrated = Checkpoint(state, checkpoint.tallies)
    migrated.write(array_directory.with_name(LATEST_CHECKPOINT))
    array_files = [*array_directory.iterdir(), *migration_directory.iterdir()]
    sync_checkpoint(array_directory.parent, array_files)
    return migrated


def install_migrated_arrays(array_directory: Path) -> None:
    """Move the arrays of a committed migration, if there are any, into `array_directory`."""
    migration_directory = array_directory.with_name(MIGRATION_DIRECTORY)
    if migration_directory.is_dir():
        for path in list(migration_directory.iterdir()):
            path.replace(array_directory / path.name)
        migration_directory.rmdir()
