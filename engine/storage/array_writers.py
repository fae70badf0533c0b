"""Writers that store batches of named arrays on a background thread."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..core.arrays import Array
from ..core.errors import InputError
from .appendable_arrays import AppendableArrayStore
from .locks import Lease
from .outputs import DirectoryFormat


class ArrayWriter(ABC):
    """Stores one batch of rows on a background thread while the caller computes the next."""

    def __init__(self) -> None:
        self.summary: dict[str, Any] = {}  # JSON metadata that is stored with the arrays
        self._thread = ThreadPoolExecutor(1)
        self._pending: Future[None] | None = None

    def append(self, arrays: dict[str, Array]) -> None:
        """Append rows to each named array, once the previous batch has been stored."""
        self.flush()
        self.enqueue_callback(lambda: self._store_batch(arrays))

    def enqueue_callback(self, callback: Callable[[], None]) -> None:
        """Run `callback` on the writer's thread, after all pending work has succeeded."""
        previous = self._pending

        def run_after_previous() -> None:
            if previous:
                previous.result()
            callback()

        self._pending = self._thread.submit(run_after_previous)

    def flush(self) -> None:
        """Wait for the pending work, and re-raise its exception if it failed."""
        if self._pending:
            self._pending.result()
        self._pending = None

    def close(self) -> None:
        self._thread.shutdown()

    @abstractmethod
    def _store_batch(self, arrays: dict[str, Array]) -> None: ...


@dataclass(frozen=True)
class OutputDirectory:
    """The destination of a `StagedDirectoryWriter`."""

    path: Path
    format: DirectoryFormat
    overwrite: bool

    def check_replaceable(self) -> None:
        self.format.check_replaceable(self.path, overwrite=self.overwrite)


class StagedDirectoryWriter(ArrayWriter):
    """Writes .npy files in `staging_directory`, which `commit` atomically renames to `output`.

    `lease` is the lock on `staging_directory`, if other runs can use the same path.
    """

    def __init__(
        self, output: OutputDirectory, staging_directory: Path, lease: Lease | None = None
    ) -> None:
        super().__init__()
        self.output = output
        self.staging_directory = staging_directory
        self.arrays = AppendableArrayStore(staging_directory)
        self._lease = lease

    def check_lease(self) -> None:
        """Raise InputError if this run no longer holds the lock on `staging_directory`."""
        if self._lease and not self._lease.is_held():
            raise InputError(
                f"{self.output.path}: this run's lock is gone: another run acquired it while this "
                f"one was suspended, or {self.staging_directory.parent} was deleted"
            )

    def commit(self) -> None:
        """Complete the staged files, and replace the output directory with them."""
        self.flush()
        self.check_lease()
        self._write_final_files()
        self.check_lease()
        output = self.output
        output.format.commit_directory(
            self.staging_directory, output.path, overwrite=output.overwrite
        )

    def _store_batch(self, arrays: dict[str, Array]) -> None:
        self.check_lease()
        for name, rows in arrays.items():
            self.arrays.append(name, np.asarray(rows))

    @abstractmethod
    def _write_final_files(self) -> None:
        """Write `summary`, and any files that depend on the complete arrays."""
